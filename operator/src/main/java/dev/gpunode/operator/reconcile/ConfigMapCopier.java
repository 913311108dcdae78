package dev.gpunode.operator.reconcile;

import dev.gpunode.api.policy.ConfigMapCopy;
import dev.gpunode.api.policy.ConfigMapReference;
import dev.gpunode.api.policy.ConfigMapReferences;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.OperandsSpec;
import dev.gpunode.core.policy.ConfigMapDigest;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Keeps an immutable copy of each ConfigMap that a policy uses, for as long as a revision or a node refers to it. */
public final class ConfigMapCopier {
    private final ClusterCache cache;
    private final ClusterClient cluster;
    private final String namespace;
    private final Supplier<List<GpuNodePolicySpec>> specs;

    /** The copies that each policy got last. The cache may not show them in its status yet. */
    private final Map<String, List<ConfigMapCopy>> latest = new HashMap<>();

    /** @param specs the resolved specs of all policies and of all stored revisions */
    public ConfigMapCopier(
            ClusterCache cache, ClusterClient cluster, String namespace, Supplier<List<GpuNodePolicySpec>> specs) {
        this.cache = cache;
        this.cluster = cluster;
        this.namespace = namespace;
        this.specs = specs;
    }

    /** Makes the copies that the policy needs now, and returns them for its status. */
    public synchronized List<ConfigMapCopy> copy(GpuNodePolicy policy) {
        var copies = new ArrayList<ConfigMapCopy>();
        for (var reference : ConfigMapReferences.in(policy.getSpec().target().software())) {
            var earlier = policy.getStatus().configMaps().stream()
                    .filter(it -> it.source().equals(reference))
                    .findFirst();
            copy(reference)
                    .map(found -> keepingContents(found, earlier))
                    .or(() -> earlier)
                    .ifPresent(copies::add);
        }
        latest.put(policy.name(), copies);
        return copies;
    }

    public synchronized void deleteUnused() {
        latest.keySet().removeIf(policy -> cache.policy(policy).isEmpty());
        var unused = new TreeSet<>(cache.configMapCopies());
        latest.values().forEach(copies -> copies.forEach(it -> unused.remove(String.valueOf(it.copy()))));
        if (!unused.isEmpty()) {
            removeUsed(unused, specs.get().stream().map(spec -> spec.target().software()));
        }
        if (!unused.isEmpty()) {
            var targets = cache.fleet().stream().flatMap(node -> node.targets().stream());
            removeUsed(unused, targets.map(target -> target.assignment().software()));
        }
        unused.forEach(cluster::deleteConfigMap);
    }

    /** The result is empty if the ConfigMap has changed since the cache saw it. Its event will follow. */
    private Optional<ConfigMapCopy> copy(ConfigMapReference reference) {
        var wanted = ConfigMapDigest.copyFor(
                reference, cache.configMap(reference.name()).orElse(null), namespace);
        if (wanted.copy() == null || cache.configMap(wanted.copy()).isPresent()) {
            return Optional.of(wanted);
        }
        var made = new ArrayList<ConfigMapCopy>();
        var refusal = AdmissionChecks.refusalOf(() -> {
            if (cluster.copyConfigMap(wanted)) {
                made.add(wanted);
            }
        });
        var problem =
                "The API server refuses a copy of ConfigMap %s/%s: %s. Check the operator's Role and the namespace's quotas.";
        return refusal.map(why -> new ConfigMapCopy(
                        reference, null, List.of(), problem.formatted(namespace, reference.name(), why)))
                .or(() -> made.stream().findFirst());
    }

    /** A ConfigMap that is deleted, or that loses a key, takes nothing from the nodes. */
    private static ConfigMapCopy keepingContents(ConfigMapCopy found, Optional<ConfigMapCopy> earlier) {
        return earlier.filter(old -> found.problem() != null)
                .map(old -> new ConfigMapCopy(found.source(), old.copy(), old.keys(), found.problem()))
                .orElse(found);
    }

    private static void removeUsed(Set<String> names, Stream<OperandsSpec> settings) {
        settings.flatMap(software -> ConfigMapReferences.in(software).stream())
                .forEach(used -> names.remove(used.name()));
    }
}
