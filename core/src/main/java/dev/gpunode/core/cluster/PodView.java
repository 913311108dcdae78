package dev.gpunode.core.cluster;

import dev.gpunode.api.Messages;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.OperandKind;
import io.fabric8.kubernetes.api.model.Pod;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A pod that has not finished, or that is being deleted: the kubelet calls it finished while a finalizer still holds it.
 *
 * @param kubeletUid its uid in the kubelet's checkpoint and in cgroups. A static pod has another one there than its mirror pod has
 * @param gates the operand labels that decide whether its DaemonSet runs it
 * @param managers the other operator's managers that it has, and whether each is running
 * @param isUnevictable whether evicting it would be pointless: it is static, or its DaemonSet tolerates our taint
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
        EvictionCost eviction) {
    // SHIM: use the canonical constructor, or TestPods.pod(name)...build() in tests
    public PodView(
            String namespace,
            String name,
            String uid,
            Use use,
            Set<String> gates,
            boolean isUnevictable,
            boolean terminating,
            List<String> finalizers,
            @Nullable OperandPod operand) {
        this(
                namespace,
                name,
                uid,
                uid,
                use,
                DeviceRequests.NONE,
                gates,
                isUnevictable,
                terminating,
                finalizers,
                operand,
                Map.of());
    }

    // SHIM: use the canonical constructor, or TestPods.pod(name)...build() in tests
    public PodView(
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
            Map<ForeignManager, Boolean> managers) {
        this(
                namespace,
                name,
                uid,
                kubeletUid,
                use,
                requests,
                gates,
                isUnevictable,
                terminating,
                finalizers,
                operand,
                managers,
                EvictionCost.REPLACEABLE);
    }

    public enum Use {
        /** Its spec shows no GPU. The agent may still find that a resource with an admin's own name is one. */
        NONE,
        GPU_POD,
        /** It has dynamic resource claims, which may or may not be for GPUs. */
        CLAIMS,
        VIRTUAL_MACHINE
    }

    private static final String MIRROR = "kubernetes.io/config.mirror";
    private static final String STATIC_UID = "kubernetes.io/config.hash";

    public static List<PodView> of(Collection<Pod> pods) {
        return of(pods, pod -> DeviceRequests.Claims.UNREAD);
    }

    /** For a reader that can look claims up. */
    public static List<PodView> of(Collection<Pod> pods, Function<Pod, DeviceRequests.Claims> ofClaims) {
        return pods.stream()
                .filter(pod -> pod.isMarkedForDeletion()
                        || pod.getStatus() == null
                        || !Set.of("Succeeded", "Failed")
                                .contains(String.valueOf(pod.getStatus().getPhase())))
                .map(pod -> of(pod, ofClaims))
                .sorted(Comparator.comparing(PodView::toString))
                .toList();
    }

    private static PodView of(Pod pod, Function<Pod, DeviceRequests.Claims> ofClaims) {
        var metadata = pod.getMetadata();
        var owners = metadata.getOwnerReferences().stream()
                .map(owner -> owner.getKind())
                .toList();
        boolean daemon = owners.contains("DaemonSet");
        var annotations = metadata.getAnnotations();
        boolean mirror = owners.contains("Node") || annotations.containsKey(MIRROR);
        var asked = DeviceRequests.of(pod);
        var requests = asked.claims() == DeviceRequests.Claims.UNREAD
                ? new DeviceRequests(asked.resources(), ofClaims.apply(pod))
                : asked;
        var eviction = EvictionCost.of(pod);
        return new PodView(
                metadata.getNamespace(),
                metadata.getName(),
                metadata.getUid(),
                mirror
                        ? annotations.getOrDefault(STATIC_UID, annotations.getOrDefault(MIRROR, metadata.getUid()))
                        : metadata.getUid(),
                use(pod, requests),
                requests,
                daemon ? gates(pod) : Set.of(),
                mirror || (daemon && eviction.toleratesTaint()),
                metadata.getDeletionTimestamp() != null,
                metadata.getFinalizers(),
                daemon ? OperandPod.of(pod).orElse(null) : null,
                ForeignManager.in(pod),
                eviction);
    }

    public static boolean isReady(Pod pod) {
        return pod.getMetadata().getDeletionTimestamp() == null
                && pod.getStatus() != null
                && pod.getStatus().getConditions().stream()
                        .anyMatch(c ->
                                c.getType().equals("Ready") && c.getStatus().equals("True"));
    }

    public static boolean isGpuResource(String name) {
        return ResourceNames.isGpu(name);
    }

    /** Whether the pod asks for anything that is a GPU, or may be one. */
    public static boolean mayUseGpu(Pod pod) {
        return !DeviceRequests.of(pod).isEmpty();
    }

    private static Use use(Pod pod, DeviceRequests requests) {
        if (requests.isEmpty()) {
            return Use.NONE;
        }
        if ("virt-launcher".equals(pod.getMetadata().getLabels().get("kubevirt.io"))) {
            // An admin chooses a host device's resource name, so it counts until the agent shows that it is no GPU.
            return Use.VIRTUAL_MACHINE;
        }
        if (requests.namesGpu()) {
            return Use.GPU_POD;
        }
        return requests.claims() == DeviceRequests.Claims.UNREAD ? Use.CLAIMS : Use.NONE;
    }

    /** Whether it has a ResourceClaim that is on a GPU, or that has not been read. */
    public boolean mayClaimGpu() {
        return use == Use.CLAIMS || requests.claims() != DeviceRequests.Claims.NO_GPU;
    }

    private static Set<String> gates(Pod pod) {
        return pod.getSpec().getNodeSelector().keySet().stream()
                .filter(DeployLabels::gatesConsumer)
                .collect(Collectors.toUnmodifiableSet());
    }

    // SHIM: use TestPods.pod(name).eviction(cost).build(), or a helper of the lab
    public PodView with(EvictionCost other) {
        return new PodView(
                namespace,
                name,
                uid,
                kubeletUid,
                use,
                requests,
                gates,
                isUnevictable,
                terminating,
                finalizers,
                operand,
                managers,
                other);
    }

    /** A pod whose GPUs are unknown is in scope. The agent does not see which GPU a claim is on, so it cannot spare one. */
    public boolean isInScopeOf(DisruptionRequest request) {
        var otherUsers = request.otherUsers();
        return !request.gpus().isEmpty()
                && !pausable()
                && (mayClaimGpu()
                        || (use != Use.NONE && !request.spared().contains(uid))
                        || (otherUsers != null && otherUsers.contains(uid)));
    }

    public boolean loadsDriver() {
        return operand != null && operand.kind().loadsDriver();
    }

    public boolean runs(OperandKind kind) {
        return operand != null && operand.kind() == kind;
    }

    /** True for an operand: it leaves when its label is paused, and needs no eviction. */
    public boolean pausable() {
        return !gates.isEmpty();
    }

    /** "ns/name", with what keeps it from going. */
    public String describe() {
        return terminating && !finalizers.isEmpty()
                ? this + " (held by finalizer " + Messages.some(finalizers) + ")"
                : toString();
    }

    @Override
    public String toString() {
        return namespace + "/" + name;
    }
}
