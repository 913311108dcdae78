package dev.gpunode.lab.sweep;

import java.util.function.Supplier;

/** The connection between a process and the API server. Faults are injected here. */
interface ApiConnection {
    ApiConnection PERFECT = new ApiConnection() {
        @Override
        public void read() {}

        @Override
        public <T> T write(String node, Supplier<String> what, Supplier<T> effect) {
            return effect.get();
        }
    };

    void read();

    /** @param node the node that the write concerns, or null */
    <T> T write(String node, Supplier<String> what, Supplier<T> effect);

    default void send(String node, Supplier<String> what, Runnable effect) {
        write(node, what, () -> {
            effect.run();
            return null;
        });
    }
}
