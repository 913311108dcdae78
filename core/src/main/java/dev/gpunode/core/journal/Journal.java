package dev.gpunode.core.journal;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.databind.JsonNode;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.VariableValues;
import dev.gpunode.core.stored.Stored;
import dev.gpunode.core.stored.StoredFormat;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * An open transition, stored on the Node in the same patch that pauses its labels. It holds everything that is needed to
 * finish or undo the transition. The agent closes the journal before it follows a newer spec.
 *
 * @param grant the id of the grant, or null for a first setup or a reapply that needs none
 * @param labels the earlier value of each paused label
 * @param from the target that was applied before, or null for a first setup
 * @param before the earlier driver of each PCI function
 * @param running the host's GPU clients that were running, and that the transition stops
 * @param acting true once host steps may have begun. From then on, only the agent may close the journal
 * @param scope the GPUs that the host steps disrupt. It is null in a journal of format 1
 * @param maintenance null if the transition is to reach or reapply a revision
 * @param rebootFrom the boot that the agent has to end with a reboot. Another boot ID proves that the reboot has happened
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
        Progress progress,
        @Nullable List<PciAddress> scope,
        @Nullable Maintenance maintenance,
        @Nullable String rebootFrom) {

    public static final StoredFormat<Journal> FORMAT = new StoredFormat<>(Journal.class, List.of(Journal::fromFormat1));

    private static final LoadingCache<String, Stored<Journal>> READ =
            Caffeine.newBuilder().maximumSize(128).executor(Runnable::run).build(FORMAT::read);

    public Journal {
        // The operator restores these labels for a lost agent, and it has more permissions than the agent.
        if (labels != null && !labels.keySet().stream().allMatch(key -> key.startsWith(DeployLabels.PREFIX))) {
            throw new IllegalArgumentException("it lists a label outside " + DeployLabels.PREFIX + "*");
        }
    }

    /** Format 2 stores hashes in place of the values of environment variables, and a typed cause in place of text. */
    public static void fromFormat1(JsonNode journal) {
        VariableValues.removeFrom(journal, "from", "to");
        Format1Causes.migrateProgress(journal.path("progress"));
    }

    public static Stored<Journal> read(@Nullable String annotation) {
        return annotation == null ? new Stored.Absent<>() : READ.get(annotation);
    }

    public String write() {
        var text = FORMAT.write(this);
        READ.put(text, new Stored.Present<>(this));
        return text;
    }

    /** Whether the transition leads to a target that the node has reached before. */
    @JsonIgnore
    public boolean isReapply() {
        return maintenance == null && to.reapplies(from);
    }

    /** Whether the transition is a reset or a reboot, which lead to the target that the node has already. */
    public boolean keepsTarget() {
        return maintenance != null && maintenance.purpose().keepsTarget();
    }

    public @Nullable Purpose purpose() {
        return maintenance == null ? null : maintenance.purpose();
    }

    /** Records that the reset or the reboot has happened. */
    public Journal withMaintenanceDone() {
        var done = maintenance != null && keepsTarget() ? maintenance.asDone() : maintenance;
        return copyWith(copy -> copy.maintenance = done);
    }

    /** Adds a reboot under a grant for which the whole node has been drained. */
    public Journal withReboot(@Nullable String drainedFor, String bootId) {
        return copyWith(copy -> {
            copy.grant = drainedFor;
            copy.rebootFrom = bootId;
        });
    }

    public Journal asActing() {
        return copyWith(copy -> copy.acting = true);
    }

    public Journal with(Progress newProgress) {
        return copyWith(copy -> copy.progress = newProgress);
    }

    public Journal withUsers(List<HostGpuClient> nowRunning, List<HostGpuClient> staysStopped) {
        return copyWith(copy -> {
            copy.running = nowRunning;
            copy.to = to.withStopped(staysStopped);
        });
    }

    public Journal withLabels(Map<String, String> newLabels) {
        return copyWith(copy -> copy.labels = newLabels);
    }

    /** A mutable copy of the components that can change while the journal is open. */
    private final class Copy {
        @Nullable
        String grant = grant();

        Map<String, String> labels = labels();
        ResolvedTarget to = to();
        List<HostGpuClient> running = running();
        boolean acting = acting();
        Progress progress = progress();

        @Nullable
        Maintenance maintenance = maintenance();

        @Nullable
        String rebootFrom = rebootFrom();
    }

    private Journal copyWith(Consumer<Copy> edit) {
        var copy = new Copy();
        edit.accept(copy);
        return new Journal(
                id,
                copy.grant,
                copy.labels,
                from,
                copy.to,
                before,
                copy.running,
                openedAt,
                copy.acting,
                copy.progress,
                scope,
                copy.maintenance,
                copy.rebootFrom);
    }
}
