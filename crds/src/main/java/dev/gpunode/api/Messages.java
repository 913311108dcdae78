package dev.gpunode.api;

import java.util.Collection;
import java.util.Map;
import java.util.stream.Collectors;

/** Formats parts of messages so that their length stays limited. */
public final class Messages {
    private static final int NAMED = 3;

    private Messages() {}

    /** Names three items and counts the rest, as in "a, b, c and 4 more". */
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

    /** Formats counts as in "6x a, 2x b". A count of zero means unknown, and is left out. */
    public static String counts(Map<String, ? extends Number> counts) {
        return counts.entrySet().stream()
                .map(entry -> (entry.getValue().longValue() == 0 ? "" : entry.getValue() + "x ") + entry.getKey())
                .collect(Collectors.joining(", "));
    }
}
