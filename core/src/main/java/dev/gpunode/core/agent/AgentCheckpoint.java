package dev.gpunode.core.agent;

import com.fasterxml.jackson.databind.JsonNode;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.core.health.HealthState;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.journal.Format1Causes;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.RevisionAliases;
import dev.gpunode.core.operand.VariableValues;
import dev.gpunode.core.plan.state.LastAppliedState;
import dev.gpunode.core.stored.Stored;
import dev.gpunode.core.stored.StoredFormat;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The content of the agent's state file. The file is on the host, so it outlives the Node object.
 *
 * @param applied the last target that the host has reached
 * @param verifiedBoot the last boot in which the host matched the applied target
 * @param journal a copy of the annotation, saved before any host step
 * @param labels the value that each label had when it was last paused
 * @param created the deploy labels that the agent has created
 * @param lost the cards that have been missing at some time since the plugins last started
 * @param firstSeen the binding of each PCI function before gpunode first changed it
 * @param retry the last value of the retry annotation that the agent has acted on
 * @param orphanedSince since when another tool's pause has had no owner, if the policy asks to restore such labels
 * @param driverWithoutPod the driver container whose operand label was lost, as happens when the Node is deleted
 * @param health null until the state file is first saved by a release that looks for faults
 * @param soak the last change, while rollout.soak has not passed since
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
        @Nullable String driverWithoutPod,
        @Nullable HealthState health,
        @Nullable Soak soak) {

    public static final StoredFormat<AgentCheckpoint> FORMAT =
            new StoredFormat<>(AgentCheckpoint.class, List.of(AgentCheckpoint::fromFormat1));
    public static final String DIRECTORY = "var/lib/gpunode";
    public static final String PATH = DIRECTORY + "/state.json";

    private static final int MAX_HISTORY = 10;
    private static final AgentCheckpoint EMPTY = new AgentCheckpoint(
            null, null, null, Map.of(), List.of(), List.of(), List.of(), List.of(), null, List.of(), null, null, null,
            null, null);

    /** The file is read for every decision, and seldom changes. */
    private static final LoadingCache<String, Stored<AgentCheckpoint>> PARSED =
            Caffeine.newBuilder().maximumSize(16).executor(Runnable::run).build(FORMAT::read);

    /**
     * A running device plugin lists too few devices.
     *
     * @param since when the agent noticed, or null once it has asked for a restart
     */
    public record Shortage(@Nullable Instant since, int restarts) {}

    /** A mutable copy of the components, for {@link #with}. */
    final class Copy {
        @Nullable
        ResolvedTarget applied = applied();

        @Nullable
        String verifiedBoot = verifiedBoot();

        @Nullable
        Journal journal = journal();

        Map<String, String> labels = labels();
        List<String> created = created();
        List<PciAddress> lost = lost();
        List<DriverBinding> firstSeen = firstSeen();
        List<Failure> failures = failures();

        @Nullable
        String retry = retry();

        List<PastTransition> history = history();

        @Nullable
        Instant orphanedSince = orphanedSince();

        @Nullable
        Shortage shortage = shortage();

        @Nullable
        String driverWithoutPod = driverWithoutPod();

        @Nullable
        HealthState health = health();

        @Nullable
        Soak soak = soak();
    }

    /** Returns a copy with some components changed: {@code with(copy -> copy.journal = null)}. */
    AgentCheckpoint with(Consumer<Copy> edit) {
        var copy = new Copy();
        edit.accept(copy);
        return new AgentCheckpoint(
                copy.applied,
                copy.verifiedBoot,
                copy.journal,
                copy.labels,
                copy.created,
                copy.lost,
                copy.firstSeen,
                copy.failures,
                copy.retry,
                copy.history,
                copy.orphanedSince,
                copy.shortage,
                copy.driverWithoutPod,
                copy.health,
                copy.soak);
    }

    /** Rebuilds what the last report tells, for a host that has no state file, such as one whose disk was replaced. */
    static AgentCheckpoint fromReport(@Nullable AgentReport report, @Nullable String retry) {
        return EMPTY.with(copy -> {
            copy.retry = retry;
            if (report != null) {
                copy.applied = report.applied() == null ? null : RevisionAliases.migrate(report.applied());
                copy.history = report.history();
            }
        });
    }

    private static void fromFormat1(JsonNode checkpoint) {
        VariableValues.removeFrom(checkpoint, "applied");
        Journal.fromFormat1(checkpoint.path("journal"));
        checkpoint.path("failures").forEach(Format1Causes::migrateFailure);
        checkpoint.path("history").forEach(Format1Causes::migratePastTransition);
    }

    public static Stored<AgentCheckpoint> read(@Nullable String text) {
        return text == null ? new Stored.Absent<>() : PARSED.get(text);
    }

    public String write() {
        var text = FORMAT.write(this);
        PARSED.put(text, new Stored.Present<>(this));
        return text;
    }

    /** Returns what the planner needs to know about the past. */
    public LastAppliedState past(Host host) {
        boolean leftHalfway = false;
        for (var ended : history) {
            boolean grantedSuccess =
                    ended.outcome() == PastTransition.Outcome.SUCCEEDED && ended.grant() != null && !ended.keptTarget();
            leftHalfway = ended.outcome() == PastTransition.Outcome.ROLLBACK_FAILED || (leftHalfway && !grantedSuccess);
        }
        return new LastAppliedState(applied, firstSeen, lost, host.bootId().equals(verifiedBoot), leftHalfway);
    }

    /** Whether a card still has to be restored, because it was missing when the others were. */
    boolean hasPendingRestore() {
        return applied != null
                && applied.assignment().restores()
                && applied.cards().stream().anyMatch(card -> !card.functions().isEmpty());
    }

    boolean hasEnded(Journal open) {
        return endOf(open).isPresent();
    }

    Optional<PastTransition> endOf(Journal open) {
        return history.stream().filter(past -> past.id().equals(open.id())).findFirst();
    }

    /** Returns the revisions that count as failed on this host. */
    List<String> failedRevisions() {
        var ofSoak = Stream.ofNullable(soak).filter(Soak::hasFailed).map(Soak::revision);
        return Stream.concat(failures.stream().map(Failure::revision), ofSoak)
                .distinct()
                .toList();
    }

    /** Returns the last transitions that happened in this boot, out of the last {@code count}. */
    Stream<PastTransition> recentInBoot(int count, String bootId) {
        var recent = history.stream().skip(Math.max(0, history.size() - count));
        return recent.filter(past -> past.bootId().equals(bootId));
    }

    Optional<Failure> failureOf(String revision) {
        return failures.stream().filter(it -> it.revision().equals(revision)).findFirst();
    }

    /** Adds the earlier bindings of a journal to {@link #firstSeen}, unless it is for a reset or a reboot. */
    AgentCheckpoint withFirstSeenOf(Journal open) {
        return withFirstSeen(open.keepsTarget() ? List.of() : open.before());
    }

    /** Adds bindings to {@link #firstSeen}. The earliest binding and the earliest partitioning of each device are kept. */
    AgentCheckpoint withFirstSeen(List<DriverBinding> bindings) {
        var known = new LinkedHashMap<String, DriverBinding>();
        Stream.concat(firstSeen.stream(), bindings.stream())
                .forEach(binding ->
                        known.merge(binding.address() + " " + binding.deviceId(), binding, AgentCheckpoint::merge));
        return with(copy -> copy.firstSeen = List.copyOf(known.values()));
    }

    private static DriverBinding merge(DriverBinding first, DriverBinding later) {
        if (later.division() == null) {
            return first;
        }
        return first.with(
                first.division() == null ? later.division() : first.division().or(later.division()));
    }

    /** Copies an open journal, and remembers the earlier labels and bindings beyond its end. */
    AgentCheckpoint withJournal(Journal open) {
        return withFirstSeenOf(open).with(copy -> {
            copy.journal = open;
            copy.labels = new TreeMap<>(labels);
            copy.labels.putAll(open.labels());
        });
    }

    /** Records that the host matches the target. Once all cards are restored to their first bindings, gpunode stops managing them. */
    AgentCheckpoint reached(ResolvedTarget target, Host host) {
        return with(copy -> {
            copy.applied = target;
            copy.verifiedBoot = host.bootId();
            // A failed first setup leaves a target with no cards. Reaching that says nothing about the revision.
            boolean proven = !target.cards().isEmpty() || target.assignment().restores();
            copy.failures = (proven ? failuresExcept(target.revision()) : failures.stream())
                    .map(Failure::recovered)
                    .toList();
            if (target.assignment().restores() && target.cards().stream().allMatch(host::has)) {
                copy.firstSeen = List.of();
                var unmanaged = target.cards().stream()
                        .map(card -> Card.fromPolicy(card.address(), card.deviceId(), card.workload(), List.of()));
                copy.applied = target.withCards(unmanaged.toList());
            }
        });
    }

    AgentCheckpoint plusLost(List<PciAddress> cards) {
        return with(copy -> copy.lost =
                Stream.concat(lost.stream(), cards.stream()).distinct().toList());
    }

    /** Adds the cards of the applied target that are missing now to {@link #lost}. */
    AgentCheckpoint plusMissingCards(Host host) {
        var missing = past(host).missingFrom(host);
        return plusLost(missing.stream().map(Card::address).toList());
    }

    AgentCheckpoint plusFailure(Failure failure) {
        return with(copy -> copy.failures = Stream.concat(failuresExcept(failure.revision()), Stream.of(failure))
                .toList());
    }

    AgentCheckpoint plusHistory(PastTransition transition) {
        var kept = history.stream().skip(Math.max(0, history.size() + 1 - MAX_HISTORY));
        return with(copy ->
                copy.history = Stream.concat(kept, Stream.of(transition)).toList());
    }

    private Stream<Failure> failuresExcept(String revision) {
        return failures.stream().filter(failure -> !failure.revision().equals(revision));
    }
}
