package dev.gpunode.agent.host;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.host.Fabric;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.NvSwitch;
import dev.gpunode.core.nvidia.Nvidia;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads whether the GPUs are joined by NVSwitches, and whether Fabric Manager serves them. */
final class FabricReader {
    private final HostFiles files;
    private final ProcessFinder manager;

    FabricReader(HostFiles files) {
        this.files = files;
        manager = new ProcessFinder(files, List.of(NvSwitch.MANAGER_PROGRAM), any -> true);
    }

    Fabric read(List<PciFunction> functions, BridgeReader.Found connectX, @Nullable String driverRoot) {
        var onPci = functions.stream()
                .filter(PciFunction::isNvSwitch)
                .map(PciFunction::address)
                .toList();
        var switches =
                Stream.concat(onPci.stream(), connectX.bridges().stream()).toList();
        var gpus = functions.stream().filter(PciFunction::isGpu).toList();
        if (!switches.isEmpty()) {
            return new Fabric(switches, List.of(), manager(gpus, driverRoot));
        }
        List<PciAddress> unread =
                gpus.stream().anyMatch(gpu -> NvSwitch.mayBeBehindBridge(gpu.id())) ? connectX.unread() : List.of();
        return new Fabric(List.of(), unread, Fabric.Manager.NOT_NEEDED);
    }

    private Fabric.Manager manager(List<PciFunction> gpus, @Nullable String driverRoot) {
        try {
            if (files.text("proc/driver/nvidia/params").orElse("").lines().anyMatch("NvLinkDisable: 1"::equals)) {
                return Fabric.Manager.NOT_NEEDED;
            }
            if (gpus.stream().anyMatch(gpu -> gpu.isOn(Nvidia.DRIVER)) && manager.findsOne()) {
                return Fabric.Manager.RUNNING;
            }
            return isInstalledUnder("/") || (driverRoot != null && isInstalledUnder(driverRoot + "/"))
                    ? Fabric.Manager.STOPPED
                    : Fabric.Manager.ABSENT;
        } catch (UncheckedIOException e) {
            return Fabric.Manager.UNKNOWN;
        }
    }

    private boolean isInstalledUnder(String root) {
        var relative = root.replaceFirst("^/+", "");
        return Nvidia.PROGRAM_DIRECTORIES.stream()
                .anyMatch(directory -> files.exists(relative + directory + "/" + NvSwitch.MANAGER_PROGRAM));
    }
}
