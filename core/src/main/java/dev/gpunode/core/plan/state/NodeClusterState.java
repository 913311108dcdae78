package dev.gpunode.core.plan.state;

import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * What the cluster says about a node.
 *
 * @param runtime the container runtime, such as containerd://1.7.2, or empty if it is unknown
 * @param runtimeHandlers the handlers that the runtime has loaded, or none if they are unknown
 * @param advertised the GPU resources that the kubelet advertises
 */
public record NodeClusterState(
        Map<String, String> labels,
        List<PodView> pods,
        String runtime,
        List<String> runtimeHandlers,
        Map<String, Long> advertised,
        DraPool dra) {
    public static NodeClusterState of(NodeView node, List<PodView> pods) {
        return new NodeClusterState(
                node.labels(), pods, node.runtime(), node.runtimeHandlers(), node.gpuResources(), node.dra());
    }

    /** For a host without a cluster. It is assumed to run the operands of the target that it last applied. */
    public static NodeClusterState assumed(@Nullable ResolvedTarget applied) {
        var labels = new HashMap<String, String>();
        var pods = new ArrayList<PodView>();
        for (var operand : Operand.lastingIn(applied)) {
            var kind = operand.kind();
            labels.putAll(Map.of(kind.revisionLabel(), operand.revision(), kind.deployLabel(), "true"));
            var state = new OperandPod(kind, operand.revision(), true, 0, null, Instant.EPOCH, null, null, List.of());
            pods.add(PodView.assumed(state));
        }
        return new NodeClusterState(labels, pods, "", List.of(), Map.of(), new DraPool.Unread());
    }

    /** Returns false if an admin has disabled the operand. A missing label will be created, and a paused one will be restored. */
    public boolean allows(OperandKind kind) {
        var value = labels.get(kind.deployLabel());
        return value == null || value.equals("true") || LabelPause.isPause(value);
    }

    /** The revision of the operand that the node is labelled to run. */
    public @Nullable String revisionOf(OperandKind kind) {
        return labels.get(kind.revisionLabel());
    }

    public List<PodView> podsOf(OperandKind kind) {
        return pods.stream().filter(pod -> pod.runs(kind)).toList();
    }

    /** Returns the pod of this revision of the operand, unless it is terminating. */
    public Optional<PodView> podOf(Operand operand) {
        return pods.stream()
                .filter(pod -> pod.runs(operand.kind()) && !pod.terminating())
                .filter(pod -> pod.operand() != null && pod.operand().revision().equals(operand.revision()))
                .findFirst();
    }

    public Optional<PodView> podOf(HostProcess process) {
        return pods.stream()
                .filter(pod -> pod.kubeletUid().equals(process.podUid()))
                .findFirst();
    }

    public Optional<OperandPod> stateOf(Operand operand) {
        return podOf(operand).map(PodView::operand);
    }

    /** Whether the operand's pod is ready. A driver must also be loaded, because a pod's status can be out of date. */
    public boolean isUp(Operand operand, Host host) {
        return stateOf(operand).filter(OperandPod::ready).isPresent()
                && (!operand.kind().loadsDriver() || host.hasDriverUp());
    }

    public boolean isInPod(HostProcess process, Predicate<PodView> test) {
        return podOf(process).filter(test).isPresent();
    }

    /** Whether the process is a daemon of our driver container. Other pods run the same programs, which we must not end. */
    public boolean isDriverDaemon(HostProcess process) {
        return process.isDriverDaemon() && !isInPod(process, pod -> !pod.loadsDriver());
    }

    public List<String> podUids() {
        return pods.stream().map(PodView::kubeletUid).toList();
    }

    /** Whether a workload may need the DRA driver in order to stop. */
    public boolean hasClaims() {
        return pods.stream().anyMatch(pod -> pod.mayClaimGpu() && !pod.pausable());
    }

    public boolean hasGpuPods() {
        return pods.stream().anyMatch(pod -> pod.use() == PodView.Use.GPU_POD && !pod.pausable());
    }
}
