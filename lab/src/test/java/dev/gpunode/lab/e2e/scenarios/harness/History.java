package dev.gpunode.lab.e2e.scenarios.harness;

import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.client.Watcher;
import io.fabric8.kubernetes.client.WatcherException;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** Every version of the watched objects, in the API server's order. Unlike polling, it misses none. */
public final class History<T> implements Watcher<T> {
    private final List<T> versions = new CopyOnWriteArrayList<>();
    private volatile WatcherException broken;

    /** The lab has one etcd, so these numbers order the writes to objects of all kinds. */
    public static long version(HasMetadata object) {
        return Long.parseLong(object.getMetadata().getResourceVersion());
    }

    public List<T> all() {
        if (broken != null) {
            throw new IllegalStateException("The watch broke, so versions are missing", broken);
        }
        return List.copyOf(versions);
    }

    @Override
    public void eventReceived(Action action, T version) {
        if (action == Action.ADDED || action == Action.MODIFIED) {
            versions.add(version);
        }
    }

    @Override
    public void onClose(WatcherException cause) {
        broken = cause;
    }
}
