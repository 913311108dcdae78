package dev.gpunode.core.host;

import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The settings of a container runtime that decide whether a pod can get a GPU. Null means that a setting is not given.
 *
 * @param handlers the program of each runtime handler, which is empty where none is named
 */
public record RuntimeSettings(
        Map<String, String> handlers,
        @Nullable String defaultHandler,
        @Nullable Boolean cdi) {
    public static final RuntimeSettings NONE = new RuntimeSettings(Map.of(), null, null);

    /** Merges the settings of a file that is read later, key by key. */
    public RuntimeSettings overlaidBy(RuntimeSettings later) {
        var merged = new TreeMap<>(handlers);
        later.handlers.forEach(
                (name, program) -> merged.merge(name, program, (old, next) -> next.isEmpty() ? old : next));
        var handler = later.defaultHandler == null ? defaultHandler : later.defaultHandler;
        return new RuntimeSettings(merged, handler, later.cdi == null ? cdi : later.cdi);
    }

    /** How containerd migrates an older section into a newer one. It takes the handlers whole from one of the two. */
    RuntimeSettings completedFrom(RuntimeSettings older) {
        return new RuntimeSettings(handlers.isEmpty() ? older.handlers : Map.of(), older.defaultHandler, older.cdi)
                .overlaidBy(this);
    }
}
