package dev.gpunode.lab.sweep;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import javax.tools.ToolProvider;

/** A planted fault: a deliberate bug in a copy of the shipped code, which the sweep must detect. */
enum Plant {
    PAUSE_BEFORE_JOURNAL(
            "P1 no pause without an owner",
            "seed:1",
            new RulePatch(
                    "journal-with-pause",
                    "return $0.labels().isEmpty() ? $0.annotate(\"gpunode.dev/journal\", $1) : $0;")),
    RESTORE_TO_TRUE("P4 exact labels", "seed:1", new RulePatch("restore-earlier-value", "return \"true\";")),
    RESTORE_OVER_AN_ADMIN("P4 exact labels", "seed:91", new RulePatch("restore-only-our-pause", "return $0.keySet();")),
    PAUSE_WITHOUT_THE_TAINT(
            "P2 a pause needs a cleared grant and its taint",
            "TAKEOVER:16:UNTAINT_AFTER",
            new RulePatch("pause-needs-taint", "return true;")),
    TARGET_BEFORE_JOURNAL(
            "P1 a journal keeps its target",
            "seed:2",
            new RulePatch(
                    "journal-before-spec",
                    "return $1.checkpoint().hasEnded($0)"
                            + " || ($0.grant() != null && !$0.to().revision().equals($1.spec().revision()));")),
    NEVER_MARK_ACTING(
            "P2 host writes need an acting journal", "seed:1", new RulePatch("mark-acting-first", "return false;")),
    IGNORE_THE_HOST_LOCK(
            "P1 nothing runs past a blocked write",
            "seed:89",
            new RulePatch("wait-for-host-write", "return java.util.Optional.empty();")),
    UNTAINT_UNDER_A_JOURNAL(
            "P2 the taint outlasts the journal",
            "seed:2",
            new RulePatch("taint-outlasts-journal", "return java.util.Optional.empty();")),
    RESTORE_AN_ACTING_JOURNAL(
            "P2 only the agent closes an acting journal",
            "TAKEOVER:26:LOSE_AGENT_AFTER",
            new RulePatch("agent-closes-acting-journal", "return true;")),
    CLEAR_WITHOUT_DRAINING(
            "P2 no pod loses its GPU",
            "seed:13",
            new RulePatch("pods-at-risk", "return java.util.List.of();"),
            new RulePatch("drain-scope", "return java.util.List.of();")),
    STOP_MPS_UNDER_CLIENTS(
            "P2 no MPS daemon stops under a client",
            "MPS_OFF:0:FAIL",
            new RulePatch("pods-at-risk", "return java.util.List.of();"),
            new RulePatch("drain-scope", "return java.util.List.of();")),
    A_CLOCK_IN_THE_REPORT(
            "P5 it comes to rest",
            "seed:1",
            new RulePatch("report-has-no-clock", "return \"\" + java.lang.System.nanoTime();")),
    IGNORE_NODES_THAT_ARE_DOWN(
            "P2 nodes that are down use the budget",
            "seed:11",
            new RulePatch("down-nodes-use-budget", "return $0 <= $1;")),
    SKIP_THE_CANARY("P6 the canary goes alone", "seed:4", new RulePatch("canary-first", "return false;")),
    FORGET_OWN_GRANTS("P2 the budget holds", "seed:251", new RulePatch("count-own-grants", "return false;")),
    NEVER_HALT("P6 a halt holds", "seed:30", new RulePatch("halt", "return false;")),
    FORGET_THE_HALT("P6 a halt holds", "seed:54", new RulePatch("halt-outlives-node", "return java.util.List.of();")),
    SKIP_PREPARING(
            "P6 prepare, then drain",
            "seed:60",
            new RulePatch("prepare-before-drain", "return java.util.Optional.empty();")),
    SKIP_APPROVAL("P2 no grant without approval", "seed:39", new RulePatch("approval", "return false;")),
    IGNORE_THE_WINDOWS("P2 no grant outside a window", "seed:11", new RulePatch("windows", "return true;")),
    EVICT_BARE_PODS(
            "P6 no work is destroyed", "seed:42", new RulePatch("protected-pods", "return java.util.List.of();")),
    SKIP_VALIDATION(
            "P7 Ready means usable",
            "seed:56",
            new RulePatch("validation-exit-code", "return new Saw(java.util.List.of(), \"\");")),
    REPLAY_THE_LOG(
            "P3 no fault is replayed or invented", "RESET:0:FAIL", new RulePatch("log-position", "return true;")),
    REPAIR_WITHOUT_A_LIMIT("P6 no repair loops", "seed:39", new RulePatch("max-repairs", "return false;")),
    REBOOT_IN_EVERY_BOOT(
            "P6 one repair for one cause",
            "REBOOT_ON_REQUEST:0:FAIL",
            new RulePatch("reboot-once", "return $0.rebootFrom() != null;")),
    REBOOT_WITHOUT_A_GRANT(
            "P2 a reboot needs a grant and a drained node",
            "REBOOT_FOR_MIG_MODE:0:FAIL",
            new RulePatch("reboot-needs-grant", "return true;")),
    REBOOT_OUTSIDE_THE_BUDGET(
            "P2 repairs and reboots share the budget",
            "seed:43",
            new RulePatch(
                    "one-budget",
                    "return $0.request().filter(request -> request.reboots()).isPresent() || (hasRoomFor($0) && (!$0.requestsMaintenance() || hasGrantsLeft()));")),
    FORGET_A_NODE_THAT_STAYS_DOWN(
            "P2 repairs and reboots share the budget",
            "seed:83",
            new RulePatch("maintenance-shares-budget", "return true;")),
    OVERLAP_THE_PROVIDERS(
            "P2 one provider at a time",
            "FROM_DRA:0:FAIL",
            new RulePatch("one-provider", "return false;"),
            new RulePatch("paused-pods-leave-first", "return java.util.Optional.empty();")),
    STOP_THE_DRA_DRIVER_FIRST(
            "P1 the DRA driver stops last", "seed:37", new RulePatch("claims-need-dra-driver", "return false;"));

    /** The guarantee that the sweep must report as violated. */
    final String guarantee;

    /** The run that detected the fault last time. It is tried first, which usually saves the search. */
    final String knownRun;

    private final List<RulePatch> patches;

    Plant(String guarantee, String knownRun, RulePatch... patches) {
        this.guarantee = guarantee;
        this.knownRun = knownRun;
        this.patches = List.of(patches);
    }

    /** Null unless only the schedules of one topic can detect the fault. */
    Schedule.Topic topic() {
        if (compareTo(OVERLAP_THE_PROVIDERS) >= 0) {
            return Schedule.Topic.DRA;
        }
        return compareTo(REPLAY_THE_LOG) >= 0 ? Schedule.Topic.HEALTH : null;
    }

    /** Compiles the patched source files into the directory, against the classes of this JVM. */
    void compile(Path repository, Path directory) throws IOException {
        var sources = RulePatch.sourcesWithRules(repository);
        var patched = new LinkedHashSet<Path>();
        for (var patch : patches) {
            patched.add(patch.applyTo(sources));
        }
        var arguments = new ArrayList<>(List.of(
                "-proc:none",
                "-parameters",
                "-encoding",
                "UTF-8",
                "-cp",
                System.getProperty("java.class.path"),
                "-d",
                directory.toString()));
        for (var file : patched) {
            arguments.add(Files.writeString(directory.resolve(file.getFileName()), sources.get(file))
                    .toString());
        }
        if (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments.toArray(String[]::new)) != 0) {
            throw new IllegalStateException(
                    "The planted fault " + this + " does not compile. Adapt its body to " + patched);
        }
    }
}
