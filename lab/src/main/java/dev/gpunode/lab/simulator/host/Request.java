package dev.gpunode.lab.simulator.host;

import java.util.List;
import java.util.Set;

/** A request to the host. It is a change, unless it {@linkplain #onlyReads only reads}. */
public sealed interface Request {
    /** Such a request is answered at once, and is not counted, hooked or delayed. */
    default boolean onlyReads() {
        return false;
    }

    /** Whether this is {@code nvidia-smi} with that argument, such as {@code "-cgi"}. */
    default boolean runsSmi(String argument) {
        return this instanceof Smi smi && smi.arguments().contains(argument);
    }

    /** Whether this is a write to a path with this ending, such as {@code "/unbind"} or {@code "vfio-pci/bind"}. */
    default boolean writesTo(String pathSuffix) {
        return this instanceof Write write && write.path().endsWith(pathSuffix);
    }

    /** As {@link #writesTo(String)}, for one value. White space around the written value is ignored. */
    default boolean writesTo(String pathSuffix, String value) {
        return this instanceof Write write
                && writesTo(pathSuffix)
                && write.value().strip().equals(value);
    }

    /** One write to a path as the host sees it, such as {@code /sys/bus/pci/drivers_probe}. A character is a byte. */
    record Write(String path, String value) implements Request {}

    /** Loads a module, after its dependencies. */
    record LoadModule(String name) implements Request {
        public LoadModule {
            name = name.replace('-', '_');
        }
    }

    record UnloadModule(String name) implements Request {
        public UnloadModule {
            name = name.replace('-', '_');
        }
    }

    record StartUnit(String unit) implements Request {
        public StartUnit {
            unit = HostProcess.unitName(unit);
        }
    }

    record StopUnit(String unit) implements Request {
        public StopUnit {
            unit = HostProcess.unitName(unit);
        }
    }

    /** {@code mknod} of a character device. */
    record MakeNode(String path, int major, int minor) implements Request {}

    /** SIGKILL for a simulated process. */
    record Kill(int pid) implements Request {}

    /** Asks init for a clean reboot. Init answers at once, and shuts the host down afterwards. */
    record Reboot() implements Request {}

    /** {@code mount --make-rslave}. */
    record MakeSlaves(String path) implements Request {}

    /** {@code umount -l}. */
    record Unmount(String path) implements Request {}

    /** A shell script whose arguments are paths as the host sees them, or empty. */
    record RunScript(String script, List<String> paths) implements Request {}

    /** {@code nvidia-smi}, in a driver container's root or in the host's. */
    record Smi(boolean inContainer, List<String> arguments) implements Request {
        private static final Set<String> LISTINGS =
                Set.of("-L", "-lgip", "-lgipp", "-lgi", "-lci", "vgpu", "nvlink", SmiQuery.HELP);

        @Override
        public boolean onlyReads() {
            return arguments.stream().anyMatch(word -> LISTINGS.contains(word) || word.startsWith(SmiQuery.OPTION));
        }
    }

    /** {@code sriov-manage}, for one GPU or for {@code ALL}. */
    record SriovManage(boolean inContainer, boolean enable, String address) implements Request {}
}
