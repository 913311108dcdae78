package dev.gpunode.core.nvidia;

import java.util.Optional;
import java.util.regex.Pattern;

/** Extracts a value from the text of a file or a program. */
public final class Patterns {
    private Patterns() {}

    /** Returns the first group of the first match. */
    public static Optional<String> firstGroup(Pattern pattern, String text) {
        var matcher = pattern.matcher(text);
        return matcher.find() ? Optional.ofNullable(matcher.group(1)) : Optional.empty();
    }
}
