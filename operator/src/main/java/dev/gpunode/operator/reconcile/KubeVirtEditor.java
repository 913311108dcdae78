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

/** Writes a policy's devices to KubeVirt, and stops if another controller keeps reverting them. */
public final class KubeVirtEditor {
    private static final Logger LOG = LoggerFactory.getLogger(KubeVirtEditor.class);
    private static final Duration RETRY_AFTER_REFUSAL = Duration.ofMinutes(1);
    private static final int MAX_ATTEMPTS = 3;
    private static final String REVERTED = """
            Something has undone gpunode's entries %d times, so gpunode has stopped writing them until the policy is \
            edited. If a GitOps tool owns the resource, edit its source.""".formatted(MAX_ATTEMPTS);

    private final ClusterCache cache;
    private final Consumer<KubeVirtPatch> writer;

    /** The attempts by policy. They are not stored, because whatever reverts an edit would revert its count too. */
    private final Map<String, Attempts> permits = new ConcurrentHashMap<>();

    private final Map<String, Attempts> rescans = new ConcurrentHashMap<>();

    /** The number of consecutive writes that had the same goal. */
    private record Attempts(String goal, int count) {}

    public KubeVirtEditor(ClusterCache cache, Consumer<KubeVirtPatch> writer) {
        this.cache = cache;
        this.writer = writer;
    }

    /**
     * Returns when to try again. A refusal is reported in the nodes' conditions, and blocks no rollout or deletion.
     *
     * @param settled whether the policy's rollout has finished
     */
    public Optional<Instant> update(GpuNodePolicy policy, List<ManagedNode> nodes, boolean settled, Instant now) {
        var kubeVirt = cache.kubeVirt().orElse(null);
        if (kubeVirt == null) {
            return Optional.empty();
        }
        // The summary tells cheaply whether to edit. The edit must also count the devices of nodes with no policy.
        var permit = Optional.ofNullable(kubeVirt.source())
                .filter(source -> PermittedDeviceOwnership.edit(source, policy, nodes, settled)
                        .isPresent())
                .flatMap(source -> PermittedDeviceOwnership.edit(source, policy, cache.fleet(), settled));
        try {
            ApiClients.writeUnlessStale(() -> {
                boolean givenUp = permit.isPresent() && !write(permits, policy, permit.get());
                cache.putKubeVirtProblem(policy.name(), givenUp ? REVERTED : null);
                if (permit.isEmpty() || givenUp || policy.leaving()) {
                    Rescan.edit(kubeVirt, cache.policies(), nodes, cache::fleet)
                            .ifPresent(edit -> write(rescans, policy, edit));
                }
            });
            return Optional.empty();
        } catch (KubernetesClientException e) {
            var cause = ApiClients.describe(e);
            LOG.warn("KubeVirt refused the devices of policy {}: {}", policy.name(), cause);
            cache.putKubeVirtProblem(policy.name(), "gpunode's edit was refused (" + Messages.clip(cause, 300) + ").");
            return Optional.of(now.plus(RETRY_AFTER_REFUSAL));
        }
    }

    /** Returns false, and writes nothing, if the edit has been reverted too often. */
    private boolean write(Map<String, Attempts> history, GpuNodePolicy policy, KubeVirtPatch edit) {
        var metadata = policy.getMetadata();
        var version = metadata.getUid() + " " + metadata.getGeneration();
        var goal = version + " " + edit.target().uid() + " " + edit.aim();
        var last = history.get(policy.name());
        int count = last != null && last.goal().equals(goal) ? last.count() : 0;
        if (count >= MAX_ATTEMPTS) {
            return false;
        }
        writer.accept(edit);
        history.put(policy.name(), new Attempts(goal, count + 1));
        return true;
    }
}
