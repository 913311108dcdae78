package dev.gpunode.core.plan;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.plan.state.Intent;
import dev.gpunode.core.plan.step.BindStep;
import dev.gpunode.core.plan.step.GpuDisruption;
import dev.gpunode.core.plan.step.Step;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;

/** Binds each PCI function to the driver that its workload needs. */
final class PciBindingComponent implements Component {
    private static final HostGpuClient NOUVEAU = new HostGpuClient(HostGpuClient.Kind.MODULE, "nouveau");

    @Override
    public List<StatusReason> preflight(Preflight preflight) {
        return new PciBindingChecks(preflight).blockers();
    }

    @Override
    public List<Step> steps(Stage stage, TransitionPlan plan) {
        if (stage != Stage.REBIND) {
            return List.of();
        }
        var steps = new ArrayList<Step>();
        for (var binding : plan.bindings()) {
            if (!isInPlace(binding, plan)) {
                steps.add(new BindStep(binding, plan.host(), plan.usage()));
            }
        }
        if (unloadsNouveau(plan)) {
            steps.add(Step.stop(NOUVEAU, GpuDisruption.NONE));
        }
        return steps;
    }

    @Override
    public Optional<StatusReason> unavailableReason(NodeReadiness node, Map<String, Long> advertised) {
        var unbound = Stream.concat(node.gpus(Workload.CONTAINER).stream(), node.gpus(Workload.VGPU).stream())
                .filter(gpu -> !gpu.isOn(Nvidia.DRIVER))
                .toList();
        if (unbound.isEmpty()) {
            return Optional.empty();
        }
        var message = "No NVIDIA driver has taken GPU %s on %s yet. Check the driver's pod."
                .formatted(PciFunction.names(unbound), node.where());
        return Optional.of(StatusReason.of(Reason.OPERAND_NOT_READY, message));
    }

    /** A function on the right driver is normally left alone. A rollback also restores its override and unbind lock. */
    private static boolean isInPlace(DriverBinding binding, TransitionPlan plan) {
        if (!plan.host().isBound(binding)) {
            return false;
        }
        var usage = plan.usage();
        boolean overrideMatches =
                Objects.equals(binding.override(), usage.overrides().get(binding.address()));
        boolean locked = usage.unbindLocks().getOrDefault(binding.address(), false);
        if (plan.intent() == Intent.REVERT) {
            return overrideMatches && !locked;
        }
        // A failed rollback may have left the lock, which hides the GPU from containers. A vGPU manager takes the lock
        // itself.
        boolean hasStaleLock = locked && Nvidia.DRIVER.equals(binding.driver()) && !binding.managesVgpus();
        return (overrideMatches || binding.driver() != null) && !hasStaleLock;
    }

    /** nouveau is unloaded before a driver container starts, unless some function stays on it. */
    private static boolean unloadsNouveau(TransitionPlan plan) {
        var name = NOUVEAU.name();
        return plan.host().modules().containsKey(name)
                && plan.driver().isWanted()
                && plan.driver().needsCleanUp()
                && plan.host().functions().stream().filter(f -> f.isOn(name)).allMatch(plan.moving()::contains);
    }
}
