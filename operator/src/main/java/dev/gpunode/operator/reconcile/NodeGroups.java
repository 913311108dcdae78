package dev.gpunode.operator.reconcile;

import dev.gpunode.api.Condition;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.fleet.FleetSummary;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.kubevirt.KubeVirtConditions;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.rollout.RevisionPinning;
import dev.gpunode.core.status.PolicyStatusBuilder;
import dev.gpunode.core.status.WaitingTemplates;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Groups the Ready nodes that a policy cannot tell apart, and keeps the groups up to date as nodes change. Every node's
 * event triggers its policy. With the groups, that reconcile visits only the nodes that need attention, however large
 * the fleet is. Not thread-safe.
 */
final class NodeGroups {
    private final Set<String> singles = new TreeSet<>();
    private final Map<Key, Group> groups = new HashMap<>();
    private final Map<String, Group> groupOf = new HashMap<>();

    private record Group(Key key, NavigableSet<String> names) {}

    /**
     * Everything that the reconcile of a policy reads from an idle, Ready node. If it starts to read more, add that
     * here. FleetSummaryTest compares the results with and without groups.
     */
    private record Key(
            String policy,
            boolean applied,
            boolean changed,
            List<GpuInfo> gpus,
            List<ResolvedTarget.Card> cards,
            Map<String, Long> resources,
            List<String> kubeVirtConditions,
            List<OperandKind> waitingTemplates) {}

    void put(String name, @Nullable ManagedNode node) {
        singles.remove(name);
        var old = groupOf.remove(name);
        if (old != null && old.names.remove(name) && old.names.isEmpty()) {
            groups.remove(old.key);
        }
        if (node == null || (node.selection().winners().isEmpty() && node.spec().grant() == null)) {
            // No policy counts such a node.
            return;
        }
        var key = keyOf(node);
        if (key == null) {
            singles.add(name);
        } else {
            var group = groups.computeIfAbsent(key, same -> new Group(key, new TreeSet<>()));
            group.names.add(name);
            groupOf.put(name, group);
        }
    }

    /** The first node of each group represents the others. */
    FleetSummary summary(Set<String> ungrouped, Function<String, Optional<ManagedNode>> nodes) {
        var names = new TreeSet<>(singles);
        names.addAll(ungrouped);
        var represented = new HashMap<String, Integer>();
        for (var group : groups.values()) {
            var members = group.names.stream().filter(name -> !ungrouped.contains(name));
            members.findFirst().ifPresent(first -> {
                long takenOut = ungrouped.stream().filter(group.names::contains).count();
                names.add(first);
                represented.put(first, group.names.size() - 1 - (int) takenOut);
            });
        }
        return new FleetSummary(
                names.stream().flatMap(name -> nodes.apply(name).stream()).toList(), represented);
    }

    /** Returns null for a node that its policy must look at individually. */
    private static @Nullable Key keyOf(ManagedNode node) {
        var policy = node.policy().orElse(null);
        var report = node.report().orElse(null);
        if (policy == null || report == null || policy.leaving()) {
            return null;
        }
        var kubeVirt = KubeVirtConditions.OF_SETTINGS.stream()
                .flatMap(type -> node.condition(type).stream())
                .toList();
        boolean idle = PolicyStatusBuilder.isReady(policy, node)
                && !node.isDown()
                && !node.hasFaults()
                && !node.isSoaking()
                && !RevisionPinning.hasFailed(node, policy)
                && report.request() == null
                && node.spec().deferral() == null
                && kubeVirt.stream().allMatch(Condition::isTrue);
        if (!idle) {
            return null;
        }
        var revision = policy.revision();
        return new Key(
                policy.name(),
                node.hasApplied(revision),
                node.hasChangedTo(revision),
                report.gpus(),
                report.applied() == null ? List.of() : report.applied().cards(),
                node.node().gpuResources(),
                kubeVirt.stream().map(Condition::type).toList(),
                WaitingTemplates.on(node, policy));
    }
}
