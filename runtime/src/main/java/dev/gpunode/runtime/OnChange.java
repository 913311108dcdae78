package dev.gpunode.runtime;

import io.fabric8.kubernetes.client.informers.ResourceEventHandler;
import java.util.function.BiPredicate;

/** Runs an action when an informer sees that an object was added or deleted, or that an update matters. */
public record OnChange<T>(Runnable wake, BiPredicate<T, T> matters) implements ResourceEventHandler<T> {
    public OnChange(Runnable wake) {
        this(wake, (before, after) -> true);
    }

    @Override
    public void onAdd(T added) {
        wake.run();
    }

    @Override
    public void onUpdate(T before, T after) {
        if (matters.test(before, after)) {
            wake.run();
        }
    }

    @Override
    public void onDelete(T deleted, boolean finalStateUnknown) {
        wake.run();
    }
}
