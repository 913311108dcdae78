package dev.gpunode.cli.fleet;

import dev.gpunode.api.Messages;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.core.history.Revision;
import dev.gpunode.core.history.RevisionHistory;
import dev.gpunode.core.input.BadInputException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What {@code rollout undo} does.
 *
 * @param changed the fields that are put back; none if the policy is at that revision already
 * @param failedOn the nodes on which that revision failed
 */
public record RolloutUndo(
        String policy,
        String from,
        String to,
        List<String> changed,
        List<String> failedOn,
        boolean needsApproval,
        boolean suspended,
        @Nullable PolicyOwner owner)
        implements CommandResult {

    /**
     * The revision to go back to.
     *
     * @param wanted a revision or its number. Without one, the newest earlier revision that has not failed
     */
    public static Revision choose(GpuNodePolicy policy, RevisionHistory history, @Nullable String wanted) {
        var see = "; see: kubectl gpunode rollout history " + policy.name();
        if (policy.leaving() || policy.skew().isPresent()) {
            throw new BadInputException(
                    "policy " + policy.name()
                            + (policy.leaving()
                                    ? " is being deleted or uninstalled, so it has no rollout to undo"
                                    : " has fields that this plugin does not know; use the plugin of the release that the cluster runs"));
        }
        if (wanted == null) {
            return history.readable().stream()
                    .filter(revision -> !revision.id().equals(policy.getSpec().revision())
                            && (revision.result().failures().isEmpty()
                                    || revision.result().isGood()))
                    .findFirst()
                    .orElseThrow(() -> new BadInputException(
                            "policy " + policy.name() + " has no earlier revision that has not failed" + see));
        }
        var found = history.all().stream()
                .filter(revision -> revision.id().equals(wanted))
                .findFirst()
                .or(() -> history.all().stream()
                        .filter(revision -> String.valueOf(revision.number()).equals(wanted))
                        .findFirst())
                .orElseThrow(() -> new BadInputException(
                        "policy " + policy.name() + " has no revision '" + Messages.clip(wanted, 40) + "'" + see));
        if (!found.isReadable()) {
            throw new BadInputException(
                    "revision " + found.id() + " is corrupt, or a later release than this plugin stored it" + see);
        }
        return found;
    }

    public static RolloutUndo of(GpuNodePolicy policy, Revision earlier) {
        var rollout = policy.getSpec().rollout();
        return new RolloutUndo(
                policy.name(),
                policy.getSpec().revision(),
                earlier.id(),
                RevisionHistory.changes(policy.getSpec(), earlier.spec()),
                earlier.result().failedOn(),
                rollout.approval() == Rollout.Approval.MANUAL && !earlier.id().equals(rollout.approvedRevision()),
                rollout.suspend(),
                PolicyOwner.of(policy.getMetadata()).orElse(null));
    }

    /** A JSON patch, which fails if the spec was edited since it was read. The settings that are no part of a revision stay. */
    public static String patch(GpuNodePolicy policy, Revision earlier) {
        var wanted = Serializer.tree(earlier.spec());
        var operations = new ArrayList<Map<String, Object>>();
        operations.add(Map.of(
                "op",
                "test",
                "path",
                "/metadata/generation",
                "value",
                policy.getMetadata().getGeneration()));
        RevisionHistory.changes(policy.getSpec(), earlier.spec()).stream()
                .map(field -> field.split("\\.", -1)[0])
                .distinct()
                .forEach(field -> operations.add(
                        wanted.has(field)
                                ? Map.of("op", "add", "path", "/spec/" + field, "value", wanted.get(field))
                                : Map.of("op", "remove", "path", "/spec/" + field)));
        return Serializer.tree(operations).toString();
    }

    @Override
    public TextBuilder page(Instant now) {
        var page = new TextBuilder();
        if (changed.isEmpty()) {
            return page.line("Policy " + policy + " is at revision " + to + " already. Nothing was changed.");
        }
        page.line("Policy " + policy + " goes back from revision " + from + " to " + to + ", which changes "
                + String.join(", ", changed) + ".");
        if (!failedOn.isEmpty()) {
            page.line("That revision failed on " + Messages.some(failedOn) + ".");
        }
        if (owner != null) {
            page.prose("", owner.warning());
        }
        if (suspended) {
            page.line("The rollout is suspended, so no node changes before spec.rollout.suspend is false.");
        }
        return page.line(
                needsApproval
                        ? "Approve it with: kubectl gpunode approve " + policy + " --revision " + to
                        : "Follow it with: kubectl gpunode status --until-ready");
    }
}
