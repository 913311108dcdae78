package dev.gpunode.core.health;

import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.HealthSettings;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.nvidia.Nvidia;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Applies a reading to the stored health of a host. Applying the same reading twice changes nothing.
 *
 * @param journal the copy in the state file, so that the position in the log and the stage of the transition are saved together
 * @param ended how that journal has ended, if it has
 * @param clearRequest the value of the annotation that clears the faults
 */
public record FaultTracker(
        Host host,
        HealthReading reading,
        HealthSettings settings,
        @Nullable Journal journal,
        @Nullable PastTransition ended,
        @Nullable String clearRequest,
        Instant now) {

    private static final String LOST = "FellOffTheBus";

    public HealthState update(HealthState before) {
        var list = new FaultList(before, settings.xids(), now);
        var log = new RepairLog(before, now);
        var position = before.position();
        if (!before.bootId().equals(host.bootId())) {
            list.close(fault -> fault.faultClass() != FaultClass.SERVICE);
            list.forgetNotices();
            position = HealthState.Position.START;
        }
        var reset = log.follow(journal, ended);
        list.close(fault -> fault.faultClass() == FaultClass.RESET && reset.contains(fault.device()));
        closeWhatIsGone(list);
        position = handleEvents(position, list);
        // Only an answer that nvidia-smi has given since the request shows which faults the admin has cured.
        boolean clears = clearRequest != null && !clearRequest.equals(before.cleared()) && !reading.awaitsSmi();
        if (clears) {
            list.close(fault -> true);
            list.forgetNotices();
            log.forgetEnded();
        }
        present().filter(finding -> !isCausedByTransition(finding)).forEach(list::raisePresent);
        list.close(this::endedWithItsDriver);
        log.recordResults(journal, ended, list, host, reading.receipt());
        var repairs = log.recent(list, host.bootId());

        var faults = list.faults();
        // If the pause lasts until the journal is closed, the plugin starts only after the transition has ended.
        boolean restarts = journal != null
                && (ended == null || journal.progress().resumedAt() == null)
                && wouldOfferFaultyGpu(journal, faults, host);
        return new HealthState(
                host.bootId(),
                position,
                faults,
                list.notices(),
                repairs,
                !faults.isEmpty() && (before.pluginRestarted() || restarts),
                clears ? clearRequest : before.cleared(),
                reading.skippedRecords(),
                before.savedAt(),
                log.notCarriedOutAmong(repairs));
    }

    /**
     * Whether the transition starts a device plugin or a DRA driver that would offer a faulty GPU. The device plugin
     * withdraws a GPU after an Xid, and forgets that when it restarts. It cannot offer a GPU that is lost. The DRA
     * driver withdraws nothing by default, so a restart of it changes nothing. The earlier target counts too, because the
     * transition may be given up or rolled back.
     */
    public static boolean wouldOfferFaultyGpu(Journal journal, List<Fault> faults, Host host) {
        var from = journal.from();
        var faulty = faults.stream().map(Fault::device).toList();
        return !faulty.isEmpty()
                && Stream.concat(Stream.of(journal.to()), Stream.ofNullable(from))
                        .filter(target -> !(target.usesDra() && from != null && from.usesDra()))
                        .flatMap(target -> host.gpusFor(Workload.CONTAINER, target.cards()).stream())
                        .anyMatch(gpu -> faulty.contains(gpu.address()));
    }

    /** If nvidia-smi no longer asks for a reset, someone has reset the GPU. That also ends its Xids that needed a reset. */
    private void closeWhatIsGone(FaultList list) {

        var reset = list.faults().stream()
                .filter(fault -> fault.source() == Fault.Origin.NVIDIA_SMI
                        && fault.faultClass() == FaultClass.RESET
                        && isGone(fault))
                .map(Fault::device)
                .toList();
        list.close(this::isGone);
        list.close(fault -> fault.faultClass() == FaultClass.RESET
                && fault.source() != Fault.Origin.NVIDIA_SMI
                && reset.contains(fault.device()));
    }

    private boolean isGone(Fault fault) {
        boolean wasLost = fault.source() == Fault.Origin.PCIE && fault.code().equals(LOST);
        return reading.absent().contains(Finding.Key.of(fault))
                || (wasLost
                        && host.at(fault.device())
                                .filter(PciFunction::responding)
                                .isPresent());
    }

    /** Returns the position after the events of the reading. */
    private HealthState.Position handleEvents(HealthState.@Nullable Position position, FaultList list) {
        var from = Objects.requireNonNullElse(position, HealthState.Position.START);
        Consumer<Finding> handle = finding -> {
            if (position == null || isCausedByTransition(finding)) {
                list.note(finding);
            } else {
                list.raise(finding);
            }
        };
        long sequence = from.sequence();
        for (var event : reading.logged()) {
            if (isNew(event, from)) {
                handle.accept(event.finding());
                sequence = Math.max(sequence, event.number());
            }
        }
        var counters = new HashMap<>(from.counters());
        for (var counter : reading.counted()) {
            var key = counter.finding().key();
            var earlier = counters.put(key.device() + " " + key.code(), counter.number());
            // A counter starts again from zero when its device is added to the bus again.
            if (earlier == null || earlier != counter.number()) {
                handle.accept(counter.finding());
            }
        }
        return new HealthState.Position(sequence, counters);
    }

    /**
     * The kernel replays its log to every new reader. A record counts only if it comes after the stored position.
     *
     * @implNote Rule: log-position
     */
    private static boolean isNew(HealthReading.Numbered event, HealthState.Position position) {
        return event.number() > position.sequence();
    }

    /**
     * Returns the findings that are true now, including the GPUs that do not answer. One that has no driver is only
     * being removed, unless the kernel log has reported it as lost.
     */
    private Stream<Finding> present() {
        var lost = host
                .select(gpu -> gpu.isGpu() && !gpu.responding() && (gpu.driver() != null || wasReportedLost(gpu)))
                .stream()
                .map(gpu -> Finding.of(
                        gpu.address(),
                        Fault.Origin.PCIE,
                        LOST,
                        FaultClass.REBOOT,
                        "the GPU does not answer on the PCI bus"));
        return Stream.concat(reading.present().stream(), lost);
    }

    private boolean wasReportedLost(PciFunction gpu) {
        return reading.logged().stream()
                .map(HealthReading.Numbered::finding)
                .anyMatch(finding ->
                        finding.key().device().equals(gpu.address()) && finding.faultClass() == FaultClass.REBOOT);
    }

    /**
     * Unbinding, resetting and loading a driver all cause errors. On the GPUs that the host steps work on, and on their
     * NVSwitches, these are no faults. A fault that needs service always counts, because no step causes one.
     */
    private boolean isCausedByTransition(Finding finding) {
        if (journal == null || ended != null || finding.faultClass() == FaultClass.SERVICE) {
            return false;
        }
        var maintenance = journal.maintenance();
        boolean stepsAreRunning = journal.acting()
                && journal.progress().resumedAt() == null
                && (maintenance == null || !maintenance.done());
        var scope = maintenance != null && journal.keepsTarget() ? maintenance.resets() : journal.scope();
        if (!stepsAreRunning || scope == null || scope.isEmpty()) {
            return false;
        }
        var device = finding.key().device();
        return scope.contains(device) || host.fabric().switches().contains(device);
    }

    /**
     * A fault ends when its GPU leaves NVIDIA's driver. The next driver initializes the GPU again, and reports what is
     * still wrong.
     */
    private boolean endedWithItsDriver(Fault fault) {
        return fault.faultClass() != FaultClass.SERVICE
                && fault.source() != Fault.Origin.PCIE
                && host.at(fault.device())
                        .filter(gpu -> gpu.isGpu() && gpu.responding() && !gpu.isOn(Nvidia.DRIVER))
                        .isPresent();
    }
}
