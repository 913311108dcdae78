package dev.gpunode.lab.simulator.host;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** A model of systemd that only starts and stops units. Only NVIDIA's daemons start at boot. */
final class Services {
    private static final String PERSISTENCED = "nvidia-persistenced.service";
    private static final String VGPU_MANAGER = "nvidia-vgpu-mgr.service";

    private static final String FABRIC_MANAGER = "nvidia-fabricmanager.service";

    private final boolean hasFabricManager;
    private final Processes processes;
    private final Machine machine;
    private final boolean hasPersistenced;
    private final boolean hasVgpuManager;

    Services(Hardware hardware, Machine machine, Processes processes) {
        this.processes = processes;
        this.machine = machine;
        this.hasFabricManager = hardware.hasFabricManager();
        this.hasPersistenced = hardware.gpuDriver() == Hardware.GpuDriver.NVIDIA
                && hardware.os().layout() != OperatingSystem.Layout.TALOS;
        this.hasVgpuManager = hardware.gpuDriver() == Hardware.GpuDriver.VGPU_MANAGER;
    }

    void boot() {
        if (hasPersistenced) {
            start(PERSISTENCED);
        }
        if (hasFabricManager) {
            start(FABRIC_MANAGER);
        }
        if (hasVgpuManager) {
            start(VGPU_MANAGER);
        }
    }

    List<String> running() {
        return processes.all().stream()
                .flatMap(running -> running.process().unit().stream())
                .distinct()
                .sorted()
                .toList();
    }

    Errno start(String unit) {
        var process = definition(unit);
        if (process.isEmpty()) {
            return Errno.ENOENT;
        }
        if (hasFabricManager
                && unit.equals(FABRIC_MANAGER)
                && processes.fabricNodes().isEmpty()) {
            return Errno.ENODEV;
        }
        try {
            if (!running().contains(unit)) {
                processes.start(process.get());
            }
            return Errno.OK;
        } catch (OpenFailedException noDevice) {
            return Errno.ENODEV;
        }
    }

    Errno stop(String unit) {
        processes.all().stream()
                .filter(running -> running.process().unit().equals(Optional.of(unit)))
                .map(Processes.Running::pid)
                .toList()
                .forEach(processes::end);
        return definition(unit).isPresent() ? Errno.OK : Errno.ENOENT;
    }

    private Optional<HostProcess> definition(String unit) {
        if (hasFabricManager && unit.equals(FABRIC_MANAGER)) {
            return Optional.of(HostProcess.service(
                    unit,
                    "nv-fabricmanager",
                    processes.fabricNodes().orElse(List.of()).toArray(String[]::new)));
        }
        if (hasVgpuManager && unit.equals(VGPU_MANAGER)) {
            return Optional.of(HostProcess.service(unit, "nvidia-vgpu-mgr", "/dev/nvidiactl"));
        }
        if (!hasPersistenced || !unit.equals(PERSISTENCED)) {
            return machine.unit(unit);
        }
        // With no working GPU the daemon still tries the first one, and fails.
        var gpus = processes.gpuNodes(PciDriver.Kind.NVIDIA);
        var nodes = new ArrayList<>(List.of("/dev/nvidiactl"));
        nodes.addAll(gpus.isEmpty() ? List.of("/dev/nvidia0") : gpus);
        return Optional.of(HostProcess.service(unit, "nvidia-persistenced", nodes.toArray(String[]::new)));
    }
}
