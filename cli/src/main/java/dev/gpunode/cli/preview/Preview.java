package dev.gpunode.cli.preview;

import dev.gpunode.api.Messages;
import dev.gpunode.api.policy.FieldChange;
import dev.gpunode.cli.preview.NodePreview.Outcome;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.StyledText;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** What {@code plan} prints. */
public record Preview(List<Policy> policies, List<NodePreview> nodes, List<String> unknowns) implements CommandResult {
    private static final List<String> UNKNOWNS = List.of(
            "Processes that hold a GPU. Under TakeOver, NVIDIA's host services are stopped too; any other holder is waited for.",
            "Whether a disruption budget will refuse an eviction, and whether an image can be pulled and will start.");

    /**
     * A policy of the file.
     *
     * @param replaces its revision in the cluster, if it is there
     * @param budget how many of its nodes may be unavailable at once
     * @param down those that use the budget up without changing
     * @param outranked the nodes that it selects, and that a policy of higher priority has
     * @param edits the fields in which it differs from the policy in the cluster
     */
    public record Policy(
            String name,
            String revision,
            @Nullable String replaces,
            int nodes,
            long budget,
            List<String> down,
            List<String> outranked,
            List<FieldChange> edits) {

        boolean selectsNothing() {
            return nodes == 0 && outranked.isEmpty();
        }
    }

    static Preview of(List<Policy> policies, List<NodePreview> nodes) {
        return new Preview(
                policies,
                nodes,
                nodes.stream().anyMatch(node -> node.outcome() == Outcome.CHANGE) ? UNKNOWNS : List.of());
    }

    public boolean goesThrough() {
        return policies.stream().noneMatch(Policy::selectsNothing)
                && nodes.stream()
                        .allMatch(node -> node.outcome() == Outcome.CHANGE || node.outcome() == Outcome.UNCHANGED);
    }

    @Override
    public TextBuilder page(Instant now) {
        var page = new TextBuilder();
        policies.forEach(policy -> describe(policy, page));
        for (var alike : nodes.stream()
                .collect(Collectors.groupingBy(Preview::likeness, LinkedHashMap::new, Collectors.toList()))
                .values()) {
            var first = alike.get(0);
            var under = policies.size() == 1 && policies.get(0).name.equals(first.policy()) || first.policy() == null
                    ? ""
                    : ", under policy " + first.policy();
            page.gap().line(StyledText.strong(first.node() + " "), first.outcome().span(), StyledText.plain(under));
            first.describe(page);
            if (alike.size() > 1) {
                page.line(
                        StyledText.plain("  The same goes for "),
                        StyledText.strong(Messages.some(
                                alike.stream().skip(1).map(NodePreview::node).toList())),
                        StyledText.plain("."));
            }
        }
        if (!unknowns.isEmpty()) {
            page.gap().line("A preview cannot see:");
            unknowns.forEach(unknown -> page.line("  " + unknown));
        }
        return page.gap()
                .line(count(Outcome.CHANGE) + " to change, " + count(Outcome.UNCHANGED) + " unchanged, "
                        + count(Outcome.BLOCKED) + " blocked"
                        + (count(Outcome.UNKNOWN) == 0 ? "" : ", " + count(Outcome.UNKNOWN) + " unknown")
                        + ". Nothing was written.");
    }

    private void describe(Policy policy, TextBuilder page) {
        var novelty = policy.replaces == null
                ? "new"
                : policy.replaces.equals(policy.revision) ? "as in the cluster" : "was " + policy.replaces;
        page.line(
                StyledText.strong("Policy " + policy.name),
                StyledText.plain(", revision " + policy.revision + " (" + novelty + "): "
                        + Messages.count(policy.nodes, "node")));
        policy.edits.forEach(edit -> page.prose(
                "  ", "spec." + edit.field() + " changes. " + edit.disruption().effect()));
        var granted = nodes.stream()
                .filter(node -> policy.name.equals(node.policy()) && node.outcome() == Outcome.CHANGE)
                .toList();
        if (granted.stream().filter(node -> !node.firstSetUp()).count() > 1) {
            page.line(
                    policy.budget == 1
                            ? "  One node at a time, idle ones first."
                            : "  One node goes first, as a canary; then " + policy.budget
                                    + " at a time, idle ones first.");
        }
        if (!granted.isEmpty() && !policy.down.isEmpty()) {
            page.line("  Down already, and so using " + (policy.down.size() >= policy.budget ? "all" : "some")
                    + " of rollout.maxUnavailable: " + Messages.some(policy.down) + ".");
        }
        if (!policy.outranked.isEmpty()) {
            page.line("  A policy of higher priority has " + Messages.some(policy.outranked) + ".");
        } else if (policy.selectsNothing()) {
            page.line("  No node has the labels of its nodeSelector. Correct it, or label a node.");
        }
    }

    /** Equal for nodes that read the same but for their names. */
    private static String likeness(NodePreview node) {
        var page = new TextBuilder();
        node.describe(page);
        return node.policy() + " " + node.outcome()
                + page.render(false).replaceAll("(?i)(?<=node |why )" + Pattern.quote(node.node()), "");
    }

    private long count(Outcome outcome) {
        return nodes.stream().filter(node -> node.outcome() == outcome).count();
    }
}
