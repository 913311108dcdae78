package dev.gpunode.lab.e2e.tools;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.e2e.realcluster.Command;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.Assumptions;

/** Other projects' programs, from lab/tool.sh. A test that cannot have one is named as skipped, and fails with CI=true. */
public final class Tools {
    /** Tests run in the lab's module. */
    public static final Path SOURCE = Path.of("..").toAbsolutePath().normalize();

    public static final Path CHART = SOURCE.resolve("helm/gpunode");

    private static final int UNAVAILABLE = 3;
    private static final Map<String, Command.Result> FOUND = new ConcurrentHashMap<>();

    private Tools() {}

    public static String path(String name) {
        var found = FOUND.computeIfAbsent(name, Command.of(SOURCE.resolve("lab/tool.sh"))::attempt);
        if (found.status() == UNAVAILABLE && !"true".equals(System.getenv("CI"))) {
            System.err.println("SKIPPED: a test that needs " + name + ": " + found.errors());
            Assumptions.abort(found.errors());
        }
        assertThat(found.status()).as("getting %s: %s", name, found.errors()).isZero();
        return found.output();
    }

    /** The directory with the servers of a Kubernetes release such as 1.30, for KUBEBUILDER_ASSETS. */
    public static Path kubernetes(String release) {
        return Objects.requireNonNull(Path.of(path("kube-apiserver-" + release)).getParent());
    }

    /** With no cluster, until KUBECONFIG is set again. */
    public static Command helm() {
        return Command.of(path("helm")).setting("KUBECONFIG", "/dev/null");
    }
}
