package dev.gpunode.core.agent;

import com.fasterxml.jackson.databind.JsonNode;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.RevisionAliases;
import dev.gpunode.core.operand.VariableValues;
import dev.gpunode.core.plan.LastAppliedState;
import dev.gpunode.core.stored.Stored;
import dev.gpunode.core.stored.StoredFormat;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The agent's memory on the host, which outlives the Node object.
 *
 * @param verifiedBoot the last boot in which the applied target was seen in place
 * @param journal a copy of the annotation, saved before any host step
 * @param labels the value that each label had when it was last paused
 * @param created the deploy labels that the agent created
 * @param lost the cards that have been missing since the plugins last started
 * @param orphanedSince since when another tool's pause has been without that tool, if it is to be restored
 * @param driverWithoutPod the driver container whose pod has lost its label, as it does when the Node is deleted
 * @param retry the value of the retry annotation that has been acted on
 */
public record AgentCheckpoint(
        @Nullable ResolvedTarget applied,
        @Nullable String verifiedBoot,
        @Nullable Journal journal,
        Map<String, String> labels,
        List<String> created,
        List<PciAddress> lost,
        List<DriverBinding> firstSeen,
        List<Failure> failures,
        @Nullable String retry,
        List<PastTransition> history,
        @Nullable Instant orphanedSince,
        @Nullable Shortage shortage,
        @Nullable String driverWithoutPod) {

    public static final StoredFormat<AgentCheckpoint> FORMAT =
            new StoredFormat<>(AgentCheckpoint.class, List.of(AgentCheckpoint::fromFormat1));
    public static final String DIRECTORY = "var/lib/gpunode";
    public static final String PATH = DIRECTORY + "/state.json";

    private static final int HISTORY = 10;
    /** The file is read on every pass, and seldom changes. */
    private static final LoadingCache<String, Stored<AgentCheckpoint>> READ =
            Caffeine.newBuilder().maximumSize(16).executor(Runnable::run).build(FORMAT::read);

    /**
     * A plugin that runs, and lists too few devices.
     *
     * @param since null once its restart has been asked for
     */
    public record Shortage(@Nullable Instant since, int restarts) {}

    /** For a host with no mirror: the status stands in for it, where an earlier disk left one. */
    static AgentCheckpoint standIn(@Nullable AgentReport report, @Nullable String retry) {
        return new AgentCheckpoint(
                report == null || report.applied() == null ? null : RevisionAliases.migrate(report.applied()),
                null,
                null,
                Map.of(),
                List.of(),
                List.of(),
                List.of(),
                List.of(),
                retry,
                report == null ? List.of() : report.history(),
                null,
                null,
                null);
    }

    private static void fromFormat1(JsonNode checkpoint) {
        VariableValues.removeFrom(checkpoint, "applied");
        Journal.fromFormat1(checkpoint.path("journal"));
    }

    public static Stored<AgentCheckpoint> read(@Nullable String text) {
        return text == null ? new Stored.Absent<>() : READ.get(text);
    }

    public String write() {
        var text = FORMAT.write(this);
        READ.put(text, new Stored.Present<>(this));
        return text;
    }

    public LastAppliedState past(Host host) {
        boolean leftHalfway = false;
        for (var ended : history) {
            leftHalfway = ended.outcome() == PastTransition.Outcome.ROLLBACK_FAILED
                    || (leftHalfway && !(ended.outcome() == PastTransition.Outcome.SUCCEEDED && ended.grant() != null));
        }
        return new LastAppliedState(applied, firstSeen, lost, host.bootId().equals(verifiedBoot), leftHalfway);
    }

    boolean isUnused() {
        return applied == null && history.isEmpty();
    }

    /** Whether a card was missing when the others were restored. */
    boolean owesARestore() {
        return applied != null
                && applied.assignment().restores()
                && applied.cards().stream().anyMatch(card -> !card.functions().isEmpty());
    }

    boolean hasEnded(Journal open) {
        return history.stream().anyMatch(past -> past.id().equals(open.id()));
    }

    Optional<Failure> failedRollback() {
        return failures.stream().filter(Failure::halfChanged).findFirst();
    }

    Optional<Failure> failureOf(String revision) {
        return failures.stream()
                .filter(failure -> failure.revision().equals(revision))
                .findFirst();
    }

    /** Keeps the earliest binding and division of each device. */
    AgentCheckpoint having(List<DriverBinding> bindings) {
        var known = new LinkedHashMap<String, DriverBinding>();
        Stream.concat(firstSeen.stream(), bindings.stream())
                .forEach(b -> known.merge(
                        b.address() + " " + b.deviceId(),
                        b,
                        (first, later) -> later.division() == null
                                ? first
                                : first.with(
                                        first.division() == null
                                                ? later.division()
                                                : first.division().or(later.division()))));
        return new AgentCheckpoint(
                applied,
                verifiedBoot,
                journal,
                labels,
                created,
                lost,
                List.copyOf(known.values()),
                failures,
                retry,
                history,
                orphanedSince,
                shortage,
                driverWithoutPod);
    }

    AgentCheckpoint withJournal(@Nullable Journal open) {
        var earlier = new TreeMap<>(labels);
        earlier.putAll(open == null ? Map.of() : open.labels());
        return new AgentCheckpoint(
                applied,
                verifiedBoot,
                open,
                earlier,
                created,
                lost,
                firstSeen,
                failures,
                retry,
                history,
                orphanedSince,
                shortage,
                driverWithoutPod);
    }

    /** The host was read back and matches the target. One that was restored, with no card missing, is no longer ours to keep in place. */
    AgentCheckpoint reached(ResolvedTarget target, Host host) {
        var bootId = host.bootId();
        var others = failures.stream()
                .filter(f -> !f.revision().equals(target.revision()))
                .map(Failure::mended)
                .toList();
        if (target.assignment().restores() && target.cards().stream().allMatch(host::has)) {
            var released = target.cards().stream()
                    .map(card -> new ResolvedTarget.Card(card.address(), card.deviceId(), card.workload(), List.of()))
                    .toList();
            return new AgentCheckpoint(
                    target.withCards(released),
                    bootId,
                    journal,
                    labels,
                    created,
                    lost,
                    List.of(),
                    others,
                    retry,
                    history,
                    orphanedSince,
                    shortage,
                    driverWithoutPod);
        }
        return new AgentCheckpoint(
                target,
                bootId,
                journal,
                labels,
                created,
                lost,
                firstSeen,
                others,
                retry,
                history,
                orphanedSince,
                shortage,
                driverWithoutPod);
    }

    AgentCheckpoint withOrphanedSince(@Nullable Instant since) {
        return new AgentCheckpoint(
                applied,
                verifiedBoot,
                journal,
                labels,
                created,
                lost,
                firstSeen,
                failures,
                retry,
                history,
                since,
                shortage,
                driverWithoutPod);
    }

    AgentCheckpoint withShortage(@Nullable Shortage found) {
        return new AgentCheckpoint(
                applied,
                verifiedBoot,
                journal,
                labels,
                created,
                lost,
                firstSeen,
                failures,
                retry,
                history,
                orphanedSince,
                found,
                driverWithoutPod);
    }

    AgentCheckpoint withDriverWithoutPod(@Nullable String container) {
        return new AgentCheckpoint(
                applied,
                verifiedBoot,
                journal,
                labels,
                created,
                lost,
                firstSeen,
                failures,
                retry,
                history,
                orphanedSince,
                shortage,
                container);
    }

    AgentCheckpoint withCreated(List<String> keys) {
        return new AgentCheckpoint(
                applied,
                verifiedBoot,
                journal,
                labels,
                keys,
                lost,
                firstSeen,
                failures,
                retry,
                history,
                orphanedSince,
                shortage,
                driverWithoutPod);
    }

    AgentCheckpoint withLost(List<PciAddress> cards) {
        return new AgentCheckpoint(
                applied,
                verifiedBoot,
                journal,
                labels,
                created,
                cards,
                firstSeen,
                failures,
                retry,
                history,
                orphanedSince,
                shortage,
                driverWithoutPod);
    }

    /** Adds the applied target's cards that are missing now. */
    AgentCheckpoint notingLost(Host host) {
        var missing = past(host).missingFrom(host).stream()
                .map(ResolvedTarget.Card::address)
                .toList();
        return withLost(
                Stream.concat(lost.stream(), missing.stream()).distinct().toList());
    }

    AgentCheckpoint withApplied(@Nullable ResolvedTarget target) {
        return new AgentCheckpoint(
                target,
                verifiedBoot,
                journal,
                labels,
                created,
                lost,
                firstSeen,
                failures,
                retry,
                history,
                orphanedSince,
                shortage,
                driverWithoutPod);
    }

    AgentCheckpoint withFailures(List<Failure> kept, @Nullable String retried) {
        return new AgentCheckpoint(
                applied,
                verifiedBoot,
                journal,
                labels,
                created,
                lost,
                firstSeen,
                kept,
                retried,
                history,
                orphanedSince,
                shortage,
                driverWithoutPod);
    }

    AgentCheckpoint failed(Failure failure) {
        var others = failures.stream().filter(f -> !f.revision().equals(failure.revision()));
        return withFailures(Stream.concat(others, Stream.of(failure)).toList(), retry);
    }

    AgentCheckpoint ended(PastTransition transition) {
        var kept = history.stream().skip(Math.max(0, history.size() + 1 - HISTORY));
        var latest = Stream.concat(kept, Stream.of(transition)).toList();
        return new AgentCheckpoint(
                applied,
                verifiedBoot,
                journal,
                labels,
                created,
                lost,
                firstSeen,
                failures,
                retry,
                latest,
                orphanedSince,
                shortage,
                driverWithoutPod);
    }
}
