package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.Condition;
import dev.gpunode.api.Identity;
import dev.gpunode.api.Reason;
import dev.gpunode.api.hardware.DeviceId;
import io.fabric8.generator.annotation.Default;
import io.fabric8.generator.annotation.Required;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The progress of a policy's rollout. The operator writes it. */
public record GpuNodePolicyStatus(
        @Default("-1") @JsonPropertyDescription("The generation that this status describes.")
        long observedGeneration,

        @JsonPropertyDescription(
                "The current revision, which is a hash of the contents of the ConfigMaps that the spec names, and of the spec without rollout, health, kubevirt, foreignPauses and onLeave. It ends in -restore while a deleted policy restores its nodes.")
        @Nullable
        String revision,

        @JsonPropertyDescription(
                "The number of nodes that this policy governs, or for which it ties with another policy.")
        int nodes,

        @JsonPropertyDescription("The number of nodes that are Ready at this revision.")
        int readyNodes,

        @JsonPropertyDescription(
                "The number of nodes whose change to this revision has ended, whether they are Ready or not.")
        int updatedNodes,

        @JsonPropertyDescription("The number of nodes that are not Ready, are not changing and have not failed.")
        int waitingNodes,

        @JsonPropertyDescription(
                "The number of nodes on which this revision failed, including deleted nodes. They count toward rollout.maxFailures.")
        int failedNodes,

        @JsonPropertyDescription("The " + MAX_LISTED
                + " nodes that have waited longest. The GpuNode of every waiting node also has its reason.")
        List<WaitingNode> waiting,

        @JsonPropertyDescription(
                "The device IDs in spec.gpus that no node of this policy has. While this list is not empty, no node gets this revision.")
        List<DeviceId> unmatchedDeviceIds,

        @JsonPropertyDescription("The conditions of the policy, such as Ready, Reconciling and Stalled.")
        List<Condition> conditions,

        @JsonPropertyDescription(
                "A summary of the stored revisions. kubectl gpunode rollout history shows the details.")
        @Nullable
        RolloutMemory memory,

        @JsonInclude(JsonInclude.Include.NON_EMPTY)
        @JsonPropertyDescription(
                "The ConfigMaps that the spec names, each with the copy that is part of the current revision.")
        List<ConfigMapCopy> configMaps) {

    public static final int MAX_LISTED = 100;
    public static final GpuNodePolicyStatus UNSEEN =
            new GpuNodePolicyStatus(-1, null, 0, 0, 0, 0, 0, List.of(), List.of(), List.of(), null, List.of());

    public record WaitingNode(
            @Required @Identity @JsonPropertyDescription("The name of the node.")
            String node,

            @Required @JsonPropertyDescription("The reason why the node waits. Its GpuNode has the details.")
            Reason reason,

            @JsonPropertyDescription("The time at which the node got this reason.") @Nullable
            Instant since) {}

    public GpuNodePolicyStatus {
        waiting = Objects.requireNonNullElse(waiting, List.of());
        unmatchedDeviceIds = Objects.requireNonNullElse(unmatchedDeviceIds, List.of());
        conditions = Objects.requireNonNullElse(conditions, List.of());
        configMaps = Objects.requireNonNullElse(configMaps, List.of());
    }

    public GpuNodePolicyStatus with(@Nullable RolloutMemory newMemory) {
        return with(newMemory, configMaps);
    }

    public GpuNodePolicyStatus with(@Nullable RolloutMemory newMemory, List<ConfigMapCopy> copies) {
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
                newMemory,
                copies);
    }
}
