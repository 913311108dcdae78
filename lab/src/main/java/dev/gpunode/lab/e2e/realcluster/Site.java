package dev.gpunode.lab.e2e.realcluster;

import dev.gpunode.lab.e2e.controlplane.ControlPlane;
import dev.gpunode.lab.process.Children;
import java.nio.file.Path;

/**
 * What a cluster's nodes share.
 *
 * @param source the repository's root
 * @param programs the directory that {@code lab/cluster/programs.sh} fills
 */
record Site(Path source, Path programs, StateDirectory state, Path logs, ControlPlane plane, Children children) {
    Path program(String name) {
        return programs.resolve("bin").resolve(name);
    }

    Path file(String relative) {
        return state.path().resolve(relative);
    }
}
