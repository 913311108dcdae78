package dev.gpunode.lab.simulator.operands;

import static dev.gpunode.lab.simulator.host.ContainerHost.DRIVER_ROOT;

import dev.gpunode.lab.simulator.host.ContainerHost;
import dev.gpunode.lab.simulator.host.DriverOptions;
import dev.gpunode.lab.simulator.host.Errno;
import dev.gpunode.lab.simulator.host.GpuDirectModule;
import dev.gpunode.lab.simulator.kubelet.Program;
import java.time.Duration;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** A container that loads NVIDIA's modules: gpunode's start gate, then {@code nvidia-driver init}, then the startup probe. */
public final class DriverContainer implements Program {
    /** The startup probe creates this file. */
    public static final String READY = OperandSpec.VALIDATIONS + ".driver-ctr-ready";

    private static final List<String> FEATURES = List.of("GDRCOPY_ENABLED", "GDS_ENABLED", "GPU_DIRECT_RDMA_ENABLED");
    private static final String FIRMWARE = DRIVER_ROOT + "/lib/firmware";
    private static final String GATE = "run/nvidia/driver/lib/firmware/.gpunode-gate";
    private static final String STARTED = "run/nvidia/gpunode-driver.started";
    private static final String PID = "run/nvidia/nvidia-driver.pid";
    private static final String STATE = "run/nvidia/nvidia-driver.state";
    private static final String DAEMONS = OperandSpec.VALIDATIONS + ".driver-daemons-status";
    private static final Pattern VERSION = Pattern.compile("^[0-9]{3}(\\.[0-9]+)*(?=-|$)");
    private static final String VERSION_OF_A_DIGEST = "595.91.07";
    private static final int MAX_SRIOV_ATTEMPTS = 11;
    private static final int FABRIC_MANAGER_PID_OFFSET = 500_000;

    enum Kind {
        DRIVER,
        /** It keeps no pid or state file, and enables the virtual functions only after its probe has passed. */
        VGPU_MANAGER
    }

    private enum Stage {
        AT_GATE,
        BUILDING,
        ENABLING_FUNCTIONS,
        UP
    }

    private final SimulatedOperand operand;
    private final ContainerHost host;
    private final Kind kind;
    private final boolean hasStaleMounts;
    private final int script;
    private final DriverOptions options;
    private Stage stage = Stage.AT_GATE;
    private long stageStart;
    private int daemon;
    private int fabricManager;
    private int gpusAtInstall;
    private int sriovAttempts;

    DriverContainer(SimulatedOperand operand, Kind kind, int preferredPid) {
        this.operand = operand;
        this.kind = kind;
        host = operand.host;
        options = DriverInputs.read(operand.files(), operand.spec.tag());
        // The runtime resolves the container's /lib/firmware now, into whatever is mounted on the driver root.
        hasStaleMounts = host.hasDriverRoot();
        if (!hasStaleMounts) {
            host.createDirectory(FIRMWARE);
        }
        script = host.start(preferredPid, operand.podUid, "sh", List.of());
    }

    @Override
    public boolean advance() {
        if (host.wasKilled(script)) {
            throw new Crash("Killed");
        }
        if (stage == Stage.AT_GATE && passGate()) {
            beginBuild();
        } else if (stage == Stage.BUILDING && hasWaited(host.buildTime())) {
            install();
        } else if (stage == Stage.ENABLING_FUNCTIONS && hasWaited(host.functionDelay())) {
            enableFunctions();
        }
        host.closeLostGpus(daemon);
        return stage == Stage.ENABLING_FUNCTIONS || stage == Stage.UP;
    }

    /** NVIDIA's script does not check for running virtual machines. If a GPU is gone, it dies while it unmounts. */
    @Override
    public void shutDown() {
        if (stage == Stage.AT_GATE) {
            return;
        }
        host.delete(READY);
        host.delete(DAEMONS);
        if (kind == Kind.VGPU_MANAGER) {
            host.manageFunctions(false, hasSriovGuard());
        }
        endDaemons();
        boolean hasLostGpu = host.gpus().size() < gpusAtInstall;
        boolean unloaded = host.removeDriver();
        if (hasLostGpu || operand.diesWhileUnmounting()) {
            // umount -R removes the /proc from which it reads the mount table.
            host.unmount(DRIVER_ROOT + "/proc");
        } else if (unloaded) {
            host.unmount(DRIVER_ROOT);
            host.delete(PID);
        }
    }

    /** The container shares the host's PID namespace, so its daemons outlive the script. */
    @Override
    public void killMainProcess() {
        host.end(script);
    }

    @Override
    public void exit() {
        endDaemons();
        host.end(script);
    }

    public boolean isAtGate() {
        return stage == Stage.AT_GATE;
    }

    private boolean passGate() {
        boolean unattended = host.isUnattended();
        if (!unattended && (!host.exists(GATE) || host.hasDriverRoot())) {
            return false;
        }
        if (hasStaleMounts) {
            throw new Crash("This container was given its mounts before the host was clean");
        }
        host.write(STARTED, script + " " + host.startTime(script) + "\n");
        // The agent may have closed the gate in the meantime.
        if (host.delete(GATE) || unattended) {
            host.exec(script, "nvidia-driver");
            return true;
        }
        host.delete(STARTED);
        return false;
    }

    private void beginBuild() {
        if (kind == Kind.DRIVER) {
            var lockHolder = host.read(PID).orElse("").strip();
            if (lockHolder.matches("[0-9]{1,9}") && host.isRunning(Integer.parseInt(lockHolder))) {
                throw new Crash("An instance of the NVIDIA driver is already running, aborting");
            }
            host.write(PID, script + "\n");
            host.write(DAEMONS, "NotReady\n");
        }
        enter(Stage.BUILDING);
    }

    private void install() {
        if (Images.isBroken(operand.spec.tag())) {
            throw new Crash("The kernel modules failed to build");
        }
        if (host.hasDriverRoot()) {
            throw new Crash("mkdir: cannot create directory '/lib/firmware/nvidia': No such file or directory");
        }
        if (!options.parameters().getOrDefault("nvidia", "").contains("NVreg_EnableGpuFirmware=0")) {
            host.defaultFirmwarePath(FIRMWARE);
        }
        if (kind == Kind.DRIVER) {
            installDriver();
        } else {
            replaceModules();
            daemon = host.start(script + 1, operand.podUid, "nvidia-vgpu-mgr", List.of("/dev/nvidiactl"));
        }
        host.mountDriverRoot();
        var flags = FEATURES.stream()
                .map(name -> name + ": " + operand.variable(name).orElse("false") + "\n");
        host.write(READY, flags.collect(Collectors.joining()));
        gpusAtInstall = host.gpus().size();
        enter(kind == Kind.DRIVER ? Stage.UP : Stage.ENABLING_FUNCTIONS);
    }

    /** Modules that an earlier run loaded with the same configuration stay loaded. */
    private void installDriver() {
        var digest = operand.spec.env("DRIVER_CONFIG_DIGEST").orElse("");
        if (digest.isEmpty()
                || !host.isLoaded("nvidia")
                || !host.read(STATE).orElse("").strip().equals(digest)) {
            replaceModules();
        }
        daemon = host.start(script + 1, operand.podUid, "nvidia-persistenced", DeviceHolder.nvmlNodes(host));
        host.fabricNodes()
                .ifPresent(nodes -> fabricManager =
                        host.start(script + FABRIC_MANAGER_PID_OFFSET, operand.podUid, "nv-fabricmanager", nodes));
        host.write(STATE, digest + "\n");
        host.write(DAEMONS, "Ready\n");
    }

    private void replaceModules() {
        if (!host.removeDriver()) {
            throw new Crash("Could not unload NVIDIA driver kernel modules, driver is in use");
        }
        if (host.isLoaded("nouveau")) {
            throw new Crash("The Nouveau kernel driver is currently in use by your system");
        }
        if (DriverInputs.areBroken(options)) {
            throw new Crash("Could not resolve Linux kernel version");
        }
        var version = VERSION.matcher(operand.spec.tag())
                .results()
                .findFirst()
                .map(MatchResult::group)
                .orElse(VERSION_OF_A_DIGEST);
        var result =
                kind == Kind.DRIVER ? host.insertDriver(version, options) : host.insertVgpuManager(version, options);
        if (result != Errno.OK) {
            throw new Crash("modprobe: ERROR: could not insert 'nvidia': " + result.text());
        }
        // The script goes on if this fails.
        if (operand.variable("GPU_DIRECT_RDMA_ENABLED").orElse("").equals("true") && host.hasConnectX()) {
            host.insertGpuDirect(GpuDirectModule.NVIDIA_PEERMEM);
        }
    }

    /** The script gives up silently after its last attempt. */
    private void enableFunctions() {
        if (host.manageFunctions(true, hasSriovGuard()) || ++sriovAttempts == MAX_SRIOV_ATTEMPTS) {
            enter(Stage.UP);
        }
    }

    private boolean hasSriovGuard() {
        return operand.spec.main().getCommand().contains("sriov-guard");
    }

    private void endDaemons() {
        host.end(daemon);
        host.end(fabricManager);
    }

    private void enter(Stage next) {
        stage = next;
        stageStart = operand.clock.millis();
    }

    private boolean hasWaited(Duration time) {
        return operand.clock.millis() - stageStart >= time.toMillis();
    }
}
