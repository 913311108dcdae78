package dev.gpunode.api;

import java.util.Collection;
import java.util.Map;
import java.util.stream.Collectors;

/** Bounded wording for conditions. */
public final class Messages {
    private static final int NAMED = 3;

    private Messages() {}

    /** Names three and counts the rest: "a, b, c and 4 more". */
    public static String some(Collection<?> items) {
        var names = items.stream().map(Object::toString).distinct().toList();
        var named = String.join(", ", names.subList(0, Math.min(NAMED, names.size())));
        return names.size() > NAMED ? named + " and " + (names.size() - NAMED) + " more" : named;
    }

    public static String count(long count, String noun) {
        return count + " " + noun + (count == 1 ? "" : "s");
    }

    public static String clip(String text, int length) {
        return text.length() <= length ? text : text.substring(0, length - 3) + "...";
    }

    /** "6x a, 2x b". */
    public static String counts(Map<String, Integer> counts) {
        return counts.entrySet().stream()
                .map(entry -> (entry.getValue() == 0 ? "" : entry.getValue() + "x ") + entry.getKey())
                .collect(Collectors.joining(", "));
    }
}
