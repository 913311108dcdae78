package dev.gpunode.agent.host;

import dev.gpunode.core.host.Fabric;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.NvSwitch;
import dev.gpunode.core.nvidia.Nvidia;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads whether NVSwitches join the GPUs, and whether Fabric Manager serves them. */
record FabricReader(HostFiles files, ProcessFinder manager) {
    static FabricReader of(HostFiles files) {
        return new FabricReader(files, new ProcessFinder(files, List.of(NvSwitch.MANAGER_PROGRAM), any -> true));
    }

    Fabric read(List<PciFunction> functions, BridgeReader.Found connectX, @Nullable String driverRoot) {
        var onPci = functions.stream().filter(PciFunction::isNvSwitch).map(PciFunction::address);
        var switches = Stream.concat(onPci, connectX.bridges().stream()).toList();
        if (!switches.isEmpty()) {
            return new Fabric(switches, List.of(), managerState(functions, driverRoot));
        }
        boolean mayHaveBridge = functions.stream().anyMatch(f -> f.isGpu() && NvSwitch.mayBeBehindBridge(f.id()));
        return new Fabric(List.of(), mayHaveBridge ? connectX.unread() : List.of(), Fabric.Manager.NOT_NEEDED);
    }

    private Fabric.Manager managerState(List<PciFunction> functions, @Nullable String driverRoot) {
        try {
            if (files.text("proc/driver/nvidia/params").orElse("").lines().anyMatch("NvLinkDisable: 1"::equals)) {
                return Fabric.Manager.NOT_NEEDED;
            }
            if (functions.stream().anyMatch(f -> f.isGpu() && f.isOn(Nvidia.DRIVER)) && manager.findsOne()) {
                return Fabric.Manager.RUNNING;
            }
            boolean installed = Stream.of("/", Objects.toString(driverRoot, "/"))
                    .anyMatch(root ->
                            files.findProgram(root, NvSwitch.MANAGER_PROGRAM).isPresent());
            return installed ? Fabric.Manager.STOPPED : Fabric.Manager.ABSENT;
        } catch (UncheckedIOException e) {
            return Fabric.Manager.UNKNOWN;
        }
    }
}
