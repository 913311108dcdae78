package dev.gpunode.lab.sweep;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/** A known way to break gpunode, as an edit of a copy of one source file. */
enum Plant {
    PAUSE_BEFORE_JOURNAL(
            Plant.AGENT + "loop/AgentLoop",
            "P1 no pause without an owner",
            "api.patch(view.node(), patch.change());",
            "api.patch(view.node(), patch.change().labels().containsValue(java.util.Optional.of(\"paused-for-gpunode\")) && !view.node().hasJournal()"
                    + " && dev.gpunode.api.Lists.none(view.node().labels().values(), \"paused-for-gpunode\"::equals)"
                    + " ? new dev.gpunode.core.cluster.NodeChange(patch.change().labels(), java.util.Map.of(), null) : patch.change());"),
    RESTORE_TO_TRUE(
            "crds/src/main/java/dev/gpunode/api/journal/LabelPause",
            "P4 exact labels",
            "change.label(label.getKey(), label.getValue())",
            "change.label(label.getKey(), \"true\")"),
    RESTORE_OVER_AN_ADMIN(
            "crds/src/main/java/dev/gpunode/api/journal/LabelPause",
            "P4 exact labels",
            "var label : toRestore(earlier, labels).entrySet()",
            "var label : earlier.entrySet()"),
    PAUSE_WITHOUT_THE_TAINT(
            Plant.AGENT + "transition/NextTransition",
            "P2 a pause needs a cleared grant and its taint",
            "facts.node().taintedBy().equals(Optional.of(grant.id()))",
            "true"),
    TARGET_BEFORE_JOURNAL(
            Plant.AGENT + "transition/OpenTransition",
            "P1 a journal is carried through",
            "if (mirror.hasEnded(journal)) {",
            "if (mirror.hasEnded(journal) || (journal.grant() != null && !journal.to().revision().equals(facts.spec().revision()))) {"),
    NEVER_MARK_ACTING(
            Plant.AGENT + "transition/OpenTransition",
            "P2 host writes need an acting journal",
            "if (!journal.acting()) {",
            "if (false) {"),
    IGNORE_THE_HOST_LOCK(
            Plant.AGENT + "transition/OpenTransition",
            "P1 nothing runs past a blocked write",
            "if (inFlight != null) {",
            "if (false) {"),
    UNTAINT_UNDER_A_JOURNAL(
            Plant.OPERATOR + "transition/NodeProtocol",
            "P2 the taint outlasts the journal",
            "node().hasJournal() ? guardJournal() : serveGrant(spec)",
            "serveGrant(spec).or(this::guardJournal)"),
    RESTORE_AN_ACTING_JOURNAL(
            Plant.OPERATOR + "transition/NodeProtocol",
            "P2 only the agent closes an acting journal",
            "if (!journal.acting()",
            "if (true"),
    CLEAR_WITHOUT_DRAINING(
            Plant.AGENT + "transition/Obstacles",
            "P2 no pod loses its GPU",
            "new Scope(route).podsAtRisk()",
            "java.util.List.of()",
            Plant.OPERATOR + "transition/Drain",
            "state.pods().stream().filter(pod -> pod.isInScopeOf(request))",
            "Stream.<PodFacts>empty()"),
    A_CLOCK_IN_THE_REPORT(
            Plant.AGENT + "transition/Reports",
            "P5 it comes to rest",
            "summary(gpus),",
            "summary(gpus) + \" at \" + facts.now(),"),
    IGNORE_NODES_THAT_ARE_DOWN(
            Plant.OPERATOR + "rollout/Turns",
            "P2 nodes that are down use the budget",
            "member.isDown() || unavailable < budget",
            "member.isDown() || unavailable <= budget"),
    SKIP_THE_CANARY(
            Plant.OPERATOR + "rollout/Turns",
            "P6 the canary goes alone",
            "!proven && (changing > 0 || onTrial)",
            "false"),
    FORGET_OWN_GRANTS(
            Plant.OPERATOR + "reconcile/Granter",
            "P2 the budget holds",
            "var versions = versionsOf(fleet);",
            "sent.clear(); var versions = versionsOf(fleet);"),
    NEVER_HALT(Plant.OPERATOR + "rollout/Gate", "P6 a halt holds", "failedNodes >= rollout().maxFailures()", "false"),
    FORGET_THE_HALT(
            Plant.OPERATOR + "history/Review",
            "P6 a halt holds",
            "Lists.present(before.failures(), this::standing)",
            "List.<Outcome.Failure>of()"),
    SKIP_PREPARING(
            Plant.OPERATOR + "reconcile/Preparer",
            "P6 prepare, then drain",
            "name -> prepare(member)",
            "name -> Optional.empty()"),
    SKIP_APPROVAL(
            Plant.OPERATOR + "rollout/Gate",
            "P2 no grant without approval",
            "rollout().approval() == Rollout.Approval.MANUAL",
            "false"),
    IGNORE_THE_WINDOWS(Plant.OPERATOR + "rollout/Gate", "P2 no grant outside a window", "window.isOpen(now)", "true"),
    EVICT_BARE_PODS(
            "crds/src/main/java/dev/gpunode/api/cluster/EvictionFacts",
            "P6 no work is destroyed",
            "return protections.stream()",
            "return protections.stream().filter(kind -> kind != Protection.BARE_PODS)"),
    SKIP_VALIDATION(
            Plant.AGENT + "plan/Validation",
            "P7 Ready means usable",
            "if (check.exitCode() != 0) {",
            "if (check.exitCode() != 0) { if (true) { return new Saw(List.of(), output); }");

    private static final String AGENT = "node-agent/src/main/java/dev/gpunode/agent/";
    private static final String OPERATOR = "operator/src/main/java/dev/gpunode/operator/";

    /** The rule that the sweep must find broken. */
    final String rule;

    private final List<String> edits;

    /** Any further edits are each a file, a text and its replacement. */
    Plant(String file, String rule, String text, String replacement, String... further) {
        this.rule = rule;
        edits = Stream.concat(Stream.of(file, text, replacement), Stream.of(further))
                .toList();
    }

    /** Compiles the edited sources into the directory, against the classes of this JVM. */
    void compile(Path repository, Path directory) throws IOException {
        var classPath = System.getProperty("java.class.path");
        var arguments =
                new ArrayList<>(List.of("-proc:none", "-parameters", "-cp", classPath, "-d", directory.toString()));
        for (int i = 0; i < edits.size(); i += 3) {
            var file = repository.resolve(edits.get(i) + ".java");
            var source = Files.readString(file);
            if (!source.contains(edits.get(i + 1))) {
                throw new IllegalStateException(
                        file + " no longer holds '" + edits.get(i + 1) + "'. Fit the planted fault " + this + " to it");
            }
            var edited = source.replace(edits.get(i + 1), edits.get(i + 2));
            arguments.add(Files.writeString(directory.resolve(file.getFileName()), edited)
                    .toString());
        }
        if (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments.toArray(String[]::new)) != 0) {
            throw new IllegalStateException("The planted fault " + this + " does not compile. Fit it to the source");
        }
    }
}
