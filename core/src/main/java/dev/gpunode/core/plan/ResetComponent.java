package dev.gpunode.core.plan;

import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.plan.step.GpuDisruption;
import dev.gpunode.core.plan.step.GpuDisruption.Impact;
import dev.gpunode.core.plan.step.HostWrite;
import dev.gpunode.core.plan.step.Step;
import java.util.List;

/** Resets the GPUs of a repair. The other components release them first, and rebuild their partitions afterwards. */
final class ResetComponent implements Component {

    @Override
    public List<Step> steps(Stage stage, TransitionPlan plan) {
        if (stage != Stage.RESET || plan.resetting().isEmpty()) {
            return List.of();
        }
        var host = plan.host();
        var gpus = plan.resetting();
        var disruption = GpuDisruption.NONE;
        for (var gpu : gpus) {
            var impact = host.migOf(gpu).inMigMode() ? Impact.INSTANCES_DESTROYED : Impact.RECONFIGURED;
            disruption = disruption
                    .and(GpuDisruption.of(impact, gpu.address()))
                    .and(GpuDisruption.ofVgpus(host.vgpusOf(gpu).instances()));
        }
        // If the driver container is restarting, the steps before this one wait for it.
        var root = host.toolsFor(gpus.get(0)).orElse(ResolvedStack.MANAGED_DRIVER_ROOT);
        var write = new HostWrite.ResetGpus(plan.goal().reset().id(), root, PciFunction.addresses(gpus));
        return List.of(new Step.Direct("ResetGpu", PciFunction.names(gpus), write, disruption));
    }
}
