package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.cluster.ResourceNames;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Whether a host that matches a target also delivers it: the markers that let operands start, and what is still missing. */
public record NodeReadiness(String where, ResolvedTarget target, Host host, NodeClusterState cluster) {
    public static final List<String> MARKERS = List.of(
            "driver-ready", "runtime-ready", "toolkit-ready", "workload-type", "vfio-pci-ready", "vgpu-devices-ready");

    /** The readiness markers that are true now. One bad card does not hold back the others, but no plugin may see a GPU that is the other's. */
    public Map<String, String> markers() {
        var markers = new TreeMap<String, String>();
        var stack = target.stack();
        if (isBound(Workload.PASSTHROUGH)
                && gpus(Workload.CONTAINER).stream().noneMatch(gpu -> Vfio.isDriver(gpu.driver()))) {
            markers.putAll(Map.of("workload-type", "vm-passthrough", "vfio-pci-ready", ""));
        }
        boolean separated = gpus(Workload.PASSTHROUGH).stream().noneMatch(gpu -> gpu.isOn(Nvidia.DRIVER));
        boolean served = separated && isDriverUp() && isPartitioned();
        if (target.uses(Workload.VGPU)) {
            markers.putAll(
                    served
                                    && isBound(Workload.VGPU)
                                    && gpus(Workload.VGPU).stream().noneMatch(gpu -> Vfio.isDriver(gpu.driver()))
                            ? Map.of("workload-type", "vm-vgpu", "vgpu-devices-ready", "")
                            : Map.of());
        }
        if (stack != null && isBound(Workload.CONTAINER) && served && hasDeviceFiles()) {
            markers.put("driver-ready", driverVariables(stack));
            if (operand(OperandKind.TOOLKIT).map(cluster::isReady).orElse(stack.toolkit() == Source.HOST)) {
                // The validator waits for the first marker. Nothing that offers GPUs starts before it has seen some.
                validation().ifPresent(started -> markers.put("runtime-ready", ""));
                if (validation().map(Validation.Saw.class::isInstance).orElse(true)) {
                    markers.put("toolkit-ready", "");
                }
            }
        }
        return markers;
    }

    /** Empty for a target that has no validator. */
    public Optional<Validation> validation() {
        return operand(OperandKind.VALIDATOR)
                .map(validator -> Validation.of(
                        validator,
                        gpus(Workload.CONTAINER).stream()
                                .map(PciFunction::address)
                                .toList(),
                        host,
                        cluster));
    }

    /** The markers that are ours to write and remove. Where another operator runs a part, its validator writes that one. */
    public List<String> ownMarkers() {
        var stack = target.stack();
        if (Operand.allOf(target).isEmpty()) {
            return List.of();
        }
        boolean foreignToolkit = stack != null && stack.toolkit() == Source.EXTERNAL;
        return foreignToolkit
                ? MARKERS.stream()
                        .filter(name -> !name.equals("driver-ready") && !name.equals("toolkit-ready"))
                        .toList()
                : MARKERS;
    }

    /** What keeps the node from offering its GPUs. */
    public Optional<StatusReason> unavailableReason(Map<String, Long> advertised) {
        var unbound = Stream.concat(gpus(Workload.CONTAINER).stream(), gpus(Workload.VGPU).stream())
                .filter(gpu -> !gpu.isOn(Nvidia.DRIVER))
                .map(PciFunction::address)
                .toList();
        return Operand.driverIn(Operand.allOf(target))
                .flatMap(driver -> missing(driver.kind()))
                .or(() -> missing(OperandKind.TOOLKIT))
                .or(() -> unbound.isEmpty()
                        ? Optional.empty()
                        : Optional.of(StatusReason.of(
                                Reason.OPERAND_NOT_READY,
                                "No NVIDIA driver has taken GPU " + Messages.some(unbound) + " on " + where
                                        + " yet. Look at the driver's pod.")))
                .or(() -> isPartitioned()
                        ? Optional.empty()
                        : Optional.of(StatusReason.of(
                                Reason.OPERAND_NOT_READY,
                                "The vGPUs or MIG instances on " + where
                                        + " are not in place yet. They are made once the driver's nvidia-smi works.")))
                .or(this::unvalidated)
                .or(() -> NvSwitchBoard.unavailableReason(where, host, target))
                .or(this::emptyMigGpus)
                .or(() -> plugin(OperandKind.DEVICE_PLUGIN, advertised))
                .or(() -> plugin(OperandKind.SANDBOX_DEVICE_PLUGIN, advertised));
    }

    /**
     * The operands that must come up once the pause has ended. There are none where that depends on what gpunode does not
     * control: an operand that an admin has switched off, or another operator's pods, which the transition's taint may keep away.
     */
    public List<Operand> operandsToAwait() {
        var stack = target.stack();
        var operands = Operand.allOf(target);
        var paused = LabelPause.foreign(cluster.labels());
        if ((stack != null && (stack.driver() == Source.EXTERNAL || stack.toolkit() == Source.EXTERNAL))
                || operands.stream()
                        .anyMatch(operand -> paused.containsKey(operand.kind().deployLabel())
                                || !(operand.kind().isAddOn() || cluster.allows(operand.kind())))) {
            return List.of();
        }
        return operands.stream()
                .filter(operand -> cluster.allows(operand.kind()) && hasWorkFor(operand.kind()))
                .toList();
    }

    private boolean hasWorkFor(OperandKind kind) {
        return switch (kind) {
            case VGPU_MANAGER -> !gpus(Workload.VGPU).isEmpty();
            case SANDBOX_DEVICE_PLUGIN ->
                !gpus(Workload.VGPU).isEmpty() || !gpus(Workload.PASSTHROUGH).isEmpty();
            default -> containerDevices() > 0;
        };
    }

    /** What one operand has yet to do: to run, and for a plugin, to have its devices advertised. */
    public Optional<StatusReason> shortfallOf(OperandKind kind, Map<String, Long> advertised) {
        return isPlugin(kind) ? plugin(kind, advertised) : notReady(kind);
    }

    public static boolean isPlugin(OperandKind kind) {
        return kind == OperandKind.DEVICE_PLUGIN || kind == OperandKind.SANDBOX_DEVICE_PLUGIN;
    }

    /** Whether all that is wrong is that a plugin, which has been ready since that time, lists too few devices. */
    public boolean isShortSince(Instant time, Map<String, Long> listed) {
        return unavailableReason(listed)
                        .filter(found -> found.reason() == Reason.NOT_ADVERTISED)
                        .isPresent()
                && Operand.allOf(target).stream()
                        .anyMatch(operand -> isPlugin(operand.kind())
                                && plugin(operand.kind(), listed).isPresent()
                                && cluster.podOf(operand)
                                        .map(PodView::operand)
                                        .map(OperandPod::readySince)
                                        .filter(time::isAfter)
                                        .isPresent());
    }

    /** What is wrong though the GPUs are on offer. */
    public Optional<StatusReason> degradedReason() {
        return notReady(OperandKind.FEATURE_DISCOVERY).or(() -> notReady(OperandKind.METRICS_EXPORTER));
    }

    public static StatusReason notReady(Operand operand, NodeClusterState cluster, String where) {
        var state = cluster.podOf(operand)
                .map(pod -> "Its pod " + pod + " (" + operand.image() + ") is not ready"
                        + Optional.ofNullable(pod.operand())
                                .map(OperandPod::waiting)
                                .map(why -> ": " + why)
                                .orElse("")
                        + ". If that lasts, see: kubectl -n " + pod.namespace() + " describe pod " + pod.name())
                .orElse(
                        "It has no pod there yet. If that lasts, see the Events of its DaemonSet, and spec.tolerations.");
        return StatusReason.of(
                Reason.OPERAND_NOT_READY, "The " + operand.kind() + " is not running on " + where + ". " + state);
    }

    private Optional<StatusReason> unvalidated() {
        var validation = validation()
                .filter(shown -> !shown.hasPassed() && !gpus(Workload.CONTAINER).isEmpty());
        if (validation.isEmpty()) {
            return Optional.empty();
        }
        return disabled(OperandKind.VALIDATOR)
                .or(
                        () -> validation
                                .get()
                                .failure()
                                .map(
                                        words -> StatusReason.of(
                                                Reason.VALIDATION_FAILED,
                                                "A container on " + where + " " + words
                                                        + ". Check the driver and the container runtime there. The check is repeated; to run it at once, delete the validator's pod.")))
                .or(() -> operand(OperandKind.VALIDATOR).map(validator -> notReady(validator, cluster, where)));
    }

    /** The plugin offers a GPU in MIG mode only as its instances. */
    private Optional<StatusReason> emptyMigGpus() {
        var empty = gpus(Workload.CONTAINER).stream()
                .filter(gpu -> devicesOn(gpu) == 0)
                .toList();
        return empty.isEmpty() || wanted(OperandKind.DEVICE_PLUGIN).isEmpty()
                ? Optional.empty()
                : Optional.of(
                        StatusReason.of(
                                Reason.NOT_ADVERTISED,
                                "GPU "
                                        + Messages.some(empty.stream()
                                                .map(PciFunction::address)
                                                .toList()) + " on " + where
                                        + " is in MIG mode and has no instance, so no pod can use it. Name its instances in spec.mig, or set spec.mig: {} to turn MIG off."));
    }

    private long containerDevices() {
        return gpus(Workload.CONTAINER).stream().mapToLong(this::devicesOn).sum();
    }

    /** Counts the instances that exist, also where the policy leaves MIG alone. */
    private int devicesOn(PciFunction gpu) {
        return host.migOf(gpu) instanceof Mig.Capable mig && mig.enabled()
                ? mig.instances().stream()
                        .mapToInt(instance -> instance.computeInstances().size())
                        .sum()
                : 1;
    }

    /** The sandbox device plugin knows nothing of vendor-specific VFIO. KubeVirt advertises those vGPUs itself. */
    private long sandboxDevices() {
        return gpus(Workload.PASSTHROUGH).size()
                + target.passedSwitches().stream()
                        .filter(b -> b.deviceId().vendor() == DeviceId.NVIDIA)
                        .toList()
                        .size()
                + gpus(Workload.VGPU).stream()
                        .map(host::vgpusOf)
                        .filter(vgpus -> vgpus.kind() == GpuInfo.Kind.MDEV)
                        .mapToLong(vgpus -> vgpus.instances().size())
                        .sum();
    }

    /** The sandbox device plugin names an NVSwitch after pci.ids, or else by its device id. */
    private boolean holdsSwitches(String resource) {
        return target.passedSwitches().stream()
                .anyMatch(binding -> binding.deviceId().vendor() == DeviceId.NVIDIA
                        && (resource.contains("NVSWITCH")
                                || resource.equals(ResourceNames.fallbackFor(binding.deviceId()))));
    }

    private boolean isPartitioned() {
        return PartitionPlanner.of(DesiredHostState.present(target.cards(), host), host, DeviceUsage.NOTHING).stream()
                .allMatch(PartitionPlanner::isDone);
    }

    private Optional<StatusReason> plugin(OperandKind kind, Map<String, Long> advertised) {
        if (wanted(kind).isEmpty()) {
            return Optional.empty();
        }
        long expected = kind == OperandKind.DEVICE_PLUGIN ? containerDevices() : sandboxDevices();
        long offered = advertised.entrySet().stream()
                .filter(resource -> kind == OperandKind.DEVICE_PLUGIN
                        ? Nvidia.isContainerResource(resource.getKey())
                        : SandboxResources.holdsGpus(resource.getKey(), host) || holdsSwitches(resource.getKey()))
                .mapToLong(Map.Entry::getValue)
                .sum();
        return notReady(kind)
                .or(() -> offered >= expected
                        ? Optional.empty()
                        : Optional.of(StatusReason.of(
                                Reason.NOT_ADVERTISED,
                                "The kubelet of " + where + " advertises " + offered + " of the "
                                        + Messages.count(expected, "GPU") + " that the " + kind
                                        + " should offer. gpunode restarts a plugin that has missed a GPU, but not"
                                        + " one that calls a GPU unhealthy. If this lasts, read the plugin's log.")));
    }

    private Optional<StatusReason> missing(OperandKind kind) {
        return disabled(kind).or(() -> notReady(kind));
    }

    private Optional<StatusReason> disabled(OperandKind kind) {
        return operand(kind)
                .filter(operand -> !cluster.allows(kind))
                .map(operand -> StatusReason.of(
                        Reason.OPERAND_DISABLED,
                        "The label " + kind.deployLabel() + "="
                                + cluster.labels().get(kind.deployLabel()) + " keeps the " + kind + " off " + where
                                + ". Set it to true to have it back."));
    }

    private Optional<StatusReason> notReady(OperandKind kind) {
        return wanted(kind)
                .filter(operand -> !cluster.isReady(operand) || (kind.loadsDriver() && !host.hasDriverUp()))
                .map(operand -> notReady(operand, cluster, where));
    }

    private Optional<Operand> wanted(OperandKind kind) {
        return operand(kind).filter(operand -> cluster.allows(kind));
    }

    private Optional<Operand> operand(OperandKind kind) {
        return Operand.find(Operand.allOf(target), kind);
    }

    /** The device nodes that need a link in /dev/char before a container is given them. */
    public List<DeviceFiles.Node> unlinkedNodes() {
        return operand(OperandKind.VALIDATOR).isEmpty()
                ? List.of()
                : host.deviceFiles().unlinked();
    }

    private boolean hasDeviceFiles() {
        return operand(OperandKind.VALIDATOR).isEmpty() || host.deviceFiles().isComplete();
    }

    private boolean isDriverUp() {
        return Operand.driverIn(Operand.allOf(target))
                .map(driver -> cluster.isReady(driver) && host.hasDriverUp())
                .orElse(true);
    }

    private boolean isBound(Workload workload) {
        return target.cards().stream()
                .anyMatch(card -> card.workload() == workload
                        && card.functions().stream()
                                .allMatch(b -> host.find(b)
                                        .filter(f -> f.isOn(b.driver()))
                                        .isPresent()));
    }

    private List<PciFunction> gpus(Workload workload) {
        return host.gpusFor(workload, target.cards());
    }

    /** What the operands would read from driver-ready. */
    public String unattendedSettings() {
        return target.stack() == null ? "IS_HOST_DRIVER=true" : driverVariables(target.stack());
    }

    private static String driverVariables(ResolvedStack stack) {
        boolean onHost = stack.driver() == Source.HOST;
        return String.join(
                "\n",
                "IS_HOST_DRIVER=" + onHost,
                "NVIDIA_DRIVER_ROOT=" + stack.driverRoot(),
                "DRIVER_ROOT_CTR_PATH="
                        + (onHost ? ("/host" + stack.driverRoot()).replaceAll("/$", "") : "/driver-root"),
                "NVIDIA_DEV_ROOT=" + (onHost ? "/" : stack.driverRoot()),
                "DEV_ROOT_CTR_PATH=" + (onHost ? "/host" : "/driver-root"));
    }
}
