package dev.gpunode.lab.sweep;

import dev.gpunode.agent.host.HostCommand;
import dev.gpunode.agent.host.HostFiles;
import dev.gpunode.agent.host.HostWriter;
import dev.gpunode.agent.host.ReceiptFile;
import dev.gpunode.core.agent.Writes;
import dev.gpunode.core.health.HealthReading.ResetReceipt;
import dev.gpunode.core.plan.step.HostWrite;
import dev.gpunode.lab.simulator.host.MemoryHost;
import java.time.temporal.ChronoUnit;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** Simulates the agent's child processes. The simulated host runs the real command lines, and a child can outlive its agent. */
record SimWriter(World world, SimNode node, ProcessLife life, HostFiles files) implements HostWriter {
    /** The write that holds the host lock. */
    static final class Child {
        private final Writes.InFlight ticket;
        private Runnable pending;

        private Child(Writes.InFlight ticket) {
            this.ticket = ticket;
        }

        /** Lets the write continue, if it hangs. */
        void release() {
            var remainder = pending;
            pending = null;
            if (remainder != null) {
                remainder.run();
            }
        }
    }

    /** A simulated node runs only one agent at a time. */
    @Override
    public boolean hasClaim() {
        return true;
    }

    @Override
    public void claim() {}

    @Override
    public Optional<Writes.InFlight> inherited() {
        return Optional.ofNullable(node.child).map(child -> child.ticket);
    }

    @Override
    public CompletableFuture<Writes.Result> start(HostWrite write) {
        var strike = life.begin(node.name, WriteFault.Place.KERNEL, write::describe);
        world.time.tell(() -> "agent " + node.name + " host: " + write.describe());
        world.safety.beforeHostWrite(node, write);
        var child = new Child(
                new Writes.InFlight(write.describe(), world.time.instant().truncatedTo(ChronoUnit.SECONDS)));
        var result = new CompletableFuture<Writes.Result>();
        node.child = child;
        child.pending = () -> run(write, strike).thenAccept(ended -> {
            boolean lost = strike.reply() == WriteFault.Reply.LOST;
            var error = lost
                    ? "Killed"
                    : ended.status() == 0 ? null : ended.output().strip().replaceAll("\\s+", " ");
            if (error != null) {
                world.time.tell(() -> "    failed on " + node.name + ": " + error);
            }
            node.child = null;
            result.complete(new Writes.Result(
                    world.time.instant(), error, !lost && HostCommand.isSkippable(write, ended.status())));
            node.agent.wake(1);
            world.time.after(0, strike.after());
        });
        world.time.after(world.time.between(2, 60), () -> {
            if (node.child == child && !node.writesHang) {
                child.release();
            }
        });
        return result;
    }

    private CompletableFuture<MemoryHost.Ended> run(HostWrite write, WriteFault strike) {
        if (strike.reply() == WriteFault.Reply.FAILED || node.writesFail) {
            return CompletableFuture.completedFuture(new MemoryHost.Ended(1, "Input/output error"));
        }
        var command = HostCommand.of(write, files);
        world.safety.beforeCommand(node, command.arguments());
        world.record(copy -> copy.node(node.name).host.run(command.arguments(), command.input()));
        var ended =
                world.safety.duringHostWrite(node, write, () -> node.host.run(command.arguments(), command.input()));
        return ended.thenApply(exit -> {
            if (write instanceof HostWrite.ResetGpus reset && exit.status() == 0) {
                world.repairs.afterReset(node, world.safety.openJournal(node), reset.gpus());
            }
            if (command.receipt() != null) {
                node.host.put(ResetReceipt.PATH, ReceiptFile.text(command.receipt(), exit.status(), exit.output()));
            }
            return exit;
        });
    }

    /** The init process accepts the request at once. The host goes down a few seconds later, and the agent runs until then. */
    @Override
    public Writes.Result reboot() {
        var strike = life.begin(node.name, WriteFault.Place.KERNEL, () -> "reboot");
        world.time.tell(() -> "agent " + node.name + " host: reboot");
        var journal = world.safety.openJournal(node);
        world.repairs.beforeReboot(node, journal);
        if (strike.reply() != WriteFault.Reply.FAILED && !node.writesFail) {
            node.shutDown(journal);
        }
        strike.after().run();
        life.requireAlive();
        boolean failed = strike.reply() != WriteFault.Reply.USUAL || node.writesFail;
        return new Writes.Result(world.time.instant(), failed ? "Input/output error" : null, false);
    }
}
