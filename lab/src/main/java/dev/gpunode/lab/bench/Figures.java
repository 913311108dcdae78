package dev.gpunode.lab.bench;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;

/** The requested figures and their results. The file is rewritten after each figure, so a failure loses none. */
final class Figures {
    static final String FLOOR = "Floor";
    static final String OVER_FLOOR = "OverFloor";

    private final Set<String> wanted;
    private final Path file;
    private final ObjectNode measured = BareClient.JSON.createObjectNode();

    Figures(Set<String> wanted, Path file) {
        this.wanted = wanted;
        this.file = file;
    }

    boolean wantsAny(List<String> keys) {
        return keys.stream().anyMatch(key -> wanted.contains(key) && !measured.has(key));
    }

    /** Whether one of these figures was requested and has not been measured yet. */
    boolean wants(String... keys) {
        return wantsAny(List.of(keys));
    }

    /** Also writes the floor, and the ratio to it. */
    void put(String key, double value, double floor) {
        put(key, value);
        put(key + FLOOR, floor);
        put(key + OVER_FLOOR, value / floor);
    }

    void put(String key, double value) {
        int decimals = value == Math.rint(value) ? 0 : Math.abs(value) < 0.1 ? 3 : 2;
        var rounded = BigDecimal.valueOf(value).setScale(decimals, RoundingMode.HALF_UP);
        measured.put(key, rounded);
        System.out.println(key + " " + rounded);
        try {
            Files.writeString(file, measured.toPrettyString() + "\n");
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot write " + file, e);
        }
    }
}
