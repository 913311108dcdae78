package dev.gpunode.core.node;

import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.NodeSelector;
import dev.gpunode.api.policy.NodeSelector.Operator;
import dev.gpunode.api.policy.NodeSelector.Requirement;
import dev.gpunode.core.cluster.NodeView;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds the policies whose nodeSelector depends on a GPU label of a node.
 *
 * <p>A policy changes the GPU labels of its nodes: sharing renames the product, and passthrough ends GPU Feature Discovery. If the new
 * labels took the node from that policy, another policy could undo the change, and the node would be drained for ever. So a label
 * keeps a value that a requirement names. The operator then changes the result of each requirement at most once.
 */
record LabelSelectors(NodeView node, Collection<GpuNodePolicy> policies) {
    /** Returns a policy that has a requirement which names the current value of the label, and not the next value. */
    Optional<String> dependingOn(String key, @Nullable String current, @Nullable String next) {
        return policies.stream()
                .filter(policy -> {
                    var requirements = requirementsOf(policy.getSpec().nodeSelector());
                    return requirements.stream()
                                    .anyMatch(it -> it.key().equals(key) && names(it, current) && !names(it, next))
                            && meetsTheOthers(requirements);
                })
                .map(GpuNodePolicy::name)
                .min(String::compareTo);
    }

    /** A policy for another pool does not concern this node. */
    private boolean meetsTheOthers(List<Requirement> requirements) {
        var others = requirements.stream().filter(it -> !OwnLabels.isGpuLabel(it.key()));
        return NodeSelector.ofLabels(Map.of(), others.toList()).selects(node.labels());
    }

    /** Whether the requirement has another result for this value than for an absent label. */
    private static boolean names(Requirement requirement, @Nullable String value) {
        boolean anyValue =
                requirement.operator() == Operator.EXISTS || requirement.operator() == Operator.DOES_NOT_EXIST;
        return value != null && (anyValue || requirement.values().contains(value));
    }

    private static List<Requirement> requirementsOf(NodeSelector selector) {
        var equalities = selector.matchLabels().entrySet().stream()
                .map(label -> new Requirement(label.getKey(), Operator.IN, List.of(label.getValue())));
        return Stream.concat(equalities, selector.matchExpressions().stream()).toList();
    }
}
