package dev.gpunode.operator.reconcile;

import dev.gpunode.api.Messages;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.kubevirt.KubeVirtPatch;
import dev.gpunode.core.kubevirt.PermittedDeviceOwnership;
import dev.gpunode.core.kubevirt.Rescan;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Makes a policy's edits to KubeVirt, and gives up on one that another controller keeps undoing. */
final class KubeVirtEditor {
    private static final Logger LOG = LoggerFactory.getLogger(KubeVirtEditor.class);
    private static final Duration AFTER_REFUSAL = Duration.ofMinutes(1);
    private static final int MAX_TRIES = 3;

    private final ClusterCache cache;
    private final Consumer<KubeVirtPatch> writer;

    /** By policy. Whatever undoes an edit would undo a stored count too, so a new leader starts again. */
    private final Map<String, Tries> permits = new ConcurrentHashMap<>();

    private final Map<String, Tries> rescans = new ConcurrentHashMap<>();

    /** How many writes in a row have had one aim. */
    private record Tries(String aim, int count) {}

    KubeVirtEditor(ClusterCache cache, Consumer<KubeVirtPatch> writer) {
        this.cache = cache;
        this.writer = writer;
    }

    /** A KubeVirt that refuses must not hold a rollout or a deletion up. Its condition goes on saying what is missing. */
    Optional<Instant> run(GpuNodePolicy policy, List<ManagedNode> members, boolean settled, Instant now) {
        var kubeVirt = cache.kubeVirt().orElse(null);
        if (kubeVirt == null) {
            return Optional.empty();
        }
        var permit = Optional.ofNullable(kubeVirt.source())
                .flatMap(source -> PermittedDeviceOwnership.edit(source, policy, members, settled)
                        // The roll leaves out the nodes with no policy, whose devices also count.
                        .flatMap(abridged -> PermittedDeviceOwnership.edit(source, policy, cache.fleet(), settled)));
        try {
            boolean givenUp = permit.isPresent() && !write(permits, policy, permit.get());
            cache.putKubeVirtTrouble(
                    policy.name(),
                    givenUp
                            ? "Something has undone gpunode's entries " + MAX_TRIES
                                    + " times, so gpunode has stopped writing them"
                                    + " until the policy is edited. If a GitOps tool owns the resource, edit its source."
                            : null);
            if (permit.isEmpty() || givenUp || policy.leaving()) {
                Rescan.edit(kubeVirt, cache.policies(), members, cache::fleet)
                        .ifPresent(edit -> write(rescans, policy, edit));
            }
            return Optional.empty();
        } catch (KubernetesClientException e) {
            // The newer version's own event brings the next try.
            if (ApiClients.isConflict(e) || ApiClients.isGone(e)) {
                return Optional.empty();
            }
            LOG.warn("KubeVirt refused the devices of policy {}: {}", policy.name(), ApiClients.describe(e));
            cache.putKubeVirtTrouble(
                    policy.name(), "gpunode's edit was refused (" + Messages.clip(ApiClients.describe(e), 300) + ").");
            return Optional.of(now.plus(AFTER_REFUSAL));
        }
    }

    /** False, with nothing written, for an edit that has been undone too often. */
    private boolean write(Map<String, Tries> history, GpuNodePolicy policy, KubeVirtPatch edit) {
        var metadata = policy.getMetadata();
        var aim = metadata.getUid() + " " + metadata.getGeneration() + " "
                + edit.target().uid() + " " + edit.aim();
        var last = history.get(policy.name());
        int count = last != null && last.aim().equals(aim) ? last.count() : 0;
        if (count >= MAX_TRIES) {
            return false;
        }
        writer.accept(edit);
        history.put(policy.name(), new Tries(aim, count + 1));
        return true;
    }
}
