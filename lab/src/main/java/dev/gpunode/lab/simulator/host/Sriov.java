package dev.gpunode.lab.simulator.host;

import static java.util.concurrent.CompletableFuture.completedFuture;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Virtual functions: the kernel's {@code sriov_numvfs}, and NVIDIA's {@code sriov-manage}, which drives it. */
final class Sriov {
    static final String ALL = "ALL";

    private static final String STUB = "pci-pf-stub";
    private static final int FIRST_OFFSET = 4;

    private final PciBus bus;
    private final Modules modules;
    private final Machine machine;

    Sriov(PciBus bus, Modules modules, Machine machine) {
        this.bus = bus;
        this.modules = modules;
        this.machine = machine;
    }

    /** Of the drivers here only pci-pf-stub can change the count. The GPU stays locked while a function is held. */
    CompletableFuture<Errno> setCount(Device gpu, String value) {
        if (!value.matches("[0-9]{1,4}")) {
            return completedFuture(Errno.EINVAL);
        }
        int wanted = Integer.parseInt(value);
        if (wanted > gpu.totalFunctions()) {
            return completedFuture(Errno.ERANGE);
        }
        return bus.unlocked(gpu).thenCompose(ignored -> {
            int count = bus.functionsOf(gpu).size();
            if (wanted == count) {
                return completedFuture(Errno.OK);
            }
            if (gpu.driver == null || !gpu.driver.name().equals(STUB)) {
                return completedFuture(Errno.ENOENT);
            }
            if (wanted == 0) {
                return bus.removeFunctions(gpu).thenApply(removed -> Errno.OK);
            }
            return completedFuture(count > 0 ? Errno.EBUSY : enable(gpu, wanted));
        });
    }

    /**
     * The script binds each GPU to pci-pf-stub for a moment, so the GPU must be idle. It loses its MIG instances, and
     * keeps its MIG mode. Source: bigstack-oss/cubecos, config_gpu.cpp.
     */
    Outcome manage(boolean enable, String address) {
        if (address.equals(ALL)) {
            bus.on(PciDriver.Kind.VFIO).stream()
                    .filter(gpu -> gpu.totalFunctions() > 0 && !gpu.locked())
                    .toList()
                    .forEach(gpu -> takeFromVfio(gpu, enable));
        }
        var gpus = bus.on(PciDriver.Kind.NVIDIA).stream()
                .filter(gpu -> gpu.totalFunctions() > 0 && (address.equals(ALL) || address.equals(gpu.address())))
                .toList();
        if (gpus.isEmpty() && !address.equals(ALL)) {
            return Outcome.printed(1, "The device at " + address + " does not support SR-IOV");
        }
        var lines = new ArrayList<String>();
        int status = 0;
        for (var gpu : gpus) {
            if (bus.functionsOf(gpu).size() == (enable ? gpu.totalFunctions() : 0)) {
                lines.add("GPU at %s already has VFs %s.".formatted(gpu.address(), enable ? "enabled" : "disabled"));
                continue;
            }
            lines.add((enable ? "Enabling" : "Disabling") + " VFs on " + gpu.address());
            if (isBusy(gpu)) {
                lines.add("Cannot obtain unbindLock for " + gpu.address());
                status = 1;
            } else if (machine.takeSriovFailure()) {
                lines.add("sriov-manage: echo: write error: Cannot allocate memory");
            } else {
                modules.load("pci_pf_stub");
                boolean migOn = gpu.migOn;
                gpu.forgetPartitions();
                gpu.migOn = migOn;
                // Nothing is held, so this does not wait.
                bus.removeFunctions(gpu).getNow(null);
                enable(gpu, enable ? gpu.totalFunctions() : 0);
            }
        }
        return Outcome.printed(status, lines);
    }

    /** What a vGPU manager's container runs: one call for ALL, or with gpunode's guard one for each GPU on nvidia. */
    void manageEvery(boolean enable, boolean guarded) {
        var addresses = guarded
                ? bus.on(PciDriver.Kind.NVIDIA).stream().map(Device::address).toList()
                : List.of(ALL);
        addresses.forEach(address -> manage(enable, address));
    }

    /** The N of the link {@code virtfnN}. */
    static int index(Device function) {
        var address = function.address();
        return Integer.parseInt(address.substring(8, 10), 16) * 8 + (address.charAt(11) - '0') - FIRST_OFFSET;
    }

    /**
     * NVIDIA does not publish the script, so this assumes the worst case. The GPU is unbound like any other, which asks
     * a virtual machine to release it, and then gets the requested virtual functions.
     */
    @SuppressWarnings("FutureReturnValueIgnored") // The unbind ends when the virtual machine releases the GPU.
    private void takeFromVfio(Device gpu, boolean enable) {
        gpu.linkedDriver()
                .ifPresent(vfio ->
                        bus.unbind(vfio, gpu.address()).thenRun(() -> enable(gpu, enable ? gpu.totalFunctions() : 0)));
    }

    private boolean isBusy(Device gpu) {
        return gpu.locked()
                || gpu.fallenOff
                || bus.held(gpu)
                || bus.functionsOf(gpu).stream().anyMatch(bus::held);
    }

    private Errno enable(Device gpu, int count) {
        var card = gpu.function;
        for (int offset = FIRST_OFFSET; offset < FIRST_OFFSET + count; offset++) {
            var address = "%s%02x.%d".formatted(gpu.address().substring(0, 8), offset / 8, offset % 8);
            var function = new PciFunction(
                    address, card.vendor(), card.device(), PciFunction.CONTROLLER_3D, bus.freeGroup(), card.bridge());
            bus.add(new Device(function, gpu));
        }
        return Errno.OK;
    }
}
