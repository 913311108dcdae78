package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.plan.DisruptionScope;
import dev.gpunode.core.plan.GpuClients;
import dev.gpunode.core.plan.Planner;
import dev.gpunode.core.plan.TransitionPlan;
import java.time.Duration;
import java.util.Collection;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;

/** The waits that both a closed and an open transition can meet, in an admin's words. */
final class Blockers {
    private static final Duration TO_UNLOAD = Duration.ofSeconds(20);

    private Blockers() {}

    static Optional<StatusReason> foreignPause(Observation observed) {
        var foreign = LabelPause.foreign(observed.node().labels());
        return unlessEmpty(
                foreign.entrySet(),
                Reason.FOREIGN_PAUSE,
                names -> "Another tool has paused " + names + " on " + observed.where()
                        + ". Its value stands, and gpunode"
                        + " waits for it. If that tool is gone, set the label back yourself.");
    }

    static Optional<StatusReason> ownerlessPause(Observation observed) {
        return unlessEmpty(
                LabelPause.ours(observed.node().labels()).entrySet(),
                Reason.FOREIGN_PAUSE,
                names -> "No journal records the earlier value of " + names + " on " + observed.where()
                        + ". Set the label back yourself.");
    }

    static Optional<StatusReason> reenabled(Observation observed, Journal journal) {
        var enabled = new TreeMap<>(LabelPause.enabled(observed.node().labels()));
        enabled.keySet().retainAll(journal.labels().keySet());
        return unlessEmpty(
                enabled.entrySet(),
                Reason.LABEL_REENABLED,
                names -> "Someone set " + names + " on " + observed.where()
                        + " while gpunode had it paused, so host steps" + " have halted. Set it to " + LabelPause.PAUSED
                        + " or false to let them go on.");
    }

    static Optional<StatusReason> slowPods(Observation observed, Predicate<PodView> slow) {
        return unlessEmpty(
                observed.pods().stream().filter(slow).map(PodView::describe).toList(),
                Reason.DRAIN_BLOCKED,
                names -> "Operand pod " + names + " has yet to leave " + observed.where()
                        + ". Nothing is forced, and the"
                        + " change goes on once it has gone. If that lasts, find what keeps it from stopping.");
    }

    /** Whatever would lose a GPU or its driver if the route were taken now.  */
    static Optional<StatusReason> users(Observation observed, TransitionPlan route, GpuClients holders) {
        return holders.finding(observed.where())
                .or(() -> unlessEmpty(
                        new DisruptionScope(route).podsAtRisk(),
                        Reason.DEVICE_IN_USE,
                        names -> "Pod " + names + " has been given a GPU on " + observed.where()
                                + ". Delete it, and the change goes on by itself."))
                .or(() -> Planner.strangeModules(route, observed.where()));
    }

    static Optional<StatusReason> stuckModule(Observation observed) {
        var since = observed.writes().unloadingSince();
        if (since != null && observed.now().isBefore(since.plus(TO_UNLOAD))) {
            return unlessEmpty(
                    observed.host().unloadingModules(),
                    Reason.TRANSITIONING,
                    names -> "Kernel module " + names + " is unloading on " + observed.where() + ".");
        }
        return unlessEmpty(
                observed.host().unloadingModules(),
                Reason.REBOOT_REQUIRED,
                names -> "Kernel module " + names + " is stuck unloading on " + observed.where()
                        + ". gpunode makes no more writes there. Reboot the node.");
    }

    static StatusReason stuckWrite(Observation observed, Writes.InFlight write) {
        return StatusReason.of(
                Reason.REBOOT_REQUIRED,
                "The attempt to " + write.what() + " on " + observed.where() + " has not returned since "
                        + write.since()
                        + ". gpunode makes no more writes there. End what holds the device, or reboot the node.");
    }

    private static Optional<StatusReason> unlessEmpty(
            Collection<?> subjects, Reason reason, UnaryOperator<String> message) {
        return subjects.isEmpty()
                ? Optional.empty()
                : Optional.of(StatusReason.of(reason, message.apply(Messages.some(subjects))));
    }
}
