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
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.VariableValues;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Checks that the operand settings which an agent reports come from a policy. Root on a node can forge that node's report and journal.
 *
 * @param specs the specs of all policies and of all stored revisions
 */
public record TrustedSettings(Supplier<List<GpuNodePolicySpec>> specs) {
    /** The host's OS and kernel are appended to the driver's tag, so they must not add a digest or another repository. */
    private static final Pattern TAG_PART = Pattern.compile("[A-Za-z0-9._+~-]+");

    private static final LoadingCache<Assignment, Set<Setting>> OF_ASSIGNMENTS = Caffeine.newBuilder()
            .maximumSize(512)
            .executor(Runnable::run)
            .build(assignment ->
                    settingsOf(VariableValues.hashed(assignment).target().software()));
    private static final LoadingCache<GpuNodePolicySpec, Set<Setting>> OF_SPECS = Caffeine.newBuilder()
            .maximumSize(512)
            .executor(Runnable::run)
            .build(spec -> OF_ASSIGNMENTS.get(Assignment.of("", spec)));

    /** One field of the operand settings, or one toleration. */
    private record Setting(String field, JsonNode value) {}

    /** Whether the operand belongs to a target of the node in which every image and pod setting comes from a policy. */
    public boolean names(ManagedNode node, Operand operand) {
        return node.targets().stream()
                .anyMatch(target -> Operand.allOf(target).contains(operand)
                        && hasSafeTag(target.stack())
                        && isFromPolicy(node, target));
    }

    /** A node that keeps some GPUs unchanged has settings from several revisions, so each setting is looked up separately. */
    private boolean isFromPolicy(ManagedNode node, ResolvedTarget target) {
        var assigned = node.spec().assignment();
        if (assigned != null && VariableValues.hashed(assigned).equals(target.assignment())) {
            return true;
        }
        var unknown = new HashSet<>(OF_ASSIGNMENTS.get(target.assignment()));
        if (assigned != null) {
            unknown.removeAll(OF_ASSIGNMENTS.get(assigned));
        }
        if (!unknown.isEmpty()) {
            specs.get().forEach(spec -> unknown.removeAll(OF_SPECS.get(spec)));
        }
        return unknown.isEmpty();
    }

    /** The reason for an operand that {@link #names} refuses. */
    public static StatusReason unnamed(ManagedNode node, Operand operand) {
        var message =
                "The agent on node %s asks for the %s %s with settings that no revision of a policy has, so gpunode does not run it. If the settings were yours, add them to the policy again, or let its current revision reach the node. Otherwise, treat the node as compromised."
                        .formatted(node.name(), operand.kind(), operand.image());
        return StatusReason.of(Reason.OPERAND_REJECTED, message);
    }

    private static boolean hasSafeTag(@Nullable ResolvedStack stack) {
        var parts = stack == null ? Stream.<String>empty() : Stream.of(stack.os(), stack.kernel());
        return parts.filter(Objects::nonNull).allMatch(TAG_PART.asMatchPredicate());
    }

    private static Set<Setting> settingsOf(OperandsSpec software) {
        var settings = new HashSet<Setting>();
        for (var toleration : Operand.tolerationsOf(software)) {
            settings.add(new Setting("tolerations", CanonicalJson.tree(toleration)));
        }
        for (var field : CanonicalJson.tree(software).properties()) {
            if (!Set.of("tolerations", "startupTaint").contains(field.getKey())
                    && !field.getValue().isNull()) {
                settings.add(new Setting(field.getKey(), field.getValue()));
            }
        }
        return Set.copyOf(settings);
    }
}
