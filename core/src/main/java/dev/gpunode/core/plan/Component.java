package dev.gpunode.core.plan;

import dev.gpunode.api.StatusReason;
import dev.gpunode.core.plan.step.Step;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** One part of a node that gpunode manages. It is registered in {@link Components}, and implements the methods that it needs. */
interface Component {
    /** The reasons why the host cannot take the target. They are found before anything is evicted, paused or written. */
    default List<StatusReason> preflight(Preflight preflight) {
        return List.of();
    }

    /**
     * What will probably go wrong, but blocks nothing because it rests on knowledge that can go out of date. Warnings are
     * part of the node's status, so a message must not contain a value that changes by itself, such as a time or a process ID.
     */
    default List<StatusReason> warnings(Preflight preflight) {
        return List.of();
    }

    /** The steps that remain in one stage. A component may ask the plan whether another stage has steps. */
    default List<Step> steps(Stage stage, TransitionPlan plan) {
        return List.of();
    }

    /** Why the GPUs cannot be used, although the host matches its target. */
    default Optional<StatusReason> unavailableReason(NodeReadiness node, Map<String, Long> advertised) {
        return Optional.empty();
    }
}
