package dev.gpunode.core.policy;

import com.fasterxml.jackson.core.JsonPointer;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.policy.Disruption;
import dev.gpunode.api.policy.FieldDisruptions;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.RolloutMemory;
import dev.gpunode.api.policy.Target;
import java.util.List;
import java.util.Optional;

/** Reads a policy's {@link RolloutMemory}. Failures are recorded against a hash of what the hosts were asked to do, so an edit that changes no host does not clear them. */
public final class RememberedRollout {
    private static final LoadingCache<Target, String> HASHES =
            Caffeine.newBuilder().maximumSize(64).executor(Runnable::run).build(RememberedRollout::hash);

    private RememberedRollout() {}

    public static String targetOf(GpuNodePolicySpec spec) {
        return hashOf(spec.target());
    }

    public static String hashOf(Target target) {
        return HASHES.get(target);
    }

    /** Returns the nodes whose failure counts against the current spec, even if the status describes an earlier spec. */
    public static List<String> failuresOf(GpuNodePolicy policy) {
        var memory = policy.getStatus().memory();
        if (memory == null || memory.failedOn().isEmpty() || policy.leaving()) {
            return List.of();
        }
        return memory.target().equals(targetOf(policy.resolvedSpec())) ? memory.failedOn() : List.of();
    }

    public static Optional<String> lastGoodOf(GpuNodePolicy policy) {
        return Optional.ofNullable(policy.getStatus().memory()).map(RolloutMemory::lastGoodRevision);
    }

    /** The hash leaves out the fields that change only DaemonSets. */
    private static String hash(Target target) {
        var tree = CanonicalJson.tree(target);
        FieldDisruptions.table().forEach((field, disruption) -> {
            var pointer = JsonPointer.compile("/software/" + field.replace('.', '/'));
            if (disruption == Disruption.DAEMON_SETS && tree.at(pointer.head()) instanceof ObjectNode parent) {
                parent.remove(pointer.last().getMatchingProperty());
            }
        });
        return CanonicalJson.hash(tree, 5);
    }
}
