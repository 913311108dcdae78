package dev.gpunode.lab.e2e.kubelet;

import io.fabric8.kubernetes.api.model.Pod;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** What one pod runs. No method waits: each does what it can, and is called again on every sync. */
public interface Container {
    sealed interface State {
        int restarts();
    }

    record Waiting(String reason, String message, int restarts) implements State {}

    record Running(boolean ready, int restarts) implements State {}

    record Exited(int restarts) implements State {}

    /** The container has ended by itself, and is not restarted. The message is what it wrote to its termination log. */
    record Finished(int exitCode, String message, int restarts) implements State {}

    /** The kubelet has refused the pod, which fails. */
    record Rejected(String reason, String message, int restarts) implements State {}

    /** How an init container's last run ended. The message is what it wrote to its termination log. */
    record InitResult(String container, int exitCode, String message) {}

    /** The IP in a pod's status, and the HOST:PORT that really serves the pod's port. */
    record Address(String podIp, String served) {}

    /**
     * What the status of a pod shows besides the state of its main container.
     *
     * @param initResults the results that are worth reporting
     * @param states the containers and init containers that have a state of their own, by name
     */
    record Details(List<InitResult> initResults, Map<String, State> states, Optional<Address> address) {
        public static final Details NONE = new Details(List.of(), Map.of(), Optional.empty());
    }

    State run(Pod pod);

    /** Follows {@link #run} or {@link #end}. */
    default Details details() {
        return Details.NONE;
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
