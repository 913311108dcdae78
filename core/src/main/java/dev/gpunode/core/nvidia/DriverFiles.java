package dev.gpunode.core.nvidia;

import dev.gpunode.api.node.ResolvedStack;
import java.util.List;
import java.util.Set;

/** The files that a driver container keeps on its host, and the files through which the agent lets one start. */
public final class DriverFiles {
    public static final String ROOT = ResolvedStack.MANAGED_DRIVER_ROOT.substring(1);
    public static final String PID = "run/nvidia/nvidia-driver.pid";

    /** The digest of the driver that was installed last. If it matches, the next container keeps the loaded modules. */
    public static final String STATE = "run/nvidia/nvidia-driver.state";

    public static final String VALIDATIONS = "run/nvidia/validations";

    /** Written by the driver pod's startup probe. */
    public static final String UP = VALIDATIONS + "/.driver-ctr-ready";

    /** The regular files that a dead container leaves. */
    public static final List<String> LEFTOVERS = List.of(PID, UP, VALIDATIONS + "/.driver-daemons-status", STATE);

    public static final String FIRMWARE_SETTING = "sys/module/firmware_class/parameters/path";
    public static final String FIRMWARE = ROOT + "/lib/firmware";

    /**
     * Lets one container start, which then removes it. It is in the directory that the container mounts at /lib/firmware. So a
     * container whose mounts were resolved against an old driver root cannot see it.
     */
    public static final String GATE = FIRMWARE + "/.gpunode-gate";

    /** "PID START-TIME" of the container that went through the gate. */
    public static final String STARTED = "run/nvidia/gpunode-driver.started";

    public static final String PERSISTENCE_DAEMON = "nvidia-persiste";

    private static final Set<String> DAEMONS = Set.of(
            PERSISTENCE_DAEMON,
            "nvidia-gridd",
            "nvidia-topology",
            "nv-fabricmanage",
            "nvlsm",
            "nvidia-imex",
            "nvidia-vgpu-mgr",
            "nvidia-vgpud");

    /** The only marker that survives a reboot. While it exists, operands start without waiting for an agent. */
    public static final String UNATTENDED = "unattended";

    private DriverFiles() {}

    public static String markerPath(String name) {
        return (name.equals(UNATTENDED) ? "var/lib/gpunode" : VALIDATIONS) + "/" + name;
    }

    /** Returns the name that the kernel shows for a program. It has at most 15 characters. */
    public static String commandName(String program) {
        return program.substring(0, Math.min(15, program.length()));
    }

    public static boolean isDaemon(String command) {
        return DAEMONS.contains(commandName(command));
    }
}
