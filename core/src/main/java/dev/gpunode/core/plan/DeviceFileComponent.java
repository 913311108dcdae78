package dev.gpunode.core.plan;

import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.step.GpuDisruption;
import dev.gpunode.core.plan.step.HostWrite;
import dev.gpunode.core.plan.step.Step;
import java.util.ArrayList;
import java.util.List;

/** Creates the device files of a host driver. In a driver container, nvidia-smi and the toolkit create them. */
final class DeviceFileComponent implements Component {
    /** These steps come before anything that starts a container with GPUs. */
    @Override
    public List<Step> steps(Stage stage, TransitionPlan plan) {
        var goal = plan.goal();
        if (stage != Stage.START_CONSUMERS
                || goal.operand(OperandKind.VALIDATOR).isEmpty()
                || goal.driver().isPresent()) {
            return List.of();
        }
        var files = plan.host().deviceFiles();
        var steps = new ArrayList<Step>();
        if (files.lacksUvm()) {
            steps.add(Step.start(new HostGpuClient(HostGpuClient.Kind.MODULE, Nvidia.UVM_MODULE)));
        }
        for (var node : files.missing()) {
            var command = List.of("mknod", "-m", "666", node.path(), "c", "" + node.major(), "" + node.minor());
            var write = new HostWrite.RunOnHost("create the device node " + node.path(), command);
            steps.add(new Step.Direct("CreateDeviceNode", node.path(), write, GpuDisruption.NONE));
        }
        return steps;
    }
}
