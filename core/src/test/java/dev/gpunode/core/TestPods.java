package dev.gpunode.core;

import dev.gpunode.api.policy.Protection;
import dev.gpunode.core.cluster.DeviceRequests;
import dev.gpunode.core.cluster.EvictionCost;
import dev.gpunode.core.cluster.ForeignManager;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.OperandKind;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/** Builds pods. By default, a pod is a running GPU pod in namespace ns that nothing protects, and its uid is its name. */
public final class TestPods {
    private String namespace = "ns";
    private final String name;
    private String uid;
    private String kubeletUid;
    private PodView.Use use = PodView.Use.GPU_POD;
    private DeviceRequests requests;
    private Set<String> gates = Set.of();
    private PodView.Kind kind = PodView.Kind.OTHER;
    private boolean unevictable;
    private boolean terminating;
    private List<String> finalizers = List.of();
    private OperandPod operand;
    private Map<ForeignManager, Boolean> managers = Map.of();
    private EvictionCost eviction = new EvictionCost(Set.of(), null, false, null);

    private TestPods(String name) {
        this.name = name;
        uid = name;
    }

    public static TestPods pod(String name) {
        return new TestPods(name);
    }

    public static PodView job(String name, Protection... protections) {
        return pod(name)
                .eviction(new EvictionCost(Set.of(protections), null, false, null))
                .build();
    }

    public static PodView virtualMachine(String name) {
        return pod(name).use(PodView.Use.VIRTUAL_MACHINE).build();
    }

    public static PodView tolerant(String name) {
        return pod(name).eviction(new EvictionCost(Set.of(), null, true, null)).build();
    }

    /** A pod that has no GPU, and tolerates every taint. */
    public static PodView systemPod(String name) {
        return pod(name)
                .use(PodView.Use.NONE)
                .eviction(new EvictionCost(Set.of(), null, true, null))
                .build();
    }

    /** A pod whose ResourceClaims have these GPUs. With none, it is unknown which they have. */
    public static TestPods claiming(String name, String... devices) {
        return pod(name).requests(new DeviceRequests(Set.of(), DeviceRequests.Claims.GPU, Set.of(devices), false));
    }

    public static PodView staticPod(String name) {
        return pod(name).unevictable().build();
    }

    public static PodView terminating(String name, Instant dueAt) {
        return pod(name)
                .terminating()
                .eviction(new EvictionCost(Set.of(), null, false, dueAt))
                .build();
    }

    /** The state of an operand's pod that has never restarted. */
    public static OperandPod operandState(OperandKind kind, String revision, boolean ready, Instant createdAt) {
        return new OperandPod(kind, revision, ready, 0, null, createdAt, ready ? createdAt : null, null, List.of());
    }

    public TestPods namespace(String value) {
        namespace = value;
        return this;
    }

    public TestPods uid(String value) {
        uid = value;
        return this;
    }

    public TestPods kubeletUid(String value) {
        kubeletUid = value;
        return this;
    }

    public TestPods use(PodView.Use value) {
        use = value;
        return this;
    }

    public TestPods requests(DeviceRequests value) {
        requests = value;
        return this;
    }

    public TestPods gates(Set<String> value) {
        gates = value;
        return this;
    }

    public TestPods operand(OperandPod value) {
        operand = value;
        return this;
    }

    public TestPods managers(Map<ForeignManager, Boolean> value) {
        managers = value;
        return this;
    }

    public TestPods eviction(EvictionCost value) {
        eviction = value;
        return this;
    }

    public TestPods kind(PodView.Kind value) {
        kind = value;
        return this;
    }

    public TestPods unevictable() {
        unevictable = true;
        return this;
    }

    public TestPods terminating(String... heldBy) {
        terminating = true;
        finalizers = List.of(heldBy);
        return this;
    }

    public PodView build() {
        var usual = use == PodView.Use.GPU_POD
                ? new DeviceRequests(Set.of("nvidia.com/gpu"), DeviceRequests.Claims.NO_GPU, Set.of(), false)
                : DeviceRequests.NONE;
        return new PodView(
                namespace,
                name,
                uid,
                Objects.requireNonNullElse(kubeletUid, uid),
                use,
                Objects.requireNonNullElse(requests, usual),
                gates,
                unevictable,
                terminating,
                finalizers,
                operand,
                managers,
                eviction,
                kind);
    }
}
