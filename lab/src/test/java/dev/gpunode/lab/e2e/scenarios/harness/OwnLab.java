package dev.gpunode.lab.e2e.scenarios.harness;

import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.local.LabOptions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** A lab for one test alone, which may therefore replace the CRDs and the programs. Its logs stay in {@code target/NAME}. */
public final class OwnLab {
    private final Lab lab;
    private final List<NodePool> pools = new ArrayList<>();

    private OwnLab(Lab lab) {
        this.lab = lab;
    }

    public static void run(String name, Path dist, Consumer<OwnLab> test) {
        run(name, LabOptions.of(dist), test);
    }

    public static void run(String name, LabOptions options, Consumer<OwnLab> test) {
        try (var lab = Lab.start(Path.of("target", name), options)) {
            var own = new OwnLab(lab);
            try {
                test.accept(own);
            } catch (RuntimeException | AssertionError e) {
                own.pools.forEach(pool -> System.err.println(pool.describe()));
                throw e;
            }
        }
    }

    public Lab lab() {
        return lab;
    }

    /** A further pool of nodes. */
    public NodePool addPool() {
        var pool = new NodePool(lab);
        pools.add(pool);
        return pool;
    }
}
