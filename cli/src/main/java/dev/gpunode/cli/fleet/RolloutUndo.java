package dev.gpunode.cli.fleet;

import dev.gpunode.api.Messages;
import dev.gpunode.api.policy.ConfigMapReference;
import dev.gpunode.api.policy.ConfigMapReferences;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.core.history.Revision;
import dev.gpunode.core.history.RevisionHistory;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.core.policy.ConfigMapDigest;
import dev.gpunode.core.policy.PolicySkew;
import java.time.Instant;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The result of {@code rollout undo}.
 *
 * @param changed the fields that are reverted. It is empty if the policy is already at that revision
 * @param configMaps the copies that the policy now names, because its own ConfigMaps no longer have that revision's contents
 * @param failedOn the nodes on which that revision failed
 */
public record RolloutUndo(
        String policy,
        String from,
        String to,
        List<String> changed,
        List<String> configMaps,
        List<String> failedOn,
        boolean needsApproval,
        boolean suspended,
        @Nullable PolicyOwner owner)
        implements CommandResult {

    /** Finds the wanted revision by its id or number. The default is the newest earlier revision that has not failed. */
    public static Revision choose(GpuNodePolicy policy, RevisionHistory history, @Nullable String wanted) {
        var subject = "policy " + policy.name();
        var hint = "; see: kubectl gpunode rollout history " + policy.name();
        if (policy.leaving()) {
            throw new BadInputException(subject + " is being deleted or uninstalled, so it has no rollout to undo");
        }
        if (PolicySkew.of(policy).isPresent()) {
            throw new BadInputException(subject + " has fields that this plugin does not know; upgrade the plugin");
        }
        if (wanted == null) {
            var earlier = history.readable().stream()
                    .filter(it -> !it.id().equals(policy.resolvedSpec().revision()));
            var usable = earlier.filter(
                    it -> it.result().failures().isEmpty() || it.result().isGood());
            var none = subject + " has no earlier revision that has not failed" + hint;
            return usable.findFirst().orElseThrow(() -> new BadInputException(none));
        }
        var byId = history.all().stream().filter(revision -> wanted.equals(revision.id()));
        var byNumber = history.all().stream().filter(revision -> wanted.equals(String.valueOf(revision.number())));
        var found = Stream.concat(byId, byNumber).findFirst().orElse(null);
        if (found == null) {
            throw new BadInputException(subject + " has no revision '" + Messages.clip(wanted, 40) + "'" + hint);
        }
        if (!found.isReadable()) {
            throw new BadInputException("revision " + found.id() + " is corrupt, or a later release stored it" + hint);
        }
        return found;
    }

    public static RolloutUndo of(GpuNodePolicy policy, Revision earlier) {
        var rollout = policy.getSpec().rollout();
        var named = ConfigMapReferences.in(specToApply(policy, earlier).target().software()).stream()
                .map(ConfigMapReference::name);
        var copies = named.filter(name -> name.startsWith(ConfigMapDigest.COPY_PREFIX))
                .distinct();
        return new RolloutUndo(
                policy.name(),
                policy.resolvedSpec().revision(),
                earlier.id(),
                RevisionHistory.changes(policy.resolvedSpec(), earlier.spec()),
                copies.toList(),
                earlier.result().failedOn(),
                rollout.approval() == Rollout.Approval.MANUAL && !earlier.id().equals(rollout.approvedRevision()),
                rollout.suspend(),
                PolicyOwner.of(policy.getMetadata()).orElse(null));
    }

    /** A JSON patch that fails if the spec was edited after it was read. Fields that are not part of a revision stay. */
    public static String patch(GpuNodePolicy policy, Revision earlier) {
        var wanted = Serializer.tree(specToApply(policy, earlier));
        var operations = new LinkedHashSet<Map<String, Object>>();
        long generation = policy.getMetadata().getGeneration();
        operations.add(Map.of("op", "test", "path", "/metadata/generation", "value", generation));
        for (var change : RevisionHistory.changes(policy.resolvedSpec(), earlier.spec())) {
            var field = change.split("\\.", -1)[0];
            operations.add(
                    wanted.has(field)
                            ? Map.of("op", "add", "path", "/spec/" + field, "value", wanted.get(field))
                            : Map.of("op", "remove", "path", "/spec/" + field));
        }
        return Serializer.json(operations);
    }

    private static GpuNodePolicySpec specToApply(GpuNodePolicy policy, Revision earlier) {
        return ConfigMapReferences.unresolve(earlier.spec(), policy.getStatus().configMaps());
    }

    @Override
    public void describe(TextBuilder text, Instant now) {
        if (changed.isEmpty()) {
            text.line("Policy " + policy + " is already at revision " + to + ". Nothing was changed.");
            return;
        }
        var fields = String.join(", ", changed);
        text.line("Policy %s goes back from revision %s to %s. This changes %s.".formatted(policy, from, to, fields));
        if (!configMaps.isEmpty()) {
            text.sentences(
                    "",
                    "The policy now names ConfigMap " + Messages.some(configMaps)
                            + ", which has the contents of that revision and cannot be edited. Your own ConfigMaps were not changed. Name them in the policy again when you have corrected them.");
        }
        if (!failedOn.isEmpty()) {
            text.line("That revision failed on " + Messages.some(failedOn) + ".");
        }
        if (owner != null) {
            text.sentences("", owner.warning());
        }
        if (suspended) {
            text.line("The rollout is suspended, so no node changes until spec.rollout.suspend is false.");
        }
        var approve = "Approve it with: kubectl gpunode approve " + policy + " --revision " + to;
        text.line(needsApproval ? approve : "Follow it with: kubectl gpunode status --until-ready");
    }
}
