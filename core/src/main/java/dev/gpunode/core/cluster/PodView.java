package dev.gpunode.core.cluster;

import dev.gpunode.api.Messages;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.OperandKind;
import io.fabric8.kubernetes.api.model.Pod;
import java.time.Instant;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A pod that has not finished, or that is being deleted. The kubelet reports a pod as finished while a finalizer still holds it.
 *
 * @param kubeletUid the uid in the kubelet's checkpoint and in cgroups. For a static pod, it differs from the uid of the mirror pod
 * @param gates the operand labels that decide whether its DaemonSet runs it
 * @param isUnevictable whether an eviction would be useless, because the pod is static or its DaemonSet tolerates the taint
 * @param managers the containers of NVIDIA's GPU Operator in the pod, and whether each is running
 */
public record PodView(
        String namespace,
        String name,
        String uid,
        String kubeletUid,
        Use use,
        DeviceRequests requests,
        Set<String> gates,
        boolean isUnevictable,
        boolean terminating,
        List<String> finalizers,
        @Nullable OperandPod operand,
        Map<ForeignManager, Boolean> managers,
        EvictionCost eviction,
        Kind kind) {
    private static final String MIRROR = "kubernetes.io/config.mirror";
    private static final String STATIC_UID = "kubernetes.io/config.hash";

    public enum Use {
        /** The spec shows no GPU. The agent may still find that a resource with a custom name is a GPU. */
        NONE,
        GPU_POD,
        /** The pod has ResourceClaims that have not been read, so they may be for GPUs. */
        CLAIMS,
        VIRTUAL_MACHINE
    }

    /** What a pod is, whether or not it has a device. */
    public enum Kind {
        /** A static pod, or the pod of a DaemonSet. It starts again on the same node after a reboot. */
        PER_NODE,
        VIRTUAL_MACHINE,
        OTHER
    }

    /** The pod of an operand that is assumed to run, on a host without a cluster. */
    public static PodView assumed(OperandPod pod) {
        var name = pod.kind().toString();
        var cost = new EvictionCost(Set.of(), null, false, null);
        return new PodView(
                "",
                name,
                "",
                "",
                Use.NONE,
                DeviceRequests.NONE,
                Set.of(),
                true,
                false,
                List.of(),
                pod,
                Map.of(),
                cost,
                Kind.PER_NODE);
    }

    /** For a caller that cannot read ResourceClaims. */
    public static List<PodView> of(Collection<Pod> pods) {
        return of(pods, pod -> DeviceRequests.Claimed.UNREAD);
    }

    public static List<PodView> of(Collection<Pod> pods, Function<Pod, DeviceRequests.Claimed> readClaims) {
        return pods.stream()
                .filter(pod -> pod.isMarkedForDeletion() || !Pods.hasFinished(pod))
                .map(pod -> of(pod, readClaims))
                .sorted(Comparator.comparing(PodView::toString))
                .toList();
    }

    private static PodView of(Pod pod, Function<Pod, DeviceRequests.Claimed> readClaims) {
        var metadata = pod.getMetadata();
        var annotations = metadata.getAnnotations();
        boolean daemon = isOwnedBy(pod, "DaemonSet");
        boolean mirror = isOwnedBy(pod, "Node") || annotations.containsKey(MIRROR);
        var staticUid = annotations.getOrDefault(STATIC_UID, annotations.getOrDefault(MIRROR, metadata.getUid()));
        var requests = DeviceRequests.of(pod);
        if (requests.claims() != DeviceRequests.Claims.NO_GPU) {
            requests = requests.with(readClaims.apply(pod), pod);
        }
        var eviction = EvictionCost.of(pod);
        return new PodView(
                metadata.getNamespace(),
                metadata.getName(),
                metadata.getUid(),
                mirror ? staticUid : metadata.getUid(),
                use(pod, requests),
                requests,
                daemon ? gates(pod) : Set.of(),
                mirror || (daemon && eviction.toleratesTaint()),
                pod.isMarkedForDeletion()
                        || Pods.awaitsReleaseOfClaimsSince(pod).isPresent(),
                metadata.getFinalizers(),
                daemon ? OperandPod.of(pod).orElse(null) : null,
                ForeignManager.in(pod),
                eviction,
                daemon || mirror ? Kind.PER_NODE : isVirtualMachine(pod) ? Kind.VIRTUAL_MACHINE : Kind.OTHER);
    }

    public static boolean isReady(Pod pod) {
        return !pod.isMarkedForDeletion() && Pods.ready(pod).isPresent();
    }

    /** Whether the pod requests anything that is a GPU or may be one. */
    public static boolean mayUseGpu(Pod pod) {
        return !DeviceRequests.of(pod).isEmpty();
    }

    private static boolean isOwnedBy(Pod pod, String kind) {
        return pod.getMetadata().getOwnerReferences().stream().anyMatch(owner -> kind.equals(owner.getKind()));
    }

    private static boolean isVirtualMachine(Pod pod) {
        return "virt-launcher".equals(pod.getMetadata().getLabels().get("kubevirt.io"));
    }

    private static Use use(Pod pod, DeviceRequests requests) {
        if (requests.isEmpty()) {
            return Use.NONE;
        }
        if (isVirtualMachine(pod)) {
            // A host device can have any resource name, so it counts until the agent shows that it is no GPU.
            return Use.VIRTUAL_MACHINE;
        }
        if (requests.namesGpu()) {
            return Use.GPU_POD;
        }
        return requests.claims() == DeviceRequests.Claims.UNREAD ? Use.CLAIMS : Use.NONE;
    }

    private static Set<String> gates(Pod pod) {
        return pod.getSpec().getNodeSelector().keySet().stream()
                .filter(DeployLabels::gatesConsumer)
                .collect(Collectors.toUnmodifiableSet());
    }

    /** Whether the pod has a ResourceClaim that is for a GPU, or that has not been read. */
    public boolean mayClaimGpu() {
        return use == Use.CLAIMS || requests.claims() != DeviceRequests.Claims.NO_GPU;
    }

    /** A pod whose GPUs are unknown is in scope. Only the agent of a DRA node can see which GPU a claim has. */
    public boolean isInScopeOf(DisruptionRequest request) {
        if (request.reboots()) {
            return leavesForReboot()
                    && !(terminating && mayClaimGpu() && request.spared().contains(uid));
        }
        if (request.gpus().isEmpty() || pausable()) {
            return false;
        }
        boolean spared = request.spared().contains(uid) && (!mayClaimGpu() || request.claimsMatched() != null);
        var others = request.otherUsers();
        return ((use != Use.NONE || mayClaimGpu()) && !spared) || (others != null && others.contains(uid));
    }

    /** A reboot drains the pods that kubectl drain would. */
    public boolean leavesForReboot() {
        return kind != Kind.PER_NODE;
    }

    /** Whether the pod has no GPU and tolerates the taint, as many system pods do. Before a reboot, it is evicted once, and may come back. */
    public boolean returnsAfterEviction() {
        return kind == Kind.OTHER && use == Use.NONE && eviction.toleratesTaint();
    }

    public boolean isVirtualMachine() {
        return use == Use.VIRTUAL_MACHINE || kind == Kind.VIRTUAL_MACHINE;
    }

    public boolean loadsDriver() {
        return operand != null && operand.kind().loadsDriver();
    }

    public boolean runs(OperandKind kind) {
        return operand != null && operand.kind() == kind;
    }

    /** Whether the pod leaves the node when its label is paused, and so needs no eviction. */
    public boolean pausable() {
        return !gates.isEmpty();
    }

    /** Whether the pod is terminating, and its containers have exited or its grace period is over. */
    public boolean hasStopped(Instant now) {
        var due = eviction.dueAt();
        return terminating && due != null && !now.isBefore(due);
    }

    /** Names the finalizers that keep a terminating pod from being deleted, if there are any. */
    public Optional<String> heldBy() {
        boolean held = terminating && !finalizers.isEmpty();
        return held ? Optional.of("held by finalizer " + Messages.some(finalizers)) : Optional.empty();
    }

    /** The namespace and the name, with the finalizers that hold the pod. */
    public String describe() {
        return this + heldBy().map(held -> " (" + held + ")").orElse("");
    }

    @Override
    public String toString() {
        return namespace + "/" + name;
    }
}
