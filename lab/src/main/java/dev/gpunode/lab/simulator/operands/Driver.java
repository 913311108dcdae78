package dev.gpunode.lab.simulator.operands;

import static dev.gpunode.lab.simulator.host.Privileged.DRIVER_ROOT;

import dev.gpunode.lab.simulator.host.HostProcess;
import dev.gpunode.lab.simulator.host.Privileged;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import io.fabric8.kubernetes.api.model.Pod;
import java.time.Instant;

/** The driver container: the start gate, then NVIDIA's {@code nvidia-driver init}, then the startup probe. */
final class Driver implements OperandProgram {
    private static final String PID = "/run/nvidia/nvidia-driver.pid";
    private static final String STATE = "/run/nvidia/nvidia-driver.state";
    private static final String DAEMONS = OperandSpec.VALIDATIONS + ".driver-daemons-status";

    private enum Stage {
        AT_GATE,
        BUILDING,
        UP
    }

    private final SimulatedHost machine;
    private final Privileged host;
    private final OperandSpec spec;
    private final int script;
    private final DriverStart start;
    private Stage stage = Stage.AT_GATE;
    private Instant built = Instant.MAX;
    private int detachments;
    private int daemon;
    private int fabricManager;

    Driver(SimulatedHost machine, OperandSpec spec) {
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
            lock();
        } else if (stage == Stage.BUILDING && Instant.now().isAfter(built)) {
            install();
        }
        host.closeLostGpus(daemon);
        return stage == Stage.UP;
    }

    @Override
    public void shutDown(Pod pod) {
        if (stage == Stage.AT_GATE) {
            return;
        }
        host.delete(DriverStart.UP);
        host.delete(DAEMONS);
        machine.endProcess(daemon);
        machine.endProcess(fabricManager);
        boolean unloaded = host.removeDriver();
        if ("halfway".equals(pod.getMetadata().getAnnotations().get(OperandContainer.SHUTDOWN))
                || host.detachments() > detachments) {
            // umount -R takes away the /proc in which it reads the mount table.
            host.unmount(DRIVER_ROOT + "/proc");
        } else if (unloaded) {
            host.unmount(DRIVER_ROOT);
            host.delete(PID);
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
        machine.endProcess(fabricManager);
        machine.endProcess(script);
    }

    private void lock() {
        if (host.read(PID)
                .map(String::strip)
                .filter(pid -> pid.matches("[0-9]{1,9}") && host.isRunning(Integer.parseInt(pid)))
                .isPresent()) {
            throw new Crash("An instance of the NVIDIA driver is already running, aborting");
        }
        host.write(PID, script + "\n");
        host.write(DAEMONS, "NotReady\n");
        detachments = host.detachments();
        built = Instant.now().plus(DriverStart.BUILD_TIME);
        stage = Stage.BUILDING;
    }

    private void install() {
        start.finishBuild();
        var digest = spec.env("DRIVER_CONFIG_DIGEST").orElse("");
        if (digest.isEmpty()
                || !host.isLoaded("nvidia")
                || !host.read(STATE).orElse("").strip().equals(digest)) {
            start.loadModules(host::insertDriver);
        }
        daemon = machine.startProcess(NvmlClient.process(host, spec, "nvidia-persistenced"));
        host.fabricNodes()
                .ifPresent(nodes -> fabricManager = machine.startProcess(
                        HostProcess.inPod(spec.uid(), "nv-fabricmanager", nodes.toArray(String[]::new))));
        host.mountDriverRoot();
        host.write(STATE, digest + "\n");
        host.write(DAEMONS, "Ready\n");
        host.write(DriverStart.UP, DriverStart.UP_TEXT);
        stage = Stage.UP;
    }
}
