package dev.gpunode.core.prepare;

import com.fasterxml.jackson.databind.JsonNode;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.OperandsSpec;
import dev.gpunode.api.policy.PodToleration;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.VariableValues;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Tells what an admin wrote from what an agent merely reports. Root on a node can write any report and any journal there.
 *
 * @param specs those of every policy, and of every revision that is remembered
 */
public record TrustedSettings(Supplier<List<GpuNodePolicySpec>> specs) {
    /** The host's OS and kernel end a driver's tag, where they must not bring in a digest or another repository. */
    private static final Pattern TAG_PART = Pattern.compile("[A-Za-z0-9._+~-]+");

    private static final LoadingCache<Assignment, Set<Object>> OF_ASSIGNMENTS = Caffeine.newBuilder()
            .maximumSize(512)
            .executor(Runnable::run)
            .build(assignment ->
                    partsOf(VariableValues.hashed(assignment).target().software()));
    private static final LoadingCache<GpuNodePolicySpec, Set<Object>> OF_SPECS = Caffeine.newBuilder()
            .maximumSize(512)
            .executor(Runnable::run)
            .build(spec -> OF_ASSIGNMENTS.get(Assignment.of("", spec)));

    /** Whether the operand belongs to one of the node's targets whose every image and pod setting is from a policy. */
    public boolean names(ManagedNode member, Operand operand) {
        return member.targets().stream()
                .anyMatch(target -> Operand.allOf(target).contains(operand) && names(member, target));
    }

    /** A node that keeps some GPUs as they are has settings from several revisions, so each is looked up by itself. */
    private boolean names(ManagedNode member, ResolvedTarget target) {
        var assigned = member.spec().assignment();
        if (assigned != null && VariableValues.hashed(assigned).equals(target.assignment())) {
            return endsATag(target.stack());
        }
        var unknown = new HashSet<>(OF_ASSIGNMENTS.get(target.assignment()));
        if (assigned != null) {
            unknown.removeAll(OF_ASSIGNMENTS.get(assigned));
        }
        if (!unknown.isEmpty()) {
            specs.get().forEach(spec -> unknown.removeAll(OF_SPECS.get(spec)));
        }
        return unknown.isEmpty() && endsATag(target.stack());
    }

    public static StatusReason unnamed(ManagedNode member, Operand operand) {
        return StatusReason.of(
                Reason.OPERAND_REJECTED,
                "The agent on node " + member.name() + " asks for the " + operand.kind() + " " + operand.image()
                        + " with settings that no revision of a policy has, so gpunode does not run it. If they were yours, put them back"
                        + " into the policy, or let its current revision reach the node. If not, treat the node as compromised.");
    }

    private static boolean endsATag(@Nullable ResolvedStack stack) {
        return stack == null
                || Stream.of(stack.os(), stack.kernel())
                        .allMatch(part -> part == null || TAG_PART.matcher(part).matches());
    }

    private static Set<Object> partsOf(OperandsSpec software) {
        var parts = new HashSet<Object>(software.tolerations());
        Stream.ofNullable(software.startupTaint()).map(PodToleration::of).forEach(parts::add);
        for (Map.Entry<String, JsonNode> field : CanonicalJson.tree(software).properties()) {
            if (!Set.of("tolerations", "startupTaint").contains(field.getKey())
                    && !field.getValue().isNull()) {
                parts.add(Map.entry(field.getKey(), field.getValue()));
            }
        }
        return Set.copyOf(parts);
    }
}
