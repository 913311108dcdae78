package dev.gpunode.core.health;

import dev.gpunode.api.Messages;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.HealthSettings;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.RepairAttempt;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.Health;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.journal.Maintenance;
import dev.gpunode.core.nvidia.Nvidia;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Chooses the next repair: a reset of the GPU, then a reboot if the policy allows it, and then none.
 *
 * @param applied the node's target, which tells the GPUs that gpunode manages
 */
public record RepairLadder(
        HealthState state,
        HealthSettings settings,
        Host host,
        HealthReading reading,
        @Nullable ResolvedTarget applied) {

    /** What to do about one device. */
    private sealed interface Rung {
        record Reset(List<PciAddress> together) implements Rung {}

        record Reboot() implements Rung {}

        /** The GPU can be reset when its driver is running again, and has said which GPUs are linked to it. */
        record Wait() implements Rung {}

        record Service(String why) implements Rung {}
    }

    /** A reboot repairs every device that a reset would, so it comes first. Otherwise the GPUs are reset one after another. */
    public Optional<Maintenance> next() {
        if (!settings.allowsRepairs()) {
            return Optional.empty();
        }
        var rungs = new TreeMap<PciAddress, Rung>();
        devices().forEach(device -> rungs.put(device, rungOf(device)));
        rungs.values().removeIf(Rung.Service.class::isInstance);
        var repairable = List.copyOf(rungs.keySet());
        if (rungs.values().stream().anyMatch(Rung.Reboot.class::isInstance)) {
            return Optional.of(Maintenance.reboot(Purpose.REBOOT_TO_REPAIR, repairable, null));
        }
        for (var rung : rungs.values()) {
            if (rung instanceof Rung.Reset reset) {
                return Optional.of(Maintenance.reset(
                        repairable.stream().filter(reset.together::contains).toList(), reset.together));
            }
        }
        return Optional.empty();
    }

    /** A repair waits if the same one could not be carried out a moment ago, or if its GPU may only be slow to return to service. */
    public boolean isDue(Maintenance repair, Instant now) {
        var limit = now.minus(HealthState.RETRY_DELAY);
        return repair.devices().stream()
                .anyMatch(device ->
                        !mayOnlyBeSlow(device, limit) && !failedToStartAfter(limit, device, repair.purpose()));
    }

    /** Whether the device has no fault apart from a recent failure to return to service after a repair. */
    private boolean mayOnlyBeSlow(PciAddress device, Instant limit) {
        return state.faultsOf(device).stream()
                .allMatch(fault ->
                        fault.source() == Fault.Origin.REPAIR && !fault.since().isBefore(limit));
    }

    private boolean failedToStartAfter(Instant limit, PciAddress device, Purpose purpose) {
        return state.repairs().stream()
                .filter(attempt ->
                        attempt.purpose() == purpose && attempt.devices().contains(device))
                .anyMatch(attempt ->
                        !state.wasCarriedOut(attempt) && attempt.startedAt().isAfter(limit));
    }

    /** Says why nothing is left to try, if that is so for every faulty device. */
    public Optional<String> whyServiceIsNeeded() {
        if (settings.action() != Health.Action.REPAIR
                || state.repairs().stream().anyMatch(attempt -> !attempt.hasEnded())) {
            return Optional.empty();
        }
        var reasons = new ArrayList<String>();
        for (var device : devices()) {
            if (!(rungOf(device) instanceof Rung.Service service)) {
                return Optional.empty();
            }
            reasons.add("Device " + device + " " + service.why + ".");
        }
        return reasons.isEmpty() ? Optional.empty() : Optional.of(Messages.clip(String.join(" ", reasons), 1000));
    }

    private List<PciAddress> devices() {
        return state.faults().stream().map(Fault::device).distinct().sorted().toList();
    }

    private Rung rungOf(PciAddress device) {
        var faults = state.faultsOf(device);
        var worst = Collections.max(faults.stream().map(Fault::faultClass).toList());
        var attempts = attemptsOn(
                device, Collections.min(faults.stream().map(Fault::since).toList()));
        // An attempt that never reached the device says nothing about it. But if a reset cannot even start, a reboot is
        // more likely to work.
        var last = attempts.stream()
                .filter(attempt -> state.wasCarriedOut(attempt)
                        || (settings.reboots() && !attempt.purpose().reboots()))
                .reduce((earlier, later) -> later)
                .orElse(null);
        boolean lastFailed = last != null && last.state() == RepairAttempt.State.FAILED;
        if (last != null && lastFailed && last.purpose().reboots()) {
            return new Rung.Service("was not repaired by a reboot");
        }
        if (worst == FaultClass.SERVICE) {
            return new Rung.Service("has a fault that neither a reset nor a reboot repairs");
        }
        if (!isManaged(device)) {
            return new Rung.Service("has no workload from a policy, so gpunode does not repair it");
        }
        if (hasReachedLimit(attempts)) {
            return new Rung.Service("has had " + Messages.count(attempts.size(), "repair")
                    + " within 24 hours, and spec.health.maxRepairs allows no more");
        }
        var reset = worst == FaultClass.RESET && !lastFailed ? resetOf(device) : Optional.<Rung>empty();
        var cause = lastFailed
                ? "was not repaired by a reset, and needs a reboot"
                : worst == FaultClass.RESET ? "cannot be reset on this host, and needs a reboot" : "needs a reboot";
        return reset.orElse(
                settings.reboots()
                        ? new Rung.Reboot()
                        : new Rung.Service(cause + ", but spec.rollout.reboots is Never"));
    }

    /**
     * A device gets only so many repairs, whether or not they seem to succeed.
     *
     * @implNote Rule: max-repairs
     */
    private boolean hasReachedLimit(List<RepairAttempt> attempts) {
        return attempts.size() >= settings.maxRepairs();
    }

    /**
     * Returns the attempts that count toward health.maxRepairs. The period is counted back from the start of the fault,
     * so the answer does not change as time passes.
     */
    private List<RepairAttempt> attemptsOn(PciAddress device, Instant faultySince) {
        return state.repairs().stream()
                .filter(attempt -> attempt.devices().contains(device)
                        && attempt.startedAt().plus(RepairLog.PERIOD).isAfter(faultySince))
                .toList();
    }

    /** Every GPU that is reset with this one must be managed too. */
    private Optional<Rung> resetOf(PciAddress device) {
        var gpu = host.at(device).filter(found -> found.isGpu() && found.responding() && found.isOn(Nvidia.DRIVER));
        if (gpu.filter(this::mustWait).isPresent()) {
            return Optional.of(new Rung.Wait());
        }
        var together = gpu.flatMap(found -> ResetRules.groupOf(found, host, reading));
        return together.filter(group -> group.stream().allMatch(this::isManaged))
                .map(Rung.Reset::new);
    }

    private boolean mustWait(PciFunction gpu) {
        boolean awaitsLinks = reading.awaitsSmi() && !reading.nvLinks().containsKey(gpu.address());
        return host.toolsFor(gpu).isEmpty() || (awaitsLinks && ResetRules.dependsOnLinks(gpu, host));
    }

    /** An NVSwitch serves all GPUs of its board. */
    private boolean isManaged(PciAddress device) {
        var cards = applied == null ? List.<ResolvedTarget.Card>of() : applied.cards();
        boolean isSwitch = host.fabric().switches().contains(device);
        return cards.stream()
                .anyMatch(card -> card.workload() != Workload.UNMANAGED
                        && !card.staysAsItWas()
                        && (isSwitch || card.address().equals(device)));
    }
}
