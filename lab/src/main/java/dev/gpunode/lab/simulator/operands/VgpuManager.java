package dev.gpunode.lab.simulator.operands;

import static dev.gpunode.lab.simulator.host.Privileged.DRIVER_ROOT;

import dev.gpunode.lab.simulator.host.HostProcess;
import dev.gpunode.lab.simulator.host.Privileged;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import io.fabric8.kubernetes.api.model.Pod;
import java.time.Duration;
import java.time.Instant;

/** The vGPU manager's container. Its probe passes before it enables the virtual functions, and it keeps no pid or state file. */
final class VgpuManager implements OperandProgram {
    private static final int ATTEMPTS = 11;

    private enum Stage {
        AT_GATE,
        BUILDING,
        BEFORE_FUNCTIONS,
        UP
    }

    private final SimulatedHost machine;
    private final Privileged host;
    private final OperandSpec spec;
    private final DriverStart start;
    private final int script;
    private Stage stage = Stage.AT_GATE;
    private Instant since = Instant.EPOCH;
    private int attempts;
    private int daemon;

    VgpuManager(SimulatedHost machine, OperandSpec spec) {
        this.machine = machine;
        this.spec = spec;
        host = machine.privileged();
        start = new DriverStart(host, spec);
        script = machine.startProcess(HostProcess.inPod(spec.uid(), "sh"));
    }

    @Override
    public boolean advance() {
        if (!host.isRunning(script)) {
            throw new Crash("Killed");
        }
        if (stage == Stage.AT_GATE && start.passGate(script)) {
            enter(Stage.BUILDING);
        } else if (stage == Stage.BUILDING && hasWaited(DriverStart.BUILD_TIME)) {
            install();
        } else if (stage == Stage.BEFORE_FUNCTIONS && hasWaited(host.functionDelay())) {
            attempts++;
            stage = host.manageFunctions(true, isGuarded()) || attempts == ATTEMPTS ? Stage.UP : stage;
        }
        return stage == Stage.BEFORE_FUNCTIONS || stage == Stage.UP;
    }

    /** It asks nobody whether a virtual machine runs. */
    @Override
    public void shutDown(Pod pod) {
        if (stage == Stage.AT_GATE) {
            return;
        }
        host.delete(DriverStart.UP);
        host.manageFunctions(false, isGuarded());
        machine.endProcess(daemon);
        boolean unloaded = host.removeDriver();
        if ("halfway".equals(pod.getMetadata().getAnnotations().get(OperandContainer.SHUTDOWN))) {
            host.unmount(DRIVER_ROOT + "/proc");
        } else if (unloaded) {
            host.unmount(DRIVER_ROOT);
        }
    }

    /** The container shares the host's process ids, so its daemon does not die with it. */
    @Override
    public void crash() {
        machine.endProcess(script);
    }

    @Override
    public void exit() {
        machine.endProcess(daemon);
        machine.endProcess(script);
    }

    private void install() {
        start.finishBuild();
        start.loadModules(host::insertVgpuManager);
        daemon = machine.startProcess(HostProcess.inPod(spec.uid(), "nvidia-vgpu-mgr", "/dev/nvidiactl"));
        host.mountDriverRoot();
        host.write(DriverStart.UP, DriverStart.UP_TEXT);
        enter(Stage.BEFORE_FUNCTIONS);
    }

    private boolean isGuarded() {
        return spec.main().getCommand().contains("sriov-guard");
    }

    private void enter(Stage next) {
        stage = next;
        since = Instant.now();
    }

    private boolean hasWaited(Duration time) {
        return Instant.now().isAfter(since.plus(time));
    }
}
