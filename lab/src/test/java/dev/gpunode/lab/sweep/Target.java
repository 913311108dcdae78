package dev.gpunode.lab.sweep;

import dev.gpunode.api.policy.ConfigMapReferences;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.core.policy.ConfigMapDigest;
import dev.gpunode.lab.simulator.operands.Images;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** A policy as an admin writes it, with the expected state of a host with two GPUs. The expectation does not use the planner. */
enum Target {
    PASSTHROUGH("workload: Passthrough, passthrough: {hostDriver: TakeOver}", "vfio-pci vfio-pci", null),
    WHOLE_BOARD(
            "workload: Passthrough, passthrough: {hostDriver: TakeOver, nvSwitches: Passthrough}",
            "vfio-pci vfio-pci",
            null),
    VGPUS_BESIDE_PASSTHROUGH(
            "workload: Vgpu, vgpu: {L40-8Q: 1}, " + Target.VGPU_MANAGER + ", " + Target.SECOND_FOR_MACHINES,
            "nvidia+L40-8Q vfio-pci",
            "570.3.3"),
    HOST_CONTAINERS("workload: Container", "nvidia nvidia", null),
    HOST_MONITORED("workload: Container, metricsExporter: {source: Managed}", "nvidia nvidia", null),
    HOST_SPLIT(
            "workload: Container, passthrough: {hostDriver: TakeOver}, " + Target.SECOND_FOR_MACHINES,
            "nvidia vfio-pci",
            null),
    OLD_DRIVER("workload: Container, driver: {version: 570.1.1}", "nvidia nvidia", "570.1.1"),
    NEW_DRIVER("workload: Container, driver: {version: 580.2.2}", "nvidia nvidia", "580.2.2"),
    MANAGED_SPLIT(
            "workload: Container, driver: {version: 570.1.1}, " + Target.SECOND_FOR_MACHINES,
            "nvidia vfio-pci",
            "570.1.1"),
    BIG_VGPUS(
            "workload: Vgpu, vgpu: {L40-24Q: 2}, vgpuManager: {image: example.com/vgpu, version: 570.3.3}",
            "nvidia+L40-24Q+L40-24Q nvidia+L40-24Q+L40-24Q",
            "570.3.3"),
    SMALL_VGPUS(
            "workload: Vgpu, vgpu: {L40-8Q: 1}, vgpuManager: {image: example.com/vgpu, version: 570.3.3}",
            "nvidia+L40-8Q nvidia+L40-8Q",
            "570.3.3"),
    NEW_VGPU_MANAGER(
            "workload: Vgpu, vgpu: {L40-8Q: 1}, vgpuManager: {image: example.com/vgpu, version: 580.4.4}",
            "nvidia+L40-8Q nvidia+L40-8Q",
            "580.4.4"),
    SLICED_VGPUS("workload: Vgpu, vgpu: {DC-48Q: 1}, " + Target.VGPU_MANAGER, "nvidia+DC-48Q nvidia+DC-48Q", "570.3.3"),
    SHARING_VGPUS(
            "workload: Vgpu, vgpu: {DC-1-12Q: 3}, " + Target.VGPU_MANAGER,
            Target.SHARING + " " + Target.SHARING,
            "570.3.3"),
    MIXED_VGPUS(
            "workload: Vgpu, vgpu: {DC-1-12Q: 2, DC-1-24Q: 1}, " + Target.VGPU_MANAGER,
            Target.MIXED + " " + Target.MIXED,
            "570.3.3"),
    MIG_HALVES("workload: Container, mig: {3g.40gb: 2}", "nvidia+mig+3g.40gb+3g.40gb nvidia+mig+3g.40gb+3g.40gb", null),
    MIG_ON_ONE(
            "workload: Container, gpus: [{match: {indexes: [0]}, workload: Container, mig: {3g.40gb: 1, 1g.10gb: 1}}]",
            "nvidia+mig+1g.10gb+3g.40gb nvidia",
            null),
    MIG_WITH_RESET("workload: Container, mig: {3g.20gb: 1}", "nvidia+mig+3g.20gb nvidia+mig+3g.20gb", null),
    SLICED_BY_2(Target.TIME_SLICING + "2}", "nvidia nvidia", null, Features.timeSliced(2)),
    SLICED_BY_3(Target.TIME_SLICING + "3}", "nvidia nvidia", null, Features.timeSliced(3)),
    SLICED_BY_4(Target.TIME_SLICING + "4}", "nvidia nvidia", null, Features.timeSliced(4)),
    SLICED_AND_RENAMED(
            Target.TIME_SLICING + "4, rename: true}",
            "nvidia nvidia",
            null,
            Features.timeSliced(4).withRename()),
    SLICED_MIG(
            Target.TIME_SLICING + "2}, mig: {3g.40gb: 2}",
            "nvidia+mig+3g.40gb+3g.40gb nvidia+mig+3g.40gb+3g.40gb",
            null,
            Features.timeSliced(2)),
    MPS_BY_2(Target.MPS + "2}", "nvidia nvidia", null, Features.mps(2)),
    MPS_BY_4(
            Target.MPS + "4, rename: true}, validation: {image: example.com/test:1}",
            "nvidia nvidia",
            null,
            Features.mps(4).withRename()),
    MPS_ON_OLD_DRIVER(Target.MPS + "2}, driver: {version: 570.1.1}", "nvidia nvidia", "570.1.1", Features.mps(2)),
    MPS_ON_NEW_DRIVER(Target.MPS + "2}, driver: {version: 580.2.2}", "nvidia nvidia", "580.2.2", Features.mps(2)),
    /** The policy stays the same, and the admin edits its ConfigMap. */
    FIRST_REPOSITORY(Target.CONFIGURED, "nvidia nvidia", "570.1.1", Features.repository("deb first")),
    SECOND_REPOSITORY(Target.CONFIGURED, "nvidia nvidia", "570.1.1", Features.repository("deb second")),
    OLD_GPU_DIRECT(Target.GPU_DIRECT + "570.1.1}", "nvidia nvidia", "570.1.1", Features.GPU_DIRECT),
    NEW_GPU_DIRECT(Target.GPU_DIRECT + "580.2.2}", "nvidia nvidia", "580.2.2", Features.GPU_DIRECT),
    DRA(Target.WITH_DRA + "580.2.2}", "nvidia nvidia", "580.2.2"),
    DRA_ON_NEWER_DRIVER(Target.WITH_DRA + "590.1.1}", "nvidia nvidia", "590.1.1"),
    NEWER_DRA_DRIVER(Target.WITH_DRA + "580.2.2}, draDriver: {version: v0.6.0}", "nvidia nvidia", "580.2.2"),
    DRA_WITH_MIG(
            Target.WITH_DRA + "580.2.2}, mig: {3g.40gb: 2}",
            "nvidia+mig+3g.40gb+3g.40gb nvidia+mig+3g.40gb+3g.40gb",
            "580.2.2"),
    DRA_SPLIT(Target.WITH_DRA + "580.2.2}, " + Target.SECOND_FOR_MACHINES, "nvidia vfio-pci", "580.2.2"),

    /** No policy asks for these two. */
    FOUND_BARE("", "none none", null),
    FOUND_ON_DRIVER("", "nvidia nvidia", null),
    /** No host can reach this one, or those that follow. */
    BROKEN_DRIVER(
            "workload: Container, driver: {version: " + Images.UNBUILDABLE_DRIVER + "}",
            "nvidia nvidia",
            Images.UNBUILDABLE_DRIVER),
    /** It loads, but no container can use it. */
    USELESS_DRIVER(
            "workload: Container, driver: {version: " + Images.UNUSABLE_DRIVER + "}",
            "nvidia nvidia",
            Images.UNUSABLE_DRIVER),
    MISSING_IMAGE(
            "workload: Container, driver: {image: example.com/missing, version: 580.2.2}", "nvidia nvidia", "580.2.2"),
    BROKEN_REPOSITORY(Target.CONFIGURED, "nvidia nvidia", "570.1.1", Features.repository("deb broken")),
    /** Its DRA driver publishes one device too few. */
    PARTIAL_DRA(Target.WITH_DRA + "580.2.2}, draDriver: {version: v0.5.0-partial}", "nvidia nvidia", "580.2.2"),
    /** Its claims give a container no GPU. The new driver drains the node, so that the check finds a free device. */
    FAULTY_DRA(Target.WITH_DRA + "585.1.1}, draDriver: {version: v0.5.0-faulty}", "nvidia nvidia", "585.1.1"),
    FAILING_WORKLOAD("workload: Container, validation: {image: example.com/test:broken}", "nvidia nvidia", null),
    CRASHING_PLUGIN("workload: Container, devicePlugin: {version: " + Images.CRASHING + "}", "nvidia nvidia", null);

    private static final Map<String, Target> BY_REVISION = new ConcurrentHashMap<>();
    private static final String VGPU_MANAGER = "vgpuManager: {image: example.com/vgpu, version: 570.3.3}";
    private static final String TIME_SLICING = "workload: Container, sharing: {strategy: TimeSlicing, replicas: ";
    private static final String WITH_DRA = "workload: Container, allocation: Dra, driver: {version: ";
    private static final String MPS = "workload: Container, sharing: {strategy: Mps, replicas: ";
    private static final String CONFIGURED =
            "workload: Container, driver: {version: 570.1.1, repositories: {configMap: " + Features.CONFIG_MAP
                    + "}, moduleParameters: {nvidia: {NVreg_EnableGpuFirmware: 0}}}";
    private static final String GPU_DIRECT =
            "workload: Container, driver: {rdma: {enabled: true}, gds: {enabled: true}, gdrcopy: {enabled: true}, version: ";
    private static final String SHARING = "nvidia+mig+1g.24gb+gfx+1g.24gb+gfx+DC-1-12Q+DC-1-12Q+DC-1-12Q";
    private static final String MIXED = "nvidia+mig+1g.24gb+gfx+1g.24gb+gfx+DC-1-12Q+DC-1-12Q+DC-1-24Q";
    private static final String SECOND_FOR_MACHINES = "gpus: [{match: {indexes: [1]}, workload: Passthrough}]";

    /** The driver and the partitions of each GPU. */
    final List<String> gpus;
    /** The version of the managed driver, or null. */
    final String version;

    final Features features;

    private final String yaml;
    private final Map<Integer, String> revisions = new ConcurrentHashMap<>();
    private final Map<String, GpuNodePolicySpec> specs = new ConcurrentHashMap<>();

    Target(String yaml, String gpus, String version) {
        this(yaml, gpus, version, Features.NONE);
    }

    Target(String yaml, String gpus, String version, Features features) {
        this.features = features;
        this.yaml = yaml;
        this.gpus = List.of(gpus.split(" "));
        this.version = version;
    }

    /** Whether the policy itself is a lasting fault. */
    boolean isBad() {
        return compareTo(BROKEN_DRIVER) >= 0;
    }

    boolean usesDra() {
        return yaml.startsWith(WITH_DRA);
    }

    boolean isForContainers() {
        return yaml.startsWith("workload: Container");
    }

    GpuNodePolicySpec spec(RolloutSettings pace, boolean restores) {
        return spec(pace, HealthPolicy.UNSET, restores, 0, null);
    }

    /** @param approved a revision, or null */
    GpuNodePolicySpec spec(RolloutSettings pace, HealthPolicy health, boolean restores, int priority, String approved) {
        return specs.computeIfAbsent(pace.name() + health + restores + priority + approved, same -> {
            var spec = PolicyFile.parse("""
                apiVersion: gpunode.dev/v1alpha1
                kind: GpuNodePolicy
                metadata: {name: gpus}
                spec: {nodeSelector: {matchLabels: {pool: gpus}}, priority: %d, sandboxDevicePlugin: {source: Managed}, %s, %s%s}
                """.formatted(
                                    priority,
                                    yaml + health.yaml(),
                                    pace.yaml(health, approved),
                                    restores ? ", onLeave: Restore" : "")
                            .getBytes(StandardCharsets.UTF_8))
                    .getSpec();
            // An operator whose watch lags can combine this policy with any earlier contents of its ConfigMap.
            Stream.of(values())
                    .filter(target -> target.yaml.equals(yaml))
                    .forEach(target -> BY_REVISION.put(target.revisionOf(spec), target));
            return spec;
        });
    }

    String revision(int priority) {
        return revisions.computeIfAbsent(
                priority,
                same -> revisionOf(spec(RolloutSettings.ONE_BY_ONE, HealthPolicy.UNSET, false, priority, null)));
    }

    /** The revision that the spec has while its ConfigMap, if it names one, has this target's contents. */
    private String revisionOf(GpuNodePolicySpec spec) {
        var copies = ConfigMapReferences.in(spec.target().software()).stream().map(reference -> {
            var stored = new MemoryConfigMaps.Stored(reference.name(), features.configMapData(), false);
            return ConfigMapDigest.copyFor(reference, stored.digest(), OperatorClient.PODS.namespace());
        });
        return ConfigMapReferences.resolve(spec, copies.toList()).revision();
    }

    /** Empty for a restore, and for a policy that a script has written by itself. */
    static Optional<Target> withRevision(String revision) {
        return Optional.ofNullable(revision).map(BY_REVISION::get);
    }
}
