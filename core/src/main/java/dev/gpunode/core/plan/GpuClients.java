package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.step.GpuDisruption.Impact;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;

/** The processes that have opened or mapped a device which a transition needs to be idle. */
public record GpuClients(TransitionPlan plan, List<HostProcess> processes) {
    /** Leaves out the host services and the processes of the driver container, because the transition stops those itself. */
    static GpuClients of(TransitionPlan plan) {
        var disruption = plan.scope().disruption();
        var unbound = plan.scope().functions(Impact.UNBOUND);
        var reconfigured = plan.scope().functions(Impact.RECONFIGURED);
        var cluster = plan.cluster();
        var stopped = plan.goal().mayStop().stream().map(HostGpuClient::name).toList();
        // NVIDIA's services monitor a GPU without using its MIG instances. They are stopped for a change of the MIG
        // mode.
        return new GpuClients(plan, plan.usage().processes())
                .keeping(p -> unbound.stream().anyMatch(p::holds)
                        || disruption.vgpus().stream().anyMatch(vgpu -> vgpu.isHeldBy(p))
                        || (reconfigured.stream().anyMatch(p::holds) && !p.isDriverDaemon() && !p.isNvidiaService())
                        || (disruption.removesDriver() && p.devices().stream().anyMatch(Nvidia::isDriverNode)))
                .keeping(p -> p.unit() == null || !stopped.contains(p.unit()))
                .keeping(p -> !plan.goal().ownsDriver()
                        || !(cluster.isDriverDaemon(p) || cluster.isInPod(p, PodView::loadsDriver)));
    }

    /** The processes that remain after the operands are paused. */
    public GpuClients withoutOperands() {
        return outsideOf(PodView::pausable);
    }

    /** The processes that remain after a drain. */
    public GpuClients withoutWorkloads() {
        return outsideOf(plan.scope().workloads()::includes);
    }

    /** The processes that remain after the steps have retired the operands that are not paused. */
    public GpuClients withoutRetired() {
        return outsideOf(pod -> pod.runs(OperandKind.TOOLKIT) || pod.runs(OperandKind.MPS_CONTROL_DAEMON));
    }

    public GpuClients inForeignDraDriver() {
        return keeping(p -> plan.cluster()
                .isInPod(p, pod -> pod.operand() == null && pod.gates().contains(DeployLabels.DRA_PLUGIN)));
    }

    /** Names the processes and what they hold, if there are any. */
    public Optional<StatusReason> finding(String where) {
        if (processes.isEmpty()) {
            return Optional.empty();
        }
        var names = processes.stream().map(this::describe).toList();
        return Optional.of(
                StatusReason.of(Reason.DEVICE_IN_USE, """
                On %s, %s is held open or mapped by %s. Stop it, and the change continues automatically; nothing is \
                forced.""".formatted(where, describeHeld(), Messages.some(names))));
    }

    private String describe(HostProcess process) {
        var unknownPod = process.podUid() == null ? "" : " in the pod with uid " + process.podUid();
        return plan.cluster().podOf(process).map(pod -> "pod " + pod).orElse(process + unknownPod);
    }

    private String describeHeld() {
        var functions = plan.scope().functions(Impact.RECONFIGURED).stream()
                .filter(f -> processes.stream().anyMatch(p -> p.holds(f)))
                .toList();
        if (!functions.isEmpty()) {
            var gpus = functions.stream().filter(PciFunction::isGpu).toList();
            return PciFunction.names(gpus.isEmpty() ? functions : gpus);
        }
        var lost = plan.scope().disruption().vgpus();
        var held = lost.stream().filter(vgpu -> processes.stream().anyMatch(vgpu::isHeldBy));
        var vgpus = held.map(Vgpus.Instance::name).toList();
        return vgpus.isEmpty() ? "the NVIDIA driver" : "vGPU " + Messages.some(vgpus);
    }

    private GpuClients outsideOf(Predicate<PodView> pods) {
        return keeping(process -> !plan.cluster().isInPod(process, pods));
    }

    private GpuClients keeping(Predicate<HostProcess> test) {
        return new GpuClients(plan, processes.stream().filter(test).toList());
    }
}
