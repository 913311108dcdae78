package dev.gpunode.lab.simulator.host;

import java.time.Duration;
import java.util.List;
import java.util.NavigableMap;
import java.util.Optional;

/** Everything that the sweep's host leaves out of {@link ContainerHost}. The end-to-end scenarios cover these details. */
interface SimplifiedHost extends ContainerHost {
    /** Only GPUs, NVSwitches and vGPUs are advertised. */
    @Override
    default List<Allocatable> otherFunctionsOnVfio() {
        return List.of();
    }

    /** The toolkit writes only its drop-in file. */
    @Override
    default Optional<RuntimeHandlers> containerRuntime() {
        return Optional.empty();
    }

    /** Faults kill containers through the kubelet. */
    @Override
    default boolean wasKilled(int pid) {
        return false;
    }

    /** The device file exists as soon as its module is loaded. */
    @Override
    default boolean hasUvmDevice() {
        return isLoaded("nvidia_uvm");
    }

    /** A build lasts until the kubelet's next sync, whose time is random. */
    @Override
    default Duration buildTime() {
        return Duration.ZERO;
    }

    @Override
    default Duration functionDelay() {
        return Duration.ZERO;
    }

    /** Operands always wait for the agent. */
    @Override
    default boolean isUnattended() {
        return false;
    }

    @Override
    default void createDirectory(String path) {
        // Only files are stored.
    }

    NavigableMap<String, String> files();

    boolean put(String path, String text);

    @Override
    default boolean exists(String path) {
        return files().containsKey(relative(path));
    }

    @Override
    default Optional<String> read(String path) {
        return Optional.ofNullable(files().get(relative(path)));
    }

    @Override
    default void write(String path, String text) {
        put(relative(path), text);
    }

    @Override
    default boolean delete(String path) {
        return put(relative(path), null);
    }

    private static String relative(String path) {
        return path.startsWith("/") ? path.substring(1) : path;
    }
}
