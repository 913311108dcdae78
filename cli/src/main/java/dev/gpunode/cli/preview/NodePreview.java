package dev.gpunode.cli.preview;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonProperty;
import dev.gpunode.api.Messages;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.cli.fleet.AffectedPod;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.core.operand.OperandKind;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What a policy would do to one node.
 *
 * @param policy the policy that would govern the node
 * @param stack what each Auto setting would resolve to on this node
 * @param scope the GPUs whose workloads must leave
 * @param pauses the labels that would be paused
 * @param firstSetUp the change would start without waiting for a grant, unless a host process uses the GPUs
 */
public record NodePreview(
        String node,
        @Nullable String policy,
        Outcome outcome,
        List<Gpu> gpus,
        List<Image> images,
        @Nullable String stack,
        List<String> steps,
        List<PciAddress> scope,
        List<AffectedPod> pods,
        @JsonInclude(JsonInclude.Include.NON_EMPTY) List<UnschedulablePod> unschedulable,
        List<String> pauses,
        boolean firstSetUp,
        List<StatusReason> waits,
        List<StatusReason> blockers,
        List<StatusReason> warnings,
        List<String> notes) {

    private static final String FIRST_SETUP =
            "for no budget, window or approval: a first setup starts at once, unless a host process uses the GPUs";

    public enum Outcome {
        @JsonProperty("Change")
        CHANGE,
        @JsonProperty("Unchanged")
        UNCHANGED,
        @JsonProperty("Blocked")
        BLOCKED,
        @JsonProperty("Unknown")
        UNKNOWN;

        StyledText text() {
            return switch (this) {
                case CHANGE -> new StyledText("would change", StyledText.Style.WAITING);
                case UNCHANGED -> new StyledText("would not change", StyledText.Style.GOOD);
                case BLOCKED -> new StyledText("would be blocked", StyledText.Style.BAD);
                case UNKNOWN -> new StyledText("cannot be previewed", StyledText.Style.BAD);
            };
        }
    }

    /** A GPU whose workload would change. {@code from} is null if gpunode has not given it a workload yet. */
    public record Gpu(PciAddress address, @Nullable String from, String to) {
        private String describe() {
            return address + "  " + (from == null ? "" : from + " ") + "-> " + to;
        }
    }

    /** An operand whose image would be replaced. */
    public record Image(OperandKind operand, String from, String to) {
        /** If only the tag changes, the repository is not repeated. */
        private String describe() {
            int tag = to.lastIndexOf(':') + 1;
            return operand + "  " + from + " -> " + (from.regionMatches(0, to, 0, tag) ? to.substring(tag) : to);
        }
    }

    /** Appends everything below the node's heading. */
    void describe(TextBuilder text) {
        blockers.forEach(blocker -> text.line("  ", blocker.reason()).sentences("    ", blocker.message()));
        warnings.forEach(warning -> text.line("  Warning ", warning.reason()).sentences("    ", warning.message()));
        section(text, "GPUs", gpus.stream().map(Gpu::describe));
        section(text, "Images", images.stream().map(Image::describe));
        section(text, "Uses", Stream.ofNullable(stack));
        var waitLines = waits.stream().map(wait -> wait.reason() + ": " + wait.message());
        section(text, "Waits", firstSetUp ? Stream.of(FIRST_SETUP) : waitLines);
        section(text, "Evicts", pods.stream().filter(AffectedPod::evicted).map(this::describe));
        section(text, "Awaits", pods.stream().filter(pod -> !pod.evicted()).map(this::describe));
        if (outcome == Outcome.CHANGE && pods.isEmpty()) {
            section(text, "Evicts", Stream.of("nothing"));
        }
        if (!unschedulable.isEmpty()) {
            text.line(
                    "  ",
                    new StyledText(
                            "After the switch, these pods could not be scheduled on this node:", StyledText.Style.BAD));
            section(text, "", unschedulable.stream().map(UnschedulablePod::describe));
        }
        section(text, "Pauses", pauses.stream());
        section(text, "Steps", TextBuilder.condenseSteps(steps).stream());
        notes.forEach(note -> text.sentences("  ", note));
    }

    private String describe(AffectedPod pod) {
        return pod.describe(pods) + (pod.certain() ? "" : ", if it uses what changes on " + Messages.some(scope));
    }

    private static void section(TextBuilder text, String title, Stream<String> items) {
        var heading = title;
        for (var item : items.toList()) {
            text.line("  %-8s%s".formatted(heading, item));
            heading = "";
        }
    }
}
