package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.hardware.DeviceId;
import io.fabric8.generator.annotation.Default;
import io.fabric8.generator.annotation.Required;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Written by the operator. */
public record GpuNodePolicyStatus(
        @Default("-1") @JsonPropertyDescription("The generation that this status describes.")
        long observedGeneration,

        @JsonPropertyDescription("A hash of the spec without rollout.") @Nullable
        String revision,

        @JsonPropertyDescription("Nodes that this policy governs, or ties for.")
        int nodes,

        @JsonPropertyDescription("Nodes that are Ready at this revision.")
        int readyNodes,

        @JsonPropertyDescription("Nodes whose change to this revision is over, Ready or not.")
        int updatedNodes,

        @JsonPropertyDescription("Nodes that are neither Ready, nor changing, nor failed.")
        int waitingNodes,

        @JsonPropertyDescription(
                "Nodes on which this revision failed, deleted ones included. They count toward rollout.maxFailures.")
        int failedNodes,

        @JsonPropertyDescription(
                "The " + MAX_LISTED + " waiting nodes that have waited longest. Each GpuNode has its own.")
        List<WaitingNode> waiting,

        @JsonPropertyDescription("Device ids in spec.gpus that no node of this policy has. While there is one,"
                + " no node takes this revision.")
        List<DeviceId> unmatchedDeviceIds,

        @JsonPropertyDescription("Ready, Reconciling and Stalled.")
        List<Condition> conditions,

        @JsonPropertyDescription(
                "What is remembered of this and earlier revisions. See kubectl gpunode rollout history.")
        @Nullable
        RolloutMemory memory) {

    public static final int MAX_LISTED = 100;
    public static final GpuNodePolicyStatus UNSEEN =
            new GpuNodePolicyStatus(-1, null, 0, 0, 0, 0, 0, List.of(), List.of(), List.of(), null);

    public record WaitingNode(
            @Required @JsonPropertyDescription("The node's name.")
            String node,

            @Required @JsonPropertyDescription("What it waits for. Its GpuNode has the details.")
            Reason reason,

            @JsonPropertyDescription("Since when it has had that reason.") @Nullable
            Instant since) {}

    public GpuNodePolicyStatus {
        waiting = Objects.requireNonNullElse(waiting, List.of());
        unmatchedDeviceIds = Objects.requireNonNullElse(unmatchedDeviceIds, List.of());
        conditions = Objects.requireNonNullElse(conditions, List.of());
    }

    public GpuNodePolicyStatus with(@Nullable RolloutMemory newMemory) {
        return new GpuNodePolicyStatus(
                observedGeneration,
                revision,
                nodes,
                readyNodes,
                updatedNodes,
                waitingNodes,
                failedNodes,
                waiting,
                unmatchedDeviceIds,
                conditions,
                newMemory);
    }
}
