package dev.gpunode.cli.fleet;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.policy.RolloutMemory;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.rollout.RevisionPinning;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Turns the remedy that a message describes into commands that can be pasted. */
record RemedyCommands(ClusterSnapshot fleet, ManagedNode member) {
    /** A message knows which edit fits its case, where one reason has several. It spells it "set spec.a.b: Value". */
    private static final Pattern EDIT = Pattern.compile("[Ss]et (spec(?:\\.[A-Za-z]+)+): ([A-Za-z]+)\\b(?! with)");

    /** A command at the end of a message, with the words that lead up to it. */
    private static final Pattern SPELT_OUT = Pattern.compile("(?s)(.*?)(?: with)?: (kubectl .*)");

    private static final int MAX_COMMANDS = 3;

    Blocker add(StatusReason finding, @Nullable Instant since) {
        var spelt = SPELT_OUT.matcher(finding.message());
        var commands = new ArrayList<>(commands(finding.reason()));
        var message = finding.message();
        if (spelt.matches()) {
            message = spelt.group(1).replaceFirst("\\. [A-Z][a-z]+ (at )?it$", "") + ".";
            if (commands.isEmpty() || finding.reason() == Reason.DRAIN_BLOCKED) {
                commands.add(spelt.group(2).replaceFirst("\\.$", ""));
            }
        }
        member.selection()
                .policy()
                .ifPresent(policy -> EDIT.matcher(finding.message())
                        .results()
                        .forEach(edit -> commands.add(patch(policy.name(), edit.group(1), edit.group(2)))));
        if (commands.isEmpty() && message.contains("spec.")) {
            member.selection().winners().forEach(policy -> commands.add("kubectl edit gnp " + policy.name()));
        }
        return new Blocker(finding.reason(), message + others(finding.reason()), since, commands);
    }

    private List<String> commands(Reason reason) {
        var node = member.name();
        return switch (reason) {
            case NO_POLICY -> List.of("kubectl label node " + node + " nvidia.com/gpu.present=true");
            case AWAITING_APPROVAL ->
                member.selection().policy().stream()
                        .map(policy -> "kubectl gpunode approve " + policy.name() + " --revision "
                                + policy.getStatus().revision())
                        .toList();
            case TRANSITION_FAILED, DEVICE_MISSING -> List.of("kubectl gpunode retry " + node);
            case FOREIGN_PAUSE -> List.of("kubectl gpunode repair " + node);
            case AGENT_LOST ->
                member.node().hasJournal()
                        ? List.of(pods("gpunode-agent", node), "kubectl gpunode repair " + node)
                        : List.of();
            case WAITING_FOR_AGENT, UNKNOWN ->
                member.gpuNode() == null || reason == Reason.UNKNOWN
                        ? List.of("kubectl get pods -A -l app.kubernetes.io/name=gpunode-operator")
                        : List.of(pods("gpunode-agent", node));
            case WAITING_FOR_BUDGET, ROLLOUT_HALTED ->
                culprits(reason).stream()
                        .limit(MAX_COMMANDS)
                        .map(other -> "kubectl gpunode why " + other)
                        .toList();
            case OPERAND_NOT_READY, NOT_ADVERTISED, DRAIN_BLOCKED, WAITING_FOR_VIRTUAL_MACHINES ->
                List.of("kubectl get pods -A --field-selector spec.nodeName=" + node);
            default -> List.of();
        };
    }

    /** The operator leaves these names out, or it would write to every waiting node whenever one finishes. */
    private String others(Reason reason) {
        var remembered = member.selection()
                .policy()
                .filter(policy -> reason == Reason.ROLLOUT_HALTED)
                .map(RolloutMemory::failuresOf)
                .orElse(List.of());
        var names =
                Stream.concat(culprits(reason).stream(), remembered.stream()).toList();
        var lead = reason == Reason.ROLLOUT_HALTED ? " It failed on " : " Changing or down now: ";
        return names.isEmpty() ? "" : lead + Messages.some(names) + ".";
    }

    private List<String> culprits(Reason reason) {
        return member.selection().policy().stream()
                .flatMap(policy -> fleet.membersOf(policy).stream().filter(other -> switch (reason) {
                    case ROLLOUT_HALTED -> RevisionPinning.hasFailed(other, policy);
                    case WAITING_FOR_BUDGET -> other.isInTransition() || other.isDown();
                    default -> false;
                }))
                .map(ManagedNode::name)
                .filter(name -> !name.equals(member.name()))
                .toList();
    }

    private static String pods(String program, String node) {
        return "kubectl get pods -A -l app.kubernetes.io/name=" + program + " --field-selector spec.nodeName=" + node;
    }

    private static String patch(String policy, String path, String value) {
        var keys = path.split("\\.");
        var opening = Stream.of(keys).map(key -> "{\"" + key + "\":").collect(Collectors.joining());
        var json = value.matches("true|false") ? value : '"' + value + '"';
        return "kubectl patch gnp " + policy + " --type merge -p '" + opening + json + "}".repeat(keys.length) + "'";
    }
}
