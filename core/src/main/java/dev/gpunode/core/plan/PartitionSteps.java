package dev.gpunode.core.plan;

import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;

/** Merges the GPUs' own ways to their divisions into the steps before and after the driver changes. */
record PartitionSteps(DesiredHostState goal, Host host, DriverLifecycle driver, List<PartitionPlanner> partitions) {
    /**
     * Every GPU's mode is set before any is reset, so that one reboot serves all where no reset works. Nothing is built
     * before the last reset, which may take other GPUs along.
     */
    private static final Comparator<Step.Partition> RESETS_LATE =
            Comparator.comparing(step -> Integer.signum(step.work().compareTo(Step.Partition.Work.RESET)));

    /** A GPU that leaves NVIDIA's driver is made whole while that can still do it. On some cards MIG would outlast it. */
    List<Step> dismantling() {
        return inOrder(partitions.stream()
                .filter(card -> !staysOnNvidia(card))
                .map(PartitionPlanner::steps)
                .flatMap(Collection::stream)
                .toList());
    }

    /** A driver that is about to go takes its parts with it, so they are left to the next. */
    List<Step> building() {
        boolean expected = goal.purpose() == DesiredHostState.Purpose.CHANGE
                && (goal.driver().isEmpty() || driver.isWanted());
        return inOrder(partitions.stream()
                .filter(this::staysOnNvidia)
                .<List<Step.Partition>>map(card -> host.toolsFor(card.gpu()).isPresent() && !driver.isCleared()
                        ? card.steps()
                        : expected ? card.foreseen() : List.of())
                .flatMap(Collection::stream)
                .toList());
    }

    private List<Step> inOrder(List<Step.Partition> steps) {
        var kept =
                new ArrayList<>(steps.stream().filter(this::isWorthWaitingFor).toList());
        kept.sort(RESETS_LATE);
        return List.copyOf(kept);
    }

    /** A driver whose nvidia-smi is broken may be the very reason for a rollback. */
    private boolean isWorthWaitingFor(Step.Partition step) {
        return step.write() != null
                || step.work() != Step.Partition.Work.SET_MODE
                || goal.purpose() != DesiredHostState.Purpose.ROLL_BACK;
    }

    boolean staysOnNvidia(PartitionPlanner card) {
        return goal.bindings().stream()
                .anyMatch(b -> b.address().equals(card.gpu().address()) && Nvidia.DRIVER.equals(b.driver()));
    }

    /** A vGPU manager that died leaves its virtual functions, and only the stub driver can turn them off without it. */
    List<Step> strandedFunctions() {
        var whole = partitions.stream()
                .filter(card -> card.wanted().vgpu() != null && !card.wanted().virtualFunctions())
                .toList();
        var stranded = whole.stream()
                .map(PartitionPlanner::gpu)
                .filter(gpu -> gpu.virtualFunctions() > 0 && (gpu.driver() == null || gpu.isOn(Nvidia.PF_STUB)))
                .toList();
        return stranded.stream()
                .<Step>map(gpu -> gpu.driver() == null
                        ? new Step.Bind(onStub(gpu))
                        : new Step.Partition(
                                Step.Partition.Work.DISABLE_FUNCTIONS,
                                gpu.address(),
                                "",
                                new HostWrite.RemoveFunctions(gpu.address())))
                .toList();
    }

    private static DriverBinding onStub(PciFunction gpu) {
        return new DriverBinding(
                gpu.address(), gpu.id(), Nvidia.PF_STUB, Nvidia.PF_STUB.replace('-', '_'), Nvidia.PF_STUB);
    }
}
