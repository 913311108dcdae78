package dev.gpunode.lab.sweep;

import io.fabric8.kubernetes.client.KubernetesClientException;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/** One run of the operator's or an agent's process. Once it is killed, its next call throws, and none of its state is kept. */
final class ProcessLife implements ApiConnection {
    static final KubernetesClientException UNAVAILABLE = MemoryCluster.refusal(503, "the server is unavailable");

    /** Unwinds a killed process. */
    static final class Killed extends Error {
        Killed() {
            super(null, null, false, false);
        }
    }

    private final World world;
    private final Writer writer;
    private final BooleanSupplier connected;
    private boolean dead;

    ProcessLife(World world, Writer writer, BooleanSupplier connected) {
        this.world = world;
        this.writer = writer;
        this.connected = connected;
    }

    void end() {
        dead = true;
    }

    void requireAlive() {
        if (dead) {
            throw new Killed();
        }
    }

    @Override
    public void read() {
        requireAlive();
        if (!connected.getAsBoolean()) {
            throw UNAVAILABLE;
        }
    }

    /** The request takes a moment to arrive, during which anyone else may act. */
    @Override
    public <T> T write(String node, Supplier<String> what, Supplier<T> effect) {
        read();
        var strike = begin(node, WriteFault.Place.API, what);
        world.time.pass(world.time.between(1, 8));
        read();
        return land(strike, node, what, effect, UNAVAILABLE);
    }

    /** Counts a write, and injects any fault that is due before it. */
    WriteFault begin(String node, WriteFault.Place place, Supplier<String> what) {
        requireAlive();
        var strike = world.nextWrite(writer, node, place, what);
        strike.before().run();
        requireAlive();
        return strike;
    }

    <T> T land(WriteFault strike, String node, Supplier<String> what, Supplier<T> effect, RuntimeException failure) {
        world.time.tell(() -> writer + " " + (node == null ? "" : node + " ") + what.get());
        T result;
        try {
            result = strike.reply() == WriteFault.Reply.FAILED ? null : world.as(writer, effect);
        } catch (KubernetesClientException refusal) {
            world.time.tell(() -> "    refused with " + refusal.getCode());
            strike.after().run();
            requireAlive();
            throw refusal;
        }
        strike.after().run();
        requireAlive();
        if (strike.reply() != WriteFault.Reply.USUAL) {
            throw failure;
        }
        return result;
    }
}
