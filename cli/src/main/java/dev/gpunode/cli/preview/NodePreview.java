package dev.gpunode.cli.preview;

import com.fasterxml.jackson.annotation.JsonProperty;
import dev.gpunode.api.Messages;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.cli.fleet.AffectedPod;
import dev.gpunode.cli.fleet.AffectedPods;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.cli.text.Steps;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.OperandKind;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What a policy would do to one node.
 *
 * @param policy the one that would govern it
 * @param stack what each Auto would mean there
 * @param scope the GPUs whose users must leave
 * @param pauses the labels that would be paused
 * @param firstSetUp it would start at once, past every wait, unless something on the host uses the GPUs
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
        List<String> pauses,
        boolean firstSetUp,
        List<StatusReason> waits,
        List<StatusReason> blockers,
        List<StatusReason> warnings,
        List<String> notes) {

    public enum Outcome {
        @JsonProperty("Change")
        CHANGE("would change", StyledText.Tone.WAITING),
        @JsonProperty("Unchanged")
        UNCHANGED("would stay as it is", StyledText.Tone.GOOD),
        @JsonProperty("Blocked")
        BLOCKED("would be blocked", StyledText.Tone.BAD),
        @JsonProperty("Unknown")
        UNKNOWN("cannot be previewed", StyledText.Tone.BAD);

        private final String text;
        private final StyledText.Tone tone;

        Outcome(String text, StyledText.Tone tone) {
            this.text = text;
            this.tone = tone;
        }

        StyledText span() {
            return new StyledText(text, tone);
        }
    }

    /** A GPU whose use would change. With no {@code from}, gpunode has not given it one yet. */
    public record Gpu(PciAddress address, @Nullable String from, String to) {}

    /** An operand whose image would be replaced. */
    public record Image(OperandKind operand, String from, String to) {
        String shortTo() {
            int tag = to.lastIndexOf(':') + 1;
            return from.regionMatches(0, to, 0, tag) ? to.substring(tag) : to;
        }
    }

    static NodePreview without(
            ManagedNode member,
            @Nullable String policy,
            Outcome outcome,
            List<StatusReason> blockers,
            List<String> notes) {
        return new NodePreview(
                member.name(),
                policy,
                outcome,
                List.of(),
                List.of(),
                null,
                List.of(),
                List.of(),
                List.of(),
                List.of(),
                false,
                List.of(),
                blockers,
                List.of(),
                notes);
    }

    NodePreview withWarnings(List<StatusReason> found) {
        return new NodePreview(
                node,
                policy,
                outcome,
                gpus,
                images,
                stack,
                steps,
                scope,
                pods,
                pauses,
                firstSetUp,
                waits,
                blockers,
                found,
                notes);
    }

    /** All but the heading. */
    void describe(TextBuilder page) {
        for (var blocker : blockers) {
            page.line(StyledText.plain("  "), StyledText.of(blocker.reason())).prose("    ", blocker.message());
        }
        for (var warning : warnings) {
            page.line(StyledText.plain("  Warning "), StyledText.of(warning.reason())).prose("    ", warning.message());
        }
        section(
                page,
                "GPUs",
                gpus.stream()
                        .map(gpu -> gpu.address + "  " + (gpu.from == null ? "" : gpu.from + " ") + "-> " + gpu.to));
        section(
                page,
                "Images",
                images.stream().map(image -> image.operand + "  " + image.from + " -> " + image.shortTo()));
        section(page, "Uses", Stream.ofNullable(stack));
        section(
                page,
                "Waits",
                firstSetUp ? Stream.of(firstSetUpWaits()) : waits.stream().map(NodePreview::brief));
        section(page, "Evicts", pods.stream().filter(AffectedPod::evicted).map(this::describe));
        section(page, "Awaits", pods.stream().filter(pod -> !pod.evicted()).map(this::describe));
        if (outcome == Outcome.CHANGE && pods.isEmpty()) {
            section(page, "Evicts", Stream.of("nothing"));
        }
        section(page, "Pauses", pauses.stream());
        section(page, "Steps", Steps.condensed(steps).stream());
        notes.forEach(note -> page.prose("  ", note));
    }

    private String firstSetUpWaits() {
        return "for no budget, window or approval: a first set-up starts at once, unless the host itself uses the GPUs";
    }

    private String describe(AffectedPod leaver) {
        return leaver.describe()
                + AffectedPods.proviso(leaver, pods)
                + (leaver.certain() ? "" : ", if it was given what changes on " + Messages.some(scope));
    }

    /** The cause alone: the remedy is for later, and {@code why} has it then. */
    private static String brief(StatusReason wait) {
        return wait.reason() + ": "
                + wait.message()
                        .replaceFirst("^Node \\S+ waits:? ", "")
                        .replaceFirst("\\. [A-Z][a-z]+ it with: .*", ".");
    }

    private static void section(TextBuilder page, String title, Stream<String> items) {
        var lines = items.toList();
        IntStream.range(0, lines.size())
                .forEach(i -> page.line("  %-8s%s".formatted(i == 0 ? title : "", lines.get(i))));
    }
}
