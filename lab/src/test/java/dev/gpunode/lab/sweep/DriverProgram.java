package dev.gpunode.lab.sweep;

import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.lab.simulator.host.Errno;
import dev.gpunode.lab.simulator.host.MemoryHost;
import java.util.List;

/**
 * The driver container: the start gate, then NVIDIA's {@code nvidia-driver init}, then the startup probe. A vGPU manager's
 * keeps no pid or state file, and enables the virtual functions only after its probe has passed.
 */
final class DriverProgram implements Program {
    /** Its modules fail to build. */
    static final String BROKEN = "999.0.0";

    private static final String ROOT = "/run/nvidia/driver";
    private static final String GATE = "run/nvidia/driver/lib/firmware/.gpunode-gate";
    private static final String STARTED = "run/nvidia/gpunode-driver.started";
    private static final String PID = "run/nvidia/nvidia-driver.pid";
    private static final String STATE = "run/nvidia/nvidia-driver.state";
    private static final String DAEMONS = Programs.VALIDATIONS + ".driver-daemons-status";
    private static final String UP = Programs.VALIDATIONS + ".driver-ctr-ready";

    private static final int ATTEMPTS = 11;

    private enum Stage {
        AT_GATE,
        BUILDING,
        BEFORE_FUNCTIONS,
        UP
    }

    private final MemoryHost host;
    private final Operand operand;
    private final String uid;
    private final int script;
    private final int daemon;
    private final int fabricManager;
    private final boolean staleMounts;
    private final boolean forVgpus;
    private Stage stage = Stage.AT_GATE;
    private int gpus;
    private int attempts;

    DriverProgram(MemoryHost host, Operand operand, String uid, int pid) {
        this.host = host;
        this.operand = operand;
        this.uid = uid;
        forVgpus = operand.kind() == OperandKind.VGPU_MANAGER;
        script = pid;
        daemon = pid + 1;
        fabricManager = pid + 500_000;
        staleMounts = host.hasDriverRoot();
        host.start(script, Programs.process(uid, "sh", List.of()));
    }

    @Override
    public boolean advance() {
        if (stage == Stage.AT_GATE && host.files().containsKey(GATE) && !host.hasDriverRoot()) {
            passGate();
        } else if (stage == Stage.BUILDING) {
            install();
        } else if (stage == Stage.BEFORE_FUNCTIONS
                && (host.manageFunctions(true, isGuarded()) || ++attempts == ATTEMPTS)) {
            stage = Stage.UP;
        }
        host.closeLostGpus(daemon);
        return stage == Stage.BEFORE_FUNCTIONS || stage == Stage.UP;
    }

    /** With a GPU gone, NVIDIA's script dies while it unmounts. */
    @Override
    public void shutDown() {
        if (stage == Stage.AT_GATE) {
            return;
        }
        host.put(UP, null);
        host.put(DAEMONS, null);
        if (forVgpus) {
            host.manageFunctions(false, isGuarded());
        }
        host.end(daemon);
        host.end(fabricManager);
        boolean lostOne = host.gpus().size() < gpus;
        boolean unloaded = host.removeDriver();
        if (lostOne) {
            host.unmount(ROOT + "/proc");
        } else if (unloaded) {
            host.unmount(ROOT);
            host.put(PID, null);
        }
    }

    /** The container shares the host's process ids, so its daemon does not die with it. */
    @Override
    public void crash() {
        host.end(script);
    }

    @Override
    public void exit() {
        host.end(daemon);
        host.end(fabricManager);
        host.end(script);
    }

    /** The first version of the template has no guard, and no version among its parameters. */
    private boolean isGuarded() {
        return operand.parameters().containsKey("template");
    }

    private void passGate() {
        if (staleMounts) {
            throw new Crash("it was given its mounts before the host was clean");
        }
        host.put(STARTED, script + " " + MemoryHost.startTime(script) + "\n");
        host.put(GATE, null);
        host.exec(script, "nvidia-driver");
        if (!forVgpus) {
            host.put(PID, script + "\n");
            host.put(DAEMONS, "NotReady\n");
        }
        stage = Stage.BUILDING;
    }

    private void install() {
        var version =
                operand.image().substring(operand.image().lastIndexOf(':') + 1).split("-", -1)[0];
        if (version.equals(BROKEN) || host.hasDriverRoot()) {
            throw new Crash("the modules failed to build");
        }
        host.defaultFirmwarePath(ROOT + "/lib/firmware");
        var digest = operand.revision() + "\n";
        boolean keeps = host.isLoaded("nvidia") && digest.equals(host.files().get(STATE));
        if (!keeps && !(host.removeDriver() && host.insertDriver(forVgpus, version) == Errno.OK)) {
            throw new Crash("the modules failed to load");
        }
        if (forVgpus) {
            host.start(daemon, Programs.process(uid, "nvidia-vgpu-mgr", List.of("/dev/nvidiactl")));
        } else {
            host.start(daemon, Programs.process(uid, "nvidia-persistenced", Programs.driverNodes(host)));
            host.fabricNodes()
                    .ifPresent(nodes -> host.start(fabricManager, Programs.process(uid, "nv-fabricmanager", nodes)));
            host.put(STATE, digest);
            host.put(DAEMONS, "Ready\n");
        }
        host.mountDriverRoot();
        host.put(UP, "GDS_ENABLED: false\n");
        gpus = host.gpus().size();
        stage = forVgpus ? Stage.BEFORE_FUNCTIONS : Stage.UP;
    }
}
