package dev.gpunode.core.plan;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.operand.Readiness;
import dev.gpunode.core.plan.partition.PartitionPlanner;
import dev.gpunode.core.plan.state.NodeClusterState;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * Says whether the GPUs can be used on a host that matches its target, and which marker files let the operands start.
 *
 * @param operands the operands of the target
 */
public record NodeReadiness(
        String where, ResolvedTarget target, List<Operand> operands, Host host, NodeClusterState cluster) {
    public static final List<String> MARKERS = List.of(
            "driver-ready",
            "runtime-ready",
            "toolkit-ready",
            "workload-type",
            "vfio-pci-ready",
            "vgpu-devices-ready",
            "dra-ready",
            NodeReadiness.MPS_READY);

    /** The MPS control daemon runs, so the device plugin may start. */
    static final String MPS_READY = "mps-ready";

    public NodeReadiness(String where, ResolvedTarget target, Host host, NodeClusterState cluster) {
        this(where, target, Operand.allOf(target), host, cluster);
    }

    /** Returns the first reason that a component gives why the GPUs cannot be used. */
    public Optional<StatusReason> unavailableReason(Map<String, Long> advertised) {
        return Components.ALL.stream()
                .flatMap(component -> component.unavailableReason(this, advertised).stream())
                .findFirst();
    }

    /** Says what is wrong although the GPUs can be used. */
    public Optional<StatusReason> degradedReason() {
        var addOns = operands.stream().map(Operand::kind).filter(it -> it.isAddOn() && !isPlugin(it));
        return addOns.flatMap(kind -> notReady(kind).stream()).findFirst();
    }

    /**
     * Returns the markers that are true now, with their content. One bad card does not hold back the others. But a plugin
     * must never see a GPU that belongs to the other plugin.
     */
    public Map<String, String> markers() {
        var markers = new TreeMap<String, String>();
        if (isAnyBound(Workload.PASSTHROUGH) && noneOnVfio(Workload.CONTAINER)) {
            markers.putAll(Map.of("workload-type", "vm-passthrough", "vfio-pci-ready", ""));
        }
        boolean driverIsUp =
                Operand.driverIn(operands).map(it -> cluster.isUp(it, host)).orElse(true);
        if (!driverIsUp
                || gpus(Workload.PASSTHROUGH).stream().anyMatch(gpu -> gpu.isOn(Nvidia.DRIVER))
                || !isPartitioned()) {
            return markers;
        }
        if (isAnyBound(Workload.VGPU) && noneOnVfio(Workload.VGPU)) {
            markers.putAll(Map.of("workload-type", "vm-vgpu", "vgpu-devices-ready", ""));
        }
        var stack = target.stack();
        boolean hasDeviceFiles =
                operand(OperandKind.VALIDATOR).isEmpty() || host.deviceFiles().isComplete();
        if (stack == null || !isAnyBound(Workload.CONTAINER) || !hasDeviceFiles) {
            return markers;
        }
        markers.put("driver-ready", driverVariables(stack));
        if (operand(OperandKind.TOOLKIT).map(it -> cluster.isUp(it, host)).orElse(stack.toolkit() == Source.HOST)) {
            // The validator waits for runtime-ready. The plugins wait for toolkit-ready, so they start after it has
            // seen GPUs.
            var validation = validation();
            validation.ifPresent(any -> markers.put("runtime-ready", ""));
            if (validation.map(Validation.Saw.class::isInstance).orElse(true)) {
                markers.put("toolkit-ready", "");
            }
        }
        // Another operator's toolkit has no marker of ours, and the daemon's pod waits for that toolkit by itself.
        boolean hasToolkit = markers.containsKey("toolkit-ready") || stack.toolkit() == Source.EXTERNAL;
        if (hasToolkit && target.usesDra() && !hasDevicePluginPod()) {
            markers.put("dra-ready", "");
        }
        if (hasToolkit
                && operand(OperandKind.MPS_CONTROL_DAEMON)
                        .filter(it -> cluster.isUp(it, host))
                        .isPresent()) {
            markers.put(MPS_READY, "");
        }
        return markers;
    }

    /** The markers that gpunode writes and removes. If another operator runs the toolkit, its validator writes two of them. */
    public List<String> ownMarkers() {
        if (operands.isEmpty()) {
            return List.of();
        }
        var stack = target.stack();
        var foreign = stack != null && stack.toolkit() == Source.EXTERNAL
                ? List.of("driver-ready", "toolkit-ready")
                : List.of();
        return MARKERS.stream().filter(name -> !foreign.contains(name)).toList();
    }

    /** The content of driver-ready, for operands that have to start without an agent. */
    public String unattendedSettings() {
        return target.stack() == null ? "IS_HOST_DRIVER=true" : driverVariables(target.stack());
    }

    /** The device nodes that need a link in /dev/char before a container gets them. */
    public List<DeviceFiles.Node> unlinkedNodes() {
        boolean forContainers = operand(OperandKind.VALIDATOR).isPresent();
        return forContainers ? host.deviceFiles().unlinked() : List.of();
    }

    /** Returns empty if the target has no validator. */
    public Optional<Validation> validation() {
        return operand(OperandKind.VALIDATOR).map(it -> Validation.of(it, gpus(Workload.CONTAINER), host, cluster));
    }

    /**
     * The operands that must become ready after the pause. There are none if that depends on something that gpunode does not
     * control: an operand that an admin has disabled, or another operator's pods, which the transition's taint may keep away.
     */
    public List<Operand> operandsToAwait() {
        var stack = target.stack();
        var lasting = Operand.lastingIn(target);
        var paused = LabelPause.foreign(cluster.labels());
        boolean external = stack != null && (stack.driver() == Source.EXTERNAL || stack.toolkit() == Source.EXTERNAL);
        boolean heldBack = lasting.stream()
                .map(Operand::kind)
                .anyMatch(kind -> paused.containsKey(kind.deployLabel()) || !(kind.isAddOn() || cluster.allows(kind)));
        var awaited = lasting.stream().filter(it -> cluster.allows(it.kind()) && hasWorkFor(it.kind()));
        return external || heldBack ? List.of() : awaited.toList();
    }

    /** Says that an operand is not running, or that a plugin does not advertise all its devices. */
    public Optional<StatusReason> shortfallOf(OperandKind kind, Map<String, Long> advertised) {
        if (kind == OperandKind.DRA_DRIVER) {
            return DraComponent.shortfall(this);
        }
        return isPlugin(kind) ? DevicePluginComponent.shortfall(kind, this, advertised) : notReady(kind);
    }

    public static boolean isPlugin(OperandKind kind) {
        return kind.readiness() == Readiness.DEVICES_ADVERTISED;
    }

    /** Whether the only problem is a plugin that has been ready since that time and lists too few devices. */
    public boolean isShortSince(Instant time, Map<String, Long> listed) {
        var plugins = operands.stream().filter(it -> isPlugin(it.kind()));
        var lacking = plugins.filter(it -> shortfallOf(it.kind(), listed).isPresent());
        return unavailableReason(listed).map(StatusReason::reason).orElse(null) == Reason.NOT_ADVERTISED
                && lacking.flatMap(it -> cluster.stateOf(it).map(OperandPod::readySince).stream())
                        .anyMatch(time::isAfter);
    }

    public static StatusReason notReady(Operand operand, NodeClusterState cluster, String where) {
        var problem = "The " + operand.kind() + " is not running on " + where + ". ";
        var pod = cluster.podOf(operand).orElse(null);
        if (pod == null) {
            var state =
                    "It has no pod there yet. If that continues, check the Events of its DaemonSet, and spec.tolerations.";
            return StatusReason.of(Reason.OPERAND_NOT_READY, problem + state, Remedy.edit("spec.tolerations"));
        }
        var waiting = cluster.stateOf(operand).map(OperandPod::waiting).map(why -> ": " + why);
        var state = "Its pod %s (%s) is not ready%s. If that continues, see: kubectl -n %s describe pod %s"
                .formatted(pod, operand.image(), waiting.orElse(""), pod.namespace(), pod.name());
        return StatusReason.of(
                Reason.OPERAND_NOT_READY, problem + state, Remedy.inspectPod(pod.namespace(), pod.name()));
    }

    Optional<StatusReason> notReady(OperandKind kind) {
        return enabled(kind).filter(it -> !cluster.isUp(it, host)).map(it -> notReady(it, cluster, where));
    }

    /** Says that an operand which the node cannot work without is disabled or not running. */
    Optional<StatusReason> missing(OperandKind kind) {
        if (operand(kind).isEmpty() || cluster.allows(kind)) {
            return notReady(kind);
        }
        var label = kind.deployLabel() + "=" + cluster.labels().get(kind.deployLabel());
        var message =
                "The label %s keeps the %s off %s. Set it to true to start it again.".formatted(label, kind, where);
        return Optional.of(StatusReason.of(Reason.OPERAND_DISABLED, message));
    }

    /** Says why no container has been seen to use the GPUs. */
    Optional<StatusReason> unvalidated() {
        var validation = validation().filter(result -> !result.hasPassed());
        if (validation.isEmpty() || gpus(Workload.CONTAINER).isEmpty()) {
            return Optional.empty();
        }
        if (!cluster.allows(OperandKind.VALIDATOR)) {
            return missing(OperandKind.VALIDATOR);
        }
        var failure = validation.get().failure();
        if (failure.isEmpty()) {
            return operand(OperandKind.VALIDATOR).map(validator -> notReady(validator, cluster, where));
        }
        return Optional.of(StatusReason.of(Reason.VALIDATION_FAILED, """
                A container on %s %s. Check the driver and the container runtime there. The check is repeated \
                automatically. To run it now, delete the validator's pod.""".formatted(where, failure.get())));
    }

    boolean isPartitioned() {
        return PartitionPlanner.of(target.cards(), host).stream().allMatch(PartitionPlanner::isDone);
    }

    List<PciFunction> gpus(Workload workload) {
        return host.gpusFor(workload, target.cards());
    }

    /** Returns the operand if the target has it and no admin has disabled it. */
    Optional<Operand> enabled(OperandKind kind) {
        return cluster.allows(kind) ? operand(kind) : Optional.empty();
    }

    private Optional<Operand> operand(OperandKind kind) {
        return Operand.find(operands, kind);
    }

    private boolean hasWorkFor(OperandKind kind) {
        return kind.workloads().stream()
                .anyMatch(it -> it == Workload.CONTAINER
                        ? DevicePluginComponent.containerDevices(this) > 0
                        : !gpus(it).isEmpty());
    }

    /** The pod of another operator counts too. */
    private boolean hasDevicePluginPod() {
        return cluster.pods().stream().anyMatch(pod -> pod.gates().contains(OperandKind.DEVICE_PLUGIN.deployLabel()));
    }

    private boolean isAnyBound(Workload workload) {
        return target.cards().stream()
                .anyMatch(card ->
                        card.workload() == workload && card.functions().stream().allMatch(host::isBound));
    }

    private boolean noneOnVfio(Workload workload) {
        return gpus(workload).stream().noneMatch(gpu -> Vfio.isDriver(gpu.driver()));
    }

    private static String driverVariables(ResolvedStack stack) {
        boolean onHost = stack.driver() == Source.HOST;
        var root = stack.driverRoot();
        var inContainer =
                onHost ? "/host" + (root.endsWith("/") ? root.substring(0, root.length() - 1) : root) : "/driver-root";
        return "IS_HOST_DRIVER=%s\nNVIDIA_DRIVER_ROOT=%s\nDRIVER_ROOT_CTR_PATH=%s\nNVIDIA_DEV_ROOT=%s\nDEV_ROOT_CTR_PATH=%s"
                .formatted(onHost, root, inContainer, onHost ? "/" : root, onHost ? "/host" : "/driver-root");
    }
}
