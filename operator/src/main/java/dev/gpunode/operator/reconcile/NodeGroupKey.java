package dev.gpunode.operator.reconcile;

import dev.gpunode.api.Condition;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.kubevirt.KubeVirtConditions;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.rollout.RevisionPinning;
import dev.gpunode.core.rollout.RolloutScheduler;
import dev.gpunode.core.status.PolicyStatusBuilder;
import dev.gpunode.core.status.WaitingTemplates;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** All that a policy's pass reads of a node that is Ready and asks for nothing. Nodes that agree in it are counted, not visited. */
record NodeGroupKey(
        String policy,
        boolean applied,
        boolean proves,
        List<GpuInfo> gpus,
        List<ResolvedTarget.Card> cards,
        Map<String, Long> resources,
        List<String> kubeVirtConditions,
        List<OperandKind> waitingTemplates) {
    /** Empty for a node that a pass has to see for itself. */
    static Optional<NodeGroupKey> of(ManagedNode member) {
        var policy = member.selection().policy().orElse(null);
        var report = member.report().orElse(null);
        if (policy == null || report == null || policy.leaving()) {
            return Optional.empty();
        }
        var revision = policy.revision();
        var ofKubeVirt = KubeVirtConditions.OF_SETTINGS.stream()
                .map(member::condition)
                .flatMap(Optional::stream)
                .toList();
        boolean atRest = PolicyStatusBuilder.isReady(policy, member)
                && !member.isDown()
                && !RevisionPinning.hasFailed(member, policy)
                && report.request() == null
                && member.spec().deferral() == null
                && ofKubeVirt.stream().allMatch(Condition::isTrue);
        return atRest
                ? Optional.of(new NodeGroupKey(
                        policy.name(),
                        member.hasApplied(revision),
                        RolloutScheduler.hasChangedTo(member, revision),
                        report.gpus(),
                        report.applied() == null ? List.of() : report.applied().cards(),
                        member.node().gpuResources(),
                        ofKubeVirt.stream().map(Condition::type).toList(),
                        WaitingTemplates.on(member, policy)))
                : Optional.empty();
    }

    /** No policy counts such a node. */
    static boolean isNobodys(ManagedNode member) {
        return member.selection().winners().isEmpty() && member.spec().grant() == null;
    }
}
