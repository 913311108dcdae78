package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.ContainerHost;
import dev.gpunode.lab.simulator.host.Errno;
import dev.gpunode.lab.simulator.host.GpuDirectModule;
import dev.gpunode.lab.simulator.kubelet.Program;
import io.fabric8.kubernetes.api.model.Container;
import java.util.Objects;

/**
 * A container beside the driver that loads one GPUDirect module. Sources: reload_nvidia_peermem in NVIDIA/gpu-driver-container, and the install
 * script of GDRCopy's image. The script for GPUDirect Storage is assumed to work like that one.
 *
 * <p>It leaves its module loaded when it stops, which is the worst that a real one may do.
 */
final class GpuDirectContainer implements Program {
    /** The Network Operator's driver container creates this file. */
    private static final String NETWORK_DRIVER_READY = "run/mellanox/drivers/.driver-ready";

    private static final String NETWORK_MODULE = "mlx5_core";
    private static final int DEFAULT_PROBE_SECONDS = 10;
    private static final int DEFAULT_PROBE_FAILURES = 3;

    private final SimulatedOperand operand;
    private final ContainerHost host;
    private final Container container;
    private final GpuDirectModule module;
    private boolean installed;
    private long killAt;

    GpuDirectContainer(SimulatedOperand operand, Container container) {
        this.operand = operand;
        this.container = container;
        host = operand.host;
        var command = container.getCommand();
        module = command.contains("reload_nvidia_peermem")
                ? GpuDirectModule.NVIDIA_PEERMEM
                : command.contains("nvidia-gds-driver") ? GpuDirectModule.NVIDIA_FS : GpuDirectModule.GDRDRV;
    }

    /** Whether the network driver that the container's variables name is ready. */
    static boolean seesNetworkDriver(SimulatedOperand operand, Container container) {
        boolean onHost = "true".equals(operand.config.variablesOf(container).get("USE_HOST_MOFED"));
        return onHost ? operand.host.isLoaded(NETWORK_MODULE) : operand.host.exists(NETWORK_DRIVER_READY);
    }

    @Override
    public boolean advance() {
        boolean peermem = module == GpuDirectModule.NVIDIA_PEERMEM;
        if (!installed && host.exists(DriverContainer.READY) && (!peermem || seesNetworkDriver(operand, container))) {
            install();
        }
        if (host.isLoaded(module.moduleName()) || (peermem && !host.isLoaded(NETWORK_MODULE))) {
            killAt = 0;
            return true;
        }
        return installed && survivesLivenessProbe();
    }

    @Override
    public void exit() {
        // Its processes open no device.
    }

    private void install() {
        if (module != GpuDirectModule.NVIDIA_PEERMEM) {
            host.removeGpuDirect(module);
            if (Images.isBroken(Images.tagOf(container.getImage()))) {
                throw new Crash("The module " + module.moduleName() + " failed to build");
            }
        }
        // The sources and modprobe are under the driver's root.
        if (!host.isLoaded(module.moduleName())
                && (!host.hasDriverRoot() || host.insertGpuDirect(module) != Errno.OK)) {
            throw new Crash("failed to load " + module.moduleName());
        }
        installed = true;
    }

    /** The container has no readiness probe, so it is ready until the kubelet ends it. */
    private boolean survivesLivenessProbe() {
        var probe = container.getLivenessProbe();
        if (probe == null) {
            return true;
        }
        if (killAt == 0) {
            long delay = 1000L
                    * Objects.requireNonNullElse(probe.getPeriodSeconds(), DEFAULT_PROBE_SECONDS)
                    * Objects.requireNonNullElse(probe.getFailureThreshold(), DEFAULT_PROBE_FAILURES);
            killAt = operand.clock.millis() + delay;
            operand.clock.syncAfter(delay);
        } else if (operand.clock.millis() >= killAt) {
            throw new Crash("Liveness probe failed");
        }
        return true;
    }
}
