package dev.gpunode.core.journal;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.databind.JsonNode;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.VariableValues;
import dev.gpunode.core.stored.Stored;
import dev.gpunode.core.stored.StoredFormat;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * An open transition, stored on the Node in the same patch that pauses its labels. It holds all that is needed to finish
 * or undo the transition, and is carried through before any target is read again.
 *
 * @param grant null for a first set-up, and for putting back the applied target
 * @param labels each paused label's earlier value
 * @param before each PCI function's earlier driver
 * @param running the host's own GPU users that were running, and that the transition stops
 * @param acting true once host steps may have begun; from then on only the agent may close the journal
 */
public record Journal(
        String id,
        @Nullable String grant,
        Map<String, String> labels,
        @Nullable ResolvedTarget from,
        ResolvedTarget to,
        List<DriverBinding> before,
        List<HostGpuClient> running,
        Instant openedAt,
        boolean acting,
        Progress progress) {

    public static final StoredFormat<Journal> FORMAT = new StoredFormat<>(Journal.class, List.of(Journal::fromFormat1));

    private static final LoadingCache<String, Stored<Journal>> READ =
            Caffeine.newBuilder().maximumSize(128).executor(Runnable::run).build(FORMAT::read);

    public Journal {
        // The operator restores these on a lost agent's behalf, with wider rights than the agent has.
        if (labels != null && !labels.keySet().stream().allMatch(key -> key.startsWith(DeployLabels.PREFIX))) {
            throw new IllegalArgumentException("it lists a label outside " + DeployLabels.PREFIX + "*");
        }
    }

    /** Format 2 has hashes in place of the variables' values. */
    public static void fromFormat1(JsonNode journal) {
        VariableValues.removeFrom(journal, "from", "to");
    }

    public static Stored<Journal> read(@Nullable String annotation) {
        return annotation == null ? new Stored.Absent<>() : READ.get(annotation);
    }

    public String write() {
        var text = FORMAT.write(this);
        READ.put(text, new Stored.Present<>(this));
        return text;
    }

    /** Whether it leads to the target that the node has already reached once. */
    @JsonIgnore
    public boolean isReapply() {
        return from != null
                && from.revision().equals(to.revision())
                && !from.cards().isEmpty();
    }

    public Journal asActing() {
        return new Journal(id, grant, labels, from, to, before, running, openedAt, true, progress);
    }

    public Journal with(Progress newProgress) {
        return new Journal(id, grant, labels, from, to, before, running, openedAt, acting, newProgress);
    }

    public Journal withUsers(List<HostGpuClient> nowRunning, List<HostGpuClient> staysStopped) {
        return new Journal(
                id, grant, labels, from, to.withStopped(staysStopped), before, nowRunning, openedAt, acting, progress);
    }

    public Journal withLabels(Map<String, String> newLabels) {
        return new Journal(id, grant, newLabels, from, to, before, running, openedAt, acting, progress);
    }
}
