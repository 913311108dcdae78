package dev.gpunode.core.agent;

import dev.gpunode.core.plan.Holders;
import dev.gpunode.core.plan.Planner;
import dev.gpunode.core.plan.Route;
import dev.gpunode.core.plan.Scope;
import dev.gpunode.api.Finding;
import dev.gpunode.api.Phrases;
import dev.gpunode.api.Reason;
import dev.gpunode.core.cluster.PodFacts;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.cluster.LabelPause;
import java.time.Duration;
import java.util.Collection;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;

/** The waits that both a closed and an open transition can meet, in an admin's words. */
final class Obstacles {
    private static final Duration TO_UNLOAD = Duration.ofSeconds(20);

    private Obstacles() {}

    static Optional<Finding> foreignPause(Facts facts) {
        var foreign = LabelPause.foreign(facts.node().labels());
        return unlessEmpty(
                foreign.entrySet(),
                Reason.FOREIGN_PAUSE,
                names -> "Another tool has paused " + names + " on " + facts.where() + ". Its value stands, and gpunode"
                        + " waits for it. If that tool is gone, set the label back yourself.");
    }

    static Optional<Finding> ownerlessPause(Facts facts) {
        return unlessEmpty(
                LabelPause.ours(facts.node().labels()).entrySet(),
                Reason.FOREIGN_PAUSE,
                names -> "No journal records the earlier value of " + names + " on " + facts.where()
                        + ". Set the label back yourself.");
    }

    static Optional<Finding> reenabled(Facts facts, Journal journal) {
        var enabled = new TreeMap<>(LabelPause.enabled(facts.node().labels()));
        enabled.keySet().retainAll(journal.labels().keySet());
        return unlessEmpty(
                enabled.entrySet(),
                Reason.LABEL_REENABLED,
                names -> "Someone set " + names + " on " + facts.where() + " while gpunode had it paused, so host steps"
                        + " have halted. Set it to " + LabelPause.PAUSED + " or false to let them go on.");
    }

    static Optional<Finding> slowPods(Facts facts, Predicate<PodFacts> slow) {
        return unlessEmpty(
                facts.pods().stream().filter(slow).map(PodFacts::describe).toList(),
                Reason.DRAIN_BLOCKED,
                names -> "Operand pod " + names + " has yet to leave " + facts.where() + ". Nothing is forced, and the"
                        + " change goes on once it has gone. If that lasts, find what keeps it from stopping.");
    }

    /** Whatever would lose a GPU or its driver if the route were taken now.  */
    static Optional<Finding> users(Facts facts, Route route, Holders holders) {
        return holders.finding(facts.where())
                .or(() -> unlessEmpty(
                        new Scope(route).podsAtRisk(),
                        Reason.DEVICE_IN_USE,
                        names -> "Pod " + names + " has been given a GPU on " + facts.where()
                                + ". Delete it, and the change goes on by itself."))
                .or(() -> Planner.strangeModules(route, facts.where()));
    }

    static Optional<Finding> stuckModule(Facts facts) {
        var since = facts.writes().unloadingSince();
        if (since != null && facts.now().isBefore(since.plus(TO_UNLOAD))) {
            return unlessEmpty(
                    facts.host().unloadingModules(),
                    Reason.TRANSITIONING,
                    names -> "Kernel module " + names + " is unloading on " + facts.where() + ".");
        }
        return unlessEmpty(
                facts.host().unloadingModules(),
                Reason.REBOOT_REQUIRED,
                names -> "Kernel module " + names + " is stuck unloading on " + facts.where()
                        + ". gpunode makes no more writes there. Reboot the node.");
    }

    static Finding stuckWrite(Facts facts, Writes.InFlight write) {
        return new Finding(
                Reason.REBOOT_REQUIRED,
                "The attempt to " + write.what() + " on " + facts.where() + " has not returned since " + write.since()
                        + ". gpunode makes no more writes there. End what holds the device, or reboot the node.");
    }

    private static Optional<Finding> unlessEmpty(Collection<?> subjects, Reason reason, UnaryOperator<String> message) {
        return subjects.isEmpty()
                ? Optional.empty()
                : Optional.of(new Finding(reason, message.apply(Phrases.some(subjects))));
    }
}
