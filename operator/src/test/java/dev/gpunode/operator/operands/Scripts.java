package dev.gpunode.operator.operands;

import java.io.IOException;
import java.nio.charset.StandardCharsets;

/** Reads the shell scripts that the pod templates include. */
final class Scripts {
    private Scripts() {}

    static String text(String name) throws IOException {
        try (var in = Templates.class.getResourceAsStream(name)) {
            return new String(in.readAllBytes(), StandardCharsets.UTF_8);
        }
    }
}
