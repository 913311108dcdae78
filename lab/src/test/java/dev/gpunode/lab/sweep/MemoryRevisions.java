package dev.gpunode.lab.sweep;

import dev.gpunode.core.history.Revision;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The ControllerRevisions of a {@link MemoryCluster}. Nothing watches them. */
final class MemoryRevisions {

    private final Map<String, Revision> stored = new TreeMap<>();
    private long version;

    List<Revision> list() {
        return List.copyOf(stored.values());
    }

    Revision create(Revision revision) {
        if (stored.containsKey(revision.name())) {
            throw MemoryCluster.CONFLICT;
        }
        return put(revision);
    }

    Revision writeOutcome(Revision read) {
        var current = stored.get(read.name());
        if (current == null) {
            throw MemoryCluster.GONE;
        }
        if (!current.version().equals(read.version())) {
            throw MemoryCluster.CONFLICT;
        }
        return current.outcome().equals(read.outcome()) ? current : put(current.with(read.result()));
    }

    void delete(Revision revision) {
        stored.remove(revision.name());
    }

    void adopt(MemoryRevisions other) {
        stored.putAll(other.stored);
        version = other.version;
    }

    private Revision put(Revision revision) {
        var written = revision.atVersion(Long.toString(++version));
        stored.put(written.name(), written);
        return written;
    }
}
