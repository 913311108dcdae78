package dev.gpunode.lab.simulator.operands;

import static dev.gpunode.lab.simulator.host.Privileged.DRIVER_ROOT;

import dev.gpunode.lab.simulator.host.Errno;
import dev.gpunode.lab.simulator.host.Privileged;
import dev.gpunode.lab.simulator.operands.OperandProgram.Crash;
import java.time.Duration;
import java.util.function.Function;
import java.util.regex.Pattern;

/** What the driver's container and the vGPU manager's have in common: the start gate, and loading the modules. */
final class DriverStart {
    static final String UP = OperandSpec.VALIDATIONS + ".driver-ctr-ready";
    static final String UP_TEXT = "GDRCOPY_ENABLED: false\nGDS_ENABLED: false\nGPU_DIRECT_RDMA_ENABLED: false\n";
    static final Duration BUILD_TIME = Duration.ofMillis(300);

    private static final String FIRMWARE = DRIVER_ROOT + "/lib/firmware";
    private static final String GATE = FIRMWARE + "/.gpunode-gate";
    private static final String STARTED = "/run/nvidia/gpunode-driver.started";
    private static final Pattern VERSION = Pattern.compile("^[0-9]{3}(\\.[0-9]+)*(?=-|$)");
    private static final String VERSION_OF_A_DIGEST = "595.91.07";

    private final Privileged host;
    private final OperandSpec spec;
    private final boolean staleMounts;

    DriverStart(Privileged host, OperandSpec spec) {
        this.host = host;
        this.spec = spec;
        // Its /lib/firmware is resolved now, into whatever is mounted there.
        staleMounts = host.isMountPoint(DRIVER_ROOT);
        if (!staleMounts) {
            host.createDirectory(FIRMWARE);
        }
    }

    boolean passGate(int script) {
        boolean unattended = host.exists(OperandSpec.UNATTENDED);
        if (!unattended && (host.isMountPoint(DRIVER_ROOT) || !host.exists(GATE))) {
            return false;
        }
        if (staleMounts) {
            throw new Crash("This container was given its mounts before the host was clean");
        }
        host.write(STARTED, script + " " + host.startTime(script) + "\n");
        if (host.delete(GATE) || unattended) {
            host.exec(script, "nvidia-driver");
            return true;
        }
        host.delete(STARTED);
        return false;
    }

    /** Ends the build, and points the kernel at the container's firmware. */
    void finishBuild() {
        if (spec.tag().contains("broken")) {
            throw new Crash("The kernel modules failed to build");
        }
        if (host.isMountPoint(DRIVER_ROOT)) {
            throw new Crash("mkdir: cannot create directory '/lib/firmware/nvidia': No such file or directory");
        }
        if (host.firmwarePath().isBlank()) {
            host.setFirmwarePath(FIRMWARE);
        }
    }

    /** Replaces whatever driver is loaded. {@code insert} is given the version. */
    void loadModules(Function<String, Errno> insert) {
        if (!host.removeDriver()) {
            throw new Crash("Could not unload NVIDIA driver kernel modules, driver is in use");
        }
        if (host.isLoaded("nouveau")) {
            throw new Crash("The Nouveau kernel driver is currently in use by your system");
        }
        var version = VERSION.matcher(spec.tag()).results().findFirst().map(found -> found.group());
        var result = insert.apply(version.orElse(VERSION_OF_A_DIGEST));
        if (result != Errno.OK) {
            throw new Crash("modprobe: ERROR: could not insert 'nvidia': " + result.text());
        }
    }
}
