package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.state.Intent;
import dev.gpunode.core.plan.step.GpuDisruption;
import dev.gpunode.core.plan.step.GpuDisruption.Impact;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * Finds the GPUs, pods and processes that a transition disrupts. A pod counts if the kubelet has allocated it a GPU, whether
 * or not it has the GPU open.
 *
 * @param disruption the union of what the steps of the plan disrupt
 */
public record DisruptionScope(TransitionPlan plan, GpuDisruption disruption) {

    /** The GPUs that are drained, or that lose a vGPU or a replica. */
    public List<PciFunction> gpus() {
        var host = plan.host();
        return host.select(f -> f.isGpu()
                && (disruption.reaches(f, Impact.DRAINED)
                        || !Collections.disjoint(
                                disruption.vgpus(), host.vgpusOf(f).instances())
                        || disruption.withdrawn().stream()
                                .anyMatch(device -> workloads().matchesUuid(f, device))));
    }

    /** What the agent asks the operator to drain. */
    public DisruptionRequest request(String revision) {
        var gpus = gpus();
        var drained =
                functions(Impact.DRAINED).stream().filter(PciFunction::isGpu).toList();
        var holders = clients().processes().stream().map(HostProcess::podUid).toList();
        var workloads = workloads();
        var spared = new ArrayList<String>();
        var otherUsers = new ArrayList<String>();
        for (var pod : gpus.isEmpty() ? List.<PodView>of() : plan.cluster().pods()) {
            boolean losesGpu = workloads.hasAnyOf(pod, drained)
                    || workloads.hasAnyVgpuOf(pod, disruption.vgpus())
                    || !Collections.disjoint(workloads.devicesOf(pod), disruption.withdrawn())
                    || (holders.contains(pod.kubeletUid()) && workloads.includes(pod));
            if (pod.use() == PodView.Use.NONE && losesGpu) {
                otherUsers.add(pod.uid());
            } else if (pod.use() != PodView.Use.NONE && !losesGpu && workloads.isKnown(pod)) {
                spared.add(pod.uid());
            }
        }
        return new DisruptionRequest(
                revision,
                PciFunction.addresses(gpus),
                spared,
                otherUsers,
                null,
                plan.cluster().dra() instanceof DraPool.Published ? true : null);
    }

    /**
     * The pods that would lose a GPU or its driver if the steps ran now. No step runs while there is one.
     *
     * @implNote Rule: pods-at-risk
     */
    public List<PodView> podsAtRisk() {
        var lost = plan.host().select(f -> f.isOn(Nvidia.DRIVER) && disruption.reaches(f, Impact.INTERRUPTED));
        // After a reboot, the MIG instances that pods were given are unknown until they have been created again.
        boolean risksUnknownPods = lost.stream().anyMatch(gpu -> disruption.reaches(gpu, Impact.INSTANCES_DESTROYED));
        boolean removesDraDriver = removesDraDriver();
        boolean risksUnknownClaims = !lost.isEmpty() && risksUnknownClaims(risksUnknownPods);
        var workloads = workloads();
        Predicate<PodView> mayLoseUnknownGpu = pod -> workloads.hasUnknownClaim(pod)
                ? risksUnknownClaims
                : pod.use() == PodView.Use.GPU_POD && risksUnknownPods && !workloads.isKnown(pod);
        return plan.cluster().pods().stream()
                .filter(pod -> !pod.pausable() && !waitsForThisReapply(pod))
                .filter(pod -> (removesDraDriver && needsDraDriverToTerminate(pod))
                        || workloads.hasAnyVgpuOf(pod, disruption.vgpus())
                        || (pod.use() != PodView.Use.VIRTUAL_MACHINE && workloads.hasAnyOf(pod, lost))
                        || mayLoseUnknownGpu.test(pod))
                .toList();
    }

    /** The kubelet starts a pod only after the DRA driver has prepared its claims. So the pod has nothing to lose until that driver is back. */
    private boolean waitsForThisReapply(PodView pod) {
        return pod.requests().claimsUnused()
                && plan.intent() == Intent.REAPPLY
                && plan.goal().operand(OperandKind.DRA_DRIVER).isPresent()
                && plan.cluster().podsOf(OperandKind.DRA_DRIVER).isEmpty();
    }

    public boolean removesDraDriver() {
        return plan.cluster().revisionOf(OperandKind.DRA_DRIVER) != null
                && plan.goal().operand(OperandKind.DRA_DRIVER).isEmpty();
    }

    private static boolean needsDraDriverToTerminate(PodView pod) {
        return !pod.requests().claimedDevices().isEmpty();
    }

    /**
     * Whether the steps must wait for a pod whose claim cannot be matched with a GPU. No pod gets a GPU while the DRA
     * driver is paused, so the checks before the pause still hold. A reapply that only creates MIG instances, as after
     * a reboot, must not wait for the pods that need those instances.
     */
    private boolean risksUnknownClaims(boolean destroysInstances) {
        if (disruption.removesDriver()
                || plan.goal().operand(OperandKind.DRA_DRIVER).isEmpty()) {
            return true;
        }
        boolean paused = LabelPause.PAUSED.equals(plan.cluster().labels().get(DeployLabels.DRA_PLUGIN));
        return !paused && (plan.intent() != Intent.REAPPLY || destroysInstances);
    }

    /** The processes that are in the way of the steps. */
    public GpuClients clients() {
        return GpuClients.of(plan);
    }

    /** Says why the steps cannot run now: one of these clients, a pod or a kernel module would lose a GPU or its driver. */
    public Optional<StatusReason> blocker(String where, GpuClients clients) {
        return clients.finding(where).or(() -> podsInTheWay(where)).or(() -> unknownModules(where));
    }

    /** Says why the steps could not run even after the node is drained and its operands are paused. */
    Optional<StatusReason> blockerAfterDrain(String where) {
        var remaining = clients().withoutOperands().withoutWorkloads().finding(where);
        return remaining
                .or(() -> hiddenProcesses(where))
                .or(() -> plan.cluster().hasGpuPods() ? Optional.empty() : unknownModules(where));
    }

    /** The functions with at least this impact. */
    List<PciFunction> functions(Impact minimum) {
        return plan.host().select(f -> disruption.reaches(f, minimum));
    }

    GpuWorkloads workloads() {
        return new GpuWorkloads(
                plan.host(), plan.usage().allocations(), plan.cluster().dra());
    }

    private Optional<StatusReason> podsInTheWay(String where) {
        var pods = podsAtRisk();
        if (pods.isEmpty()) {
            return Optional.empty();
        }
        return Optional.of(StatusReason.of(Reason.DEVICE_IN_USE, """
                Pod %s has been given a GPU on %s. Delete it, and the change continues automatically.\
                """.formatted(Messages.some(pods), where)));
    }

    private Optional<StatusReason> unknownModules(String where) {
        var modules = plan.host().modules();
        var names = plan.driver().modulesToUnload().stream()
                .filter(name -> !Nvidia.MODULES.contains(name)
                        && Objects.requireNonNull(modules.get(name)).isOpen())
                .toList();
        if (names.isEmpty()) {
            return Optional.empty();
        }
        return Optional.of(StatusReason.of(Reason.DEVICE_IN_USE, """
                Kernel module %s on %s, which gpunode does not know, depends on the NVIDIA driver and is in use. Stop \
                whatever uses it, and the change continues automatically; nothing is forced.\
                """.formatted(Messages.some(names), where)));
    }

    private Optional<StatusReason> hiddenProcesses(String where) {
        boolean needsIdleDevice = disruption.removesDriver()
                || !disruption.vgpus().isEmpty()
                || functions(Impact.RECONFIGURED).stream().anyMatch(f -> f.driver() != null);
        if (plan.usage().hiddenProcesses() == 0 || !needsIdleDevice) {
            return Optional.empty();
        }
        return Optional.of(StatusReason.of(Reason.HOST_UNREADABLE, """
                Some processes on %s cannot be inspected, so it is unknown whether they hold a GPU. Run the agent as \
                root.""".formatted(where)));
    }
}
