package dev.gpunode.core.health;

import dev.gpunode.api.Messages;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.RepairAttempt;
import dev.gpunode.api.node.RepairAttempt.State;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.journal.Journal;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Keeps the list of resets and reboots in step with the journal, while one reading is applied. */
final class RepairLog {
    /** The period of health.maxRepairs. */
    static final Duration PERIOD = Duration.ofHours(24);

    /** How many of the reboots that an admin has requested are kept. */
    private static final int MAX_REQUESTED_REBOOTS = 5;

    private final Map<String, RepairAttempt> attempts = new LinkedHashMap<>();
    private final Set<String> notCarriedOut;
    private final Instant now;

    RepairLog(HealthState stored, Instant now) {
        stored.repairs().forEach(attempt -> attempts.put(attempt.id(), attempt));
        notCarriedOut = new HashSet<>(stored.notCarriedOut());
        this.now = now;
    }

    /** Counts an attempt before its first host write. Returns the GPUs that it has reset since the last reading. */
    List<PciAddress> follow(@Nullable Journal journal, @Nullable PastTransition ended) {
        var work = journal == null ? null : journal.maintenance();
        if (journal == null || work == null || !journal.keepsTarget() || !journal.acting() || ended != null) {
            return List.of();
        }
        var attempt = attempts.computeIfAbsent(
                journal.id(),
                id -> new RepairAttempt(
                        id,
                        work.purpose(),
                        work.devices(),
                        now.truncatedTo(ChronoUnit.SECONDS),
                        State.RUNNING,
                        null,
                        work.request()));
        if (attempt.state() != State.RUNNING || !work.done()) {
            return List.of();
        }
        attempts.put(attempt.id(), attempt.with(State.VERIFYING, null));
        return work.resets();
    }

    /** A repair has succeeded if its transition has, and its devices are present and have no fault. */
    void recordResults(
            @Nullable Journal journal,
            @Nullable PastTransition ended,
            FaultList list,
            Host host,
            HealthReading.@Nullable ResetReceipt receipt) {
        for (var attempt : List.copyOf(attempts.values())) {
            boolean isCurrent = journal != null && journal.id().equals(attempt.id());
            if (attempt.hasEnded() || (isCurrent && ended == null)) {
                continue;
            }
            if (attempt.state() == State.RUNNING
                    && (receipt == null || !receipt.id().equals(attempt.id()))) {
                notCarriedOut.add(attempt.id());
            }
            var cause = isCurrent && ended != null ? ended.cause() : "Its journal was lost.";
            for (var device : attempt.devices()) {
                boolean isMissing = host.at(device).isEmpty();
                if (!list.hasFaultOn(device) && (isMissing || cause != null)) {
                    var next = attempt.purpose().reboots() ? FaultClass.SERVICE : FaultClass.RESET;
                    var what = isMissing
                            ? "the device is missing after its repair"
                            : "the GPU did not return to service after its repair";
                    list.raise(Finding.of(device, Fault.Origin.REPAIR, "RepairFailed", next, what));
                }
            }
            var faulty = attempt.devices().stream().filter(list::hasFaultOn).toList();
            var failure = cause != null || faulty.isEmpty()
                    ? cause
                    : "Device " + Messages.some(faulty) + " still had a fault afterwards.";
            attempts.put(attempt.id(), attempt.with(failure == null ? State.SUCCEEDED : State.FAILED, failure));
        }
    }

    List<String> notCarriedOutAmong(List<RepairAttempt> kept) {
        return kept.stream()
                .map(RepairAttempt::id)
                .filter(notCarriedOut::contains)
                .toList();
    }

    void forgetEnded() {
        attempts.values().removeIf(RepairAttempt::hasEnded);
    }

    /**
     * Returns the attempts to keep. Those on a device stay while it has a fault, so that a GPU which needs service is
     * not repaired again a day later. Those for a reboot request stay until its boot ends.
     */
    List<RepairAttempt> recent(FaultList list, String bootId) {
        var kept = new ArrayList<>(attempts.values());
        kept.removeIf(attempt -> hasExpired(attempt) && !stillMatters(attempt, list, bootId));
        var requested =
                kept.stream().filter(attempt -> attempt.request() != null).toList();
        kept.removeAll(requested.subList(0, Math.max(0, requested.size() - MAX_REQUESTED_REBOOTS)));
        return kept;
    }

    private boolean hasExpired(RepairAttempt attempt) {
        return attempt.hasEnded() && attempt.startedAt().plus(PERIOD).isBefore(now);
    }

    private static boolean stillMatters(RepairAttempt attempt, FaultList list, String bootId) {
        return attempt.devices().stream().anyMatch(list::hasFaultOn)
                || (attempt.request() != null && attempt.request().startsWith(bootId));
    }
}
