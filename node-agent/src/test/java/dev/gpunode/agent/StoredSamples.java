package dev.gpunode.agent;

import java.io.IOException;
import java.nio.charset.StandardCharsets;

/** Reads the frozen samples of the stored formats, which are among the test resources of core. */
public final class StoredSamples {
    private StoredSamples() {}

    public static String sample(String name) throws IOException {
        try (var in = StoredSamples.class.getResourceAsStream("/stored/" + name)) {
            return new String(in.readAllBytes(), StandardCharsets.UTF_8).strip();
        }
    }
}
