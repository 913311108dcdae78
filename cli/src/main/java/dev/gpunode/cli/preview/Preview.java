package dev.gpunode.cli.preview;

import dev.gpunode.api.Messages;
import dev.gpunode.api.policy.FieldChange;
import dev.gpunode.api.policy.Timespan;
import dev.gpunode.cli.preview.NodePreview.Outcome;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.cli.text.TextBuilder;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The result of {@code plan}. The unknowns are the things that a preview cannot see. */
public record Preview(List<Policy> policies, List<NodePreview> nodes, List<String> unknowns) implements CommandResult {
    private static final List<String> UNKNOWNS = List.of(
            "Processes that use a GPU. With TakeOver, gpunode stops NVIDIA's host services. It waits for all others.",
            "Whether a disruption budget will refuse an eviction, and whether an image can be pulled and will start.");

    /**
     * A policy from the files.
     *
     * @param replaces the revision of this policy in the cluster, if it exists there
     * @param budget how many of its nodes may be unavailable at the same time
     * @param down the nodes that count against the budget although they do not change
     * @param outranked the nodes that it selects, but that a policy of higher priority governs
     * @param edits the fields in which it differs from the policy in the cluster
     * @param soak how long its canary must stay healthy
     */
    public record Policy(
            String name,
            String revision,
            @Nullable String replaces,
            int nodes,
            long budget,
            List<String> down,
            List<String> outranked,
            List<FieldChange> edits,
            @Nullable Timespan soak) {

        boolean selectsNothing() {
            return nodes == 0 && outranked.isEmpty();
        }
    }

    static Preview of(List<Policy> policies, List<NodePreview> nodes) {
        boolean changes = nodes.stream().anyMatch(node -> node.outcome() == Outcome.CHANGE);
        return new Preview(policies, nodes, changes ? UNKNOWNS : List.of());
    }

    public boolean canProceed() {
        return policies.stream().noneMatch(Policy::selectsNothing)
                && count(Outcome.BLOCKED) + count(Outcome.UNKNOWN) == 0;
    }

    @Override
    public void describe(TextBuilder text, Instant now) {
        policies.forEach(policy -> describe(policy, text));
        var groups = nodes.stream()
                .collect(Collectors.groupingBy(Preview::groupKey, LinkedHashMap::new, Collectors.toList()));
        for (var group : groups.values()) {
            var first = group.get(0);
            boolean onlyPolicy = policies.size() == 1 && policies.get(0).name.equals(first.policy());
            var policy = onlyPolicy || first.policy() == null ? "" : ", under policy " + first.policy();
            text.gap().line(StyledText.bold(first.node()), " ", first.outcome().text(), policy);
            first.describe(text);
            if (group.size() > 1) {
                var others = group.stream().skip(1).map(NodePreview::node).toList();
                text.line("  The same applies to ", StyledText.bold(Messages.some(others)), ".");
            }
        }
        text.list("A preview cannot see:", unknowns).gap();
        long stranded =
                nodes.stream().mapToLong(node -> node.unschedulable().size()).sum();
        if (stranded > 0) {
            text.line(
                    "The change of spec.allocation would leave " + Messages.count(stranded, "pod")
                            + " unable to run on the same node. Change the GPU requests of such pods, or keep other nodes for them.");
        }
        var unknown = count(Outcome.UNKNOWN) == 0 ? "" : ", " + count(Outcome.UNKNOWN) + " unknown";
        text.line(count(Outcome.CHANGE) + " to change, " + count(Outcome.UNCHANGED) + " unchanged, "
                + count(Outcome.BLOCKED) + " blocked" + unknown + ". Nothing was written.");
    }

    private void describe(Policy policy, TextBuilder text) {
        var earlier = policy.revision.equals(policy.replaces) ? "as in the cluster" : "was " + policy.replaces;
        var revision = ", revision " + policy.revision + " (" + (policy.replaces == null ? "new" : earlier) + "): ";
        text.line(StyledText.bold("Policy " + policy.name), revision, Messages.count(policy.nodes, "node"));
        for (var edit : policy.edits) {
            var effect = edit.disruption().effect();
            text.sentences("  ", "spec." + edit.field() + " changes. " + effect);
        }
        var changing = nodes.stream()
                .filter(node -> policy.name.equals(node.policy()) && node.outcome() == Outcome.CHANGE)
                .toList();
        if (changing.stream().filter(node -> !node.firstSetUp()).count() > 1) {
            var canary = policy.budget == 1 ? "" : "One node goes first, as a canary. ";
            text.line("  " + canary + "Nodes change " + policy.budget + " at a time, idle nodes first.");
            if (policy.soak != null) {
                text.line("  The first node must stay healthy for " + policy.soak + " before the others follow.");
            }
        }
        if (!changing.isEmpty() && !policy.down.isEmpty()) {
            text.line("  These nodes are already unavailable, and use "
                    + (policy.down.size() >= policy.budget ? "all" : "some") + " of rollout.maxUnavailable: "
                    + Messages.some(policy.down) + ".");
        }
        if (!policy.outranked.isEmpty()) {
            text.line("  A policy of higher priority governs " + Messages.some(policy.outranked) + ".");
        } else if (policy.selectsNothing()) {
            text.line("  No node has the labels of its nodeSelector. Correct the selector, or label a node.");
        }
    }

    /** Two nodes get the same key if their descriptions differ only in the node's name. */
    private static String groupKey(NodePreview node) {
        var text = new TextBuilder().line(node.policy() + " " + node.outcome());
        node.describe(text);
        return text.render(false).replaceAll("(?<![\\w./-])" + Pattern.quote(node.node()) + "(?![\\w/-])", "");
    }

    private long count(Outcome outcome) {
        return nodes.stream().filter(node -> node.outcome() == outcome).count();
    }
}
