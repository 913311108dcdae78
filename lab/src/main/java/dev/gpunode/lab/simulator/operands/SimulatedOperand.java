package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.ContainerHost;
import dev.gpunode.lab.simulator.kubelet.DeviceManager;
import dev.gpunode.lab.simulator.kubelet.KubeletClock;
import dev.gpunode.lab.simulator.kubelet.Program;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One operand pod on one host. It picks the program that models the operand's image. */
public final class SimulatedOperand {
    private static final Set<String> MODELLED = Set.of(
            "validator",
            "driver",
            "vgpu-manager",
            "toolkit",
            "device-plugin",
            "sandbox-device-plugin",
            "feature-discovery",
            "metrics-exporter");

    final ContainerHost host;
    final DeviceManager devices;
    final KubeletClock clock;
    final OperandSpec spec;
    final String podUid;
    private @Nullable Validation validation;
    private boolean diesWhileUnmounting;

    public SimulatedOperand(
            ContainerHost host, DeviceManager devices, KubeletClock clock, OperandSpec spec, String podUid) {
        this.host = host;
        this.devices = devices;
        this.clock = clock;
        this.spec = spec;
        this.podUid = podUid;
    }

    /** Whether the simulator knows what this operand's image does. {@link #start} runs any other as an NVML client. */
    public static boolean isModelled(OperandSpec spec) {
        return MODELLED.contains(spec.name());
    }

    /**
     * Starts one run of the program. The caller has already waited for the marker files.
     *
     * @param preferredPid see {@link ContainerHost#start}. A driver container also uses the next pid
     */
    public Program start(int preferredPid) {
        return switch (spec.name()) {
            case "validator" -> validate();
            case "driver" -> new DriverContainer(this, DriverContainer.Kind.DRIVER, preferredPid);
            case "vgpu-manager" -> new DriverContainer(this, DriverContainer.Kind.VGPU_MANAGER, preferredPid);
            default -> startAddOn(preferredPid);
        };
    }

    /** The result of the validator's last run. Empty for every other operand. */
    public Optional<Validation> validation() {
        return Optional.ofNullable(validation);
    }

    /** Makes a driver container's shutdown fail after it has unmounted only a part of its root. */
    public void dieWhileUnmounting() {
        diesWhileUnmounting = true;
    }

    boolean diesWhileUnmounting() {
        return diesWhileUnmounting;
    }

    /** The validator uses only its image's shell, so a broken tag does not affect it. */
    private Program validate() {
        validation = Validation.run(host);
        if (validation.exitCode() != 0) {
            throw new Program.Crash(validation.output());
        }
        return Program.IDLE;
    }

    private Program startAddOn(int pid) {
        if (Images.isBroken(spec.tag())) {
            throw new Program.Crash("Exited with status 1");
        }
        return switch (spec.name()) {
            case "toolkit" -> new Toolkit(host, spec, podUid, pid);
            case "device-plugin" -> DevicePlugin.forContainers(this, pid);
            case "sandbox-device-plugin" -> DevicePlugin.forVirtualMachines(this);
            case "feature-discovery" -> DeviceHolder.nvmlClient(host, pid, podUid, "gpu-feature-discovery");
            case "metrics-exporter" -> DeviceHolder.nvmlClient(host, pid, podUid, "dcgm-exporter");
            default -> DeviceHolder.nvmlClient(host, pid, podUid, spec.name());
        };
    }
}
