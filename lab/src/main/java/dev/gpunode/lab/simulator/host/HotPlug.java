package dev.gpunode.lab.simulator.host;

import dev.gpunode.core.input.BadInputException;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Removes functions from the bus and adds them again. One removal or rescan runs at a time, and a device in use blocks it. */
final class HotPlug {
    private final Hardware hardware;
    private final Machine machine;
    private final PciBus bus;
    private CompletableFuture<Void> last = CompletableFuture.completedFuture(null);

    HotPlug(Hardware hardware, Machine machine, PciBus bus) {
        this.hardware = hardware;
        this.machine = machine;
        this.bus = bus;
    }

    /** Takes the card out, beginning with the function that was discovered last. */
    void detach(String address) {
        var card = hardware.card(address);
        machine.detach(address);
        var present = bus.devices().stream()
                .filter(device -> card.contains(device.function))
                .toList();
        for (int i = present.size() - 1; i >= 0; i--) {
            queueRemoval(present.get(i).address());
        }
    }

    void attach(String address) {
        var card = hardware.card(address);
        if (!last.isDone()) {
            throw new BadInputException("Cannot attach %s while a removal waits for a held device. End its holder first"
                    .formatted(address));
        }
        machine.attach(address);
        discover(card);
    }

    CompletableFuture<Errno> remove(Device device) {
        queueRemoval(device.address());
        return last.thenApply(ignored -> Errno.OK);
    }

    CompletableFuture<Errno> rescan() {
        last = last.thenRun(() -> discover(hardware.functions()));
        return last.thenApply(ignored -> Errno.OK);
    }

    void discover(List<PciFunction> functions) {
        machine.pluggedIn(functions).stream()
                .filter(function -> bus.device(function.address()).isEmpty())
                .forEach(bus::add);
    }

    private void queueRemoval(String address) {
        last = last.thenCompose(
                ignored -> bus.device(address).map(bus::remove).orElse(CompletableFuture.completedFuture(null)));
    }
}
