package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.gpunode.api.CanonicalJson;
import io.fabric8.generator.annotation.Required;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A summary of a policy's stored revisions. */
public record RolloutMemory(
        @Required @JsonPropertyDescription("The namespace of the ControllerRevisions that hold the policy's revisions.")
        String namespace,

        @Required
        @JsonPropertyDescription(
                "A hash of what the hosts are asked to do. The selector, the priority, tolerations, pull secrets and startupTaint are not part of it.")
        String target,

        @JsonPropertyDescription("The nodes on which that target failed, including deleted nodes.")
        List<String> failedOn,

        @JsonPropertyDescription(
                "The revision that new nodes get while the current one is unapproved, suspended or halted.")
        @Nullable
        String lastGoodRevision) {

    private static final LoadingCache<Target, String> HASHES =
            Caffeine.newBuilder().maximumSize(64).executor(Runnable::run).build(RolloutMemory::hash);

    public RolloutMemory {
        failedOn = Objects.requireNonNullElse(failedOn, List.of());
    }

    // SHIM: use RememberedRollout.targetOf
    public static String targetOf(GpuNodePolicySpec spec) {
        return hashOf(spec.target());
    }

    // SHIM: use RememberedRollout.hashOf
    public static String hashOf(Target target) {
        return HASHES.get(target);
    }

    /** Leaves out the fields that reach no host. */
    private static String hash(Target target) {
        var tree = CanonicalJson.tree(target);
        FieldDisruptions.table().forEach((field, disruption) -> {
            int dot = field.lastIndexOf('.');
            var parent = tree.at(
                    dot < 0
                            ? "/software"
                            : "/software/" + field.substring(0, dot).replace('.', '/'));
            if (disruption == Disruption.DAEMON_SETS && parent instanceof ObjectNode object) {
                object.remove(field.substring(dot + 1));
            }
        });
        return CanonicalJson.hash(tree, 5);
    }

    /** The failures that count against the policy's spec, even if its status describes an earlier one. */
    // SHIM: use RememberedRollout.failuresOf
    public static List<String> failuresOf(GpuNodePolicy policy) {
        var memory = policy.getStatus().memory();
        return memory == null
                        || memory.failedOn.isEmpty()
                        || policy.leaving()
                        || !memory.target.equals(targetOf(policy.getSpec()))
                ? List.of()
                : memory.failedOn;
    }

    // SHIM: use RememberedRollout.lastGoodOf
    public static Optional<String> lastGoodOf(GpuNodePolicy policy) {
        return Optional.ofNullable(policy.getStatus().memory()).map(RolloutMemory::lastGoodRevision);
    }
}
