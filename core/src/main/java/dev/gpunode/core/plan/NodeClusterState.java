package dev.gpunode.core.plan;

import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What the cluster says about a node.
 *
 * @param runtime such as containerd://1.7.2, or empty if unknown
 * @param runtimeHandlers those that the runtime has loaded, or empty if unknown
 */
public record NodeClusterState(
        Map<String, String> labels, List<PodView> pods, String runtime, List<String> runtimeHandlers) {
    public static NodeClusterState of(NodeView node, List<PodView> pods) {
        return new NodeClusterState(node.labels(), pods, node.runtime(), node.runtimeHandlers());
    }

    /** For a host with no cluster: it is taken to carry the labels of what it last applied. */
    public static NodeClusterState assumed(@Nullable ResolvedTarget applied) {
        var labels = new HashMap<String, String>();
        var pods = new ArrayList<PodView>();
        for (var operand : Operand.allOf(applied)) {
            var kind = operand.kind();
            labels.putAll(Map.of(kind.revisionLabel(), operand.revision(), kind.deployLabel(), "true"));
            var state = new OperandPod(kind, operand.revision(), true, 0, null, Instant.EPOCH, null, null);
            pods.add(new PodView("", kind.toString(), "", PodView.Use.NONE, Set.of(), true, false, List.of(), state));
        }
        return new NodeClusterState(labels, pods, "", List.of());
    }

    /** False where an admin has switched the operand off. A missing label is created, and a paused one comes back. */
    public boolean allows(OperandKind kind) {
        var value = labels.get(kind.deployLabel());
        return value == null || value.equals("true") || value.contains("paused-for-");
    }

    public List<PodView> podsOf(OperandKind kind) {
        return pods.stream().filter(pod -> pod.runs(kind)).toList();
    }

    public Optional<PodView> podOf(Operand operand) {
        var revision = operand.revision();
        return pods.stream()
                .filter(pod -> pod.runs(operand.kind())
                        && pod.operand() != null
                        && pod.operand().revision().equals(revision)
                        && !pod.terminating())
                .findFirst();
    }

    public boolean isReady(Operand operand) {
        return podOf(operand).map(PodView::operand).filter(OperandPod::ready).isPresent();
    }

    /** Whether a workload may need the DRA plugin in order to stop. */
    public boolean hasClaims() {
        return pods.stream().anyMatch(pod -> pod.mayClaimGpu() && !pod.pausable());
    }

    /** Other pods run the same daemons, and theirs are not ours to end. */
    boolean isDriverDaemon(HostProcess process) {
        return process.isDriverDaemon()
                && pods.stream().noneMatch(pod -> pod.kubeletUid().equals(process.podUid()) && !pod.loadsDriver());
    }

    boolean hasGpuPods() {
        return pods.stream().anyMatch(pod -> pod.use() == PodView.Use.GPU_POD && !pod.pausable());
    }
}
