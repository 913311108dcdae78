package dev.gpunode.core.plan;
import java.util.Collection;

import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.api.node.Binding;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/** Merges the GPUs' own ways to their divisions into the steps before and after the driver changes. */
record DivisionSteps(Goal goal, Host host, DriverFate driver, List<Dividing> divisions) {
    /**
     * Every GPU's mode is set before any is reset, so that one reboot serves all where no reset works. Nothing is built
     * before the last reset, which may take other GPUs along.
     */
    private static final Comparator<Step.Divide> RESETS_LATE =
            Comparator.comparing(step -> Integer.signum(step.work().compareTo(Step.Divide.Work.RESET)));

    /** A GPU that leaves NVIDIA's driver is made whole while that can still do it. On some cards MIG would outlast it. */
    List<Step> dismantling() {
        return inOrder(divisions.stream().filter(card -> !staysOnNvidia(card)).map(Dividing::steps).flatMap(Collection::stream).toList());
    }

    /** A driver that is about to go takes its parts with it, so they are left to the next. */
    List<Step> building() {
        boolean expected =
                goal.purpose() == Goal.Purpose.CHANGE && (goal.driver().isEmpty() || driver.isWanted());
        return inOrder(divisions.stream().filter(this::staysOnNvidia).<List<Step.Divide>>map(card -> host.toolsFor(card.gpu()).isPresent() && !driver.isCleared()
                        ? card.steps()
                        : expected ? card.foreseen() : List.of()).flatMap(Collection::stream).toList());
    }

    private List<Step> inOrder(List<Step.Divide> steps) {
        var kept = new ArrayList<>(steps.stream().filter(this::isWorthWaitingFor).toList());
        kept.sort(RESETS_LATE);
        return List.copyOf(kept);
    }

    /** A driver whose nvidia-smi is broken may be the very reason for a rollback. */
    private boolean isWorthWaitingFor(Step.Divide step) {
        return step.write() != null
                || step.work() != Step.Divide.Work.SET_MODE
                || goal.purpose() != Goal.Purpose.ROLL_BACK;
    }

    boolean staysOnNvidia(Dividing card) {
        return goal.bindings().stream().anyMatch(b -> b.address().equals(card.gpu().address()) && Nvidia.DRIVER.equals(b.driver()));
    }

    /** A vGPU manager that died leaves its virtual functions, and only the stub driver can turn them off without it. */
    List<Step> strandedFunctions() {
        var whole = divisions.stream().filter(card -> card.wanted().vgpu() != null && !card.wanted().virtualFunctions()).toList();
        var stranded = whole.stream().map(Dividing::gpu).filter(gpu -> gpu.virtualFunctions() > 0 && (gpu.driver() == null || gpu.isOn(Nvidia.PF_STUB))).toList();
        return stranded.stream().<Step>map(gpu -> gpu.driver() == null
                        ? new Step.Bind(onStub(gpu))
                        : new Step.Divide(
                                Step.Divide.Work.DISABLE_FUNCTIONS,
                                gpu.address(),
                                "",
                                new HostWrite.RemoveFunctions(gpu.address()))).toList();
    }

    private static Binding onStub(PciFunction gpu) {
        return new Binding(gpu.address(), gpu.id(), Nvidia.PF_STUB, Nvidia.PF_STUB.replace('-', '_'), Nvidia.PF_STUB);
    }
}
