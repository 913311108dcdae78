package dev.gpunode.lab.e2e.kubelet;

import io.fabric8.kubernetes.api.model.Pod;
import java.util.Optional;

/** What one pod runs. No method waits: each does what it can, and is called again on every sync. */
public interface Container {
    sealed interface State {
        int restarts();
    }

    record Waiting(String reason, String message, int restarts) implements State {}

    record Running(boolean ready, int restarts) implements State {}

    record Exited(int restarts) implements State {}

    /** How an init container's last run ended. The message is what it wrote to its termination log. */
    record InitResult(String container, int exitCode, String message) {}

    State run(Pod pod);

    /** Empty unless an init container's result is worth reporting. */
    default Optional<InitResult> initResult() {
        return Optional.empty();
    }

    /** Stops the container within the pod's grace period. */
    State end(Pod pod);

    /** Stops the container now. A later {@link #run} is a restart. */
    void kill();

    /** Called when the pod is gone from the API server. */
    default void remove() {
        kill();
    }
}
