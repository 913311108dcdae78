package dev.gpunode.runtime.logs;

import dev.gpunode.core.input.BadInputException;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;

/** The log settings from the environment. Values are case-insensitive, and an empty variable counts as unset. */
public record LogSettings(String format, String level) {
    private static final String FORMAT = "GPUNODE_LOG_FORMAT";
    private static final String LEVEL = "GPUNODE_LOG_LEVEL";
    private static final List<String> FORMATS = List.of("text", "json");
    private static final List<String> LEVELS = List.of("info", "trace", "debug", "warn", "error", "all", "off");

    public static LogSettings of(Map<String, String> environment) {
        return new LogSettings(read(environment, FORMAT, FORMATS), read(environment, LEVEL, LEVELS));
    }

    public boolean isJson() {
        return format.equals("json");
    }

    public void requireValid() {
        require(FORMAT, format, FORMATS);
        require(LEVEL, level, LEVELS);
    }

    /** Returns the variables that give another process these settings. Defaults are omitted. */
    public Map<String, String> environment() {
        var variables = new TreeMap<>(Map.of(FORMAT, format, LEVEL, level));
        variables.remove(FORMAT, FORMATS.get(0));
        variables.remove(LEVEL, LEVELS.get(0));
        return variables;
    }

    private static String read(Map<String, String> environment, String name, List<String> choices) {
        var value = environment.getOrDefault(name, "").strip();
        return value.isEmpty() ? choices.get(0) : value.toLowerCase(Locale.ROOT);
    }

    private static void require(String name, String value, List<String> choices) {
        if (!choices.contains(value)) {
            throw new BadInputException(name + " is '" + value + "'; set it to one of " + String.join(", ", choices));
        }
    }
}
