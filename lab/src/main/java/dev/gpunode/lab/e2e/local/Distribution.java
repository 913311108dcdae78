package dev.gpunode.lab.e2e.local;

import dev.gpunode.core.input.BadInputException;
import dev.gpunode.lab.process.Children;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The directory that {@code make build} fills, wherever it has been copied. */
record Distribution(Path root) {
    private static final String OPERATOR_JAR = "lib/gpunode-operator.jar";

    Distribution {
        root = root.toAbsolutePath().normalize();
    }

    /** The distribution that contains the running jar, as {@code lab/gpunode-lab.jar}. */
    static Distribution own() {
        return new Distribution(Children.ownCode().resolve("../.."));
    }

    /** A distribution that the user names. */
    static Distribution given(String option, Path root) {
        for (var part : List.of("bin/gpunode-operator", "bin/gpunode-agent", OPERATOR_JAR)) {
            if (!Files.isRegularFile(root.resolve(part))) {
                throw new BadInputException(option + " " + root + " has no " + part
                        + ". Name the target/dist directory that 'make build' fills");
            }
        }
        return new Distribution(root);
    }

    /** The YAML of the CRDs, from the class path of this build's operator. */
    List<String> definitions() {
        try (var jars =
                new URLClassLoader(new URL[] {root.resolve(OPERATOR_JAR).toUri().toURL()}, null)) {
            var definitions = new ArrayList<String>();
            for (var plural : List.of("gpunodepolicies", "gpunodes")) {
                var resource = jars.findResource("META-INF/fabric8/" + plural + ".gpunode.dev-v1.yml");
                if (resource == null) {
                    throw new IllegalStateException(root + " has no CRD of " + plural + ". Run 'make build'");
                }
                var connection = resource.openConnection();
                // A cached jar is shared, so a lab that starts at the same time could close it.
                connection.setUseCaches(false);
                try (var in = connection.getInputStream()) {
                    definitions.add(new String(in.readAllBytes(), StandardCharsets.UTF_8));
                }
            }
            return definitions;
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot read the CRDs in " + root, e);
        }
    }

    String program(String name) {
        var file = root.resolve("bin").resolve(name);
        if (!Files.isExecutable(file)) {
            throw new IllegalStateException(file + " is missing or not executable. Run 'make build'");
        }
        return file.toString();
    }
}
