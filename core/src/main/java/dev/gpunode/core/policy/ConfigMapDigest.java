package dev.gpunode.core.policy;

import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.ConfigMapCopy;
import dev.gpunode.api.policy.ConfigMapFiles;
import dev.gpunode.api.policy.ConfigMapReference;
import dev.gpunode.api.policy.ConfigMapReferences;
import dev.gpunode.api.policy.GpuNodePolicy;
import io.fabric8.kubernetes.api.model.ConfigMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The keys of a ConfigMap, with a hash of each value.
 *
 * @param isCopy whether it is one of the immutable copies that the operator makes
 */
public record ConfigMapDigest(String name, Map<String, String> hashes, boolean isCopy) {
    public static final String COPY_PREFIX = "gpunode-config-";

    /** The label of a copy. */
    public static final String COPY_LABEL = WellKnownKeys.GROUP + "/config-copy";

    public static ConfigMapDigest of(ConfigMap configMap) {
        var hashes = new TreeMap<String, String>();
        configMap.getData().forEach((key, text) -> hashes.put(key, CanonicalJson.hash(List.of("text", text), 16)));
        configMap
                .getBinaryData()
                .forEach((key, bytes) -> hashes.put(key, CanonicalJson.hash(List.of("binary", bytes), 16)));
        var metadata = configMap.getMetadata();
        return new ConfigMapDigest(
                metadata.getName(), hashes, metadata.getLabels().containsKey(COPY_LABEL));
    }

    /**
     * Returns the copy that a reference needs, or why it has none. The copy has only the keys that the policy uses, so an edit of another key starts no revision. An optional ConfigMap that is missing gets an empty copy.
     *
     * @param found null if the ConfigMap does not exist
     */
    public static ConfigMapCopy copyFor(
            ConfigMapReference reference, @Nullable ConfigMapDigest found, String namespace) {
        var used = new TreeMap<>(found == null ? Map.<String, String>of() : found.hashes);
        used.keySet()
                .removeIf(
                        key -> !reference.keys().isEmpty() && !reference.keys().contains(key));
        var problem = reference.optional() ? null : problemOf(reference, found, used.size());
        return problem != null
                ? new ConfigMapCopy(
                        reference, null, List.of(), "ConfigMap " + namespace + "/" + reference.name() + " " + problem)
                : new ConfigMapCopy(
                        reference, COPY_PREFIX + CanonicalJson.hash(used, 8), List.copyOf(used.keySet()), null);
    }

    /** Says why a ConfigMap that the policy names cannot be used. */
    public static Optional<StatusReason> problemOf(GpuNodePolicy policy) {
        var named = ConfigMapReferences.in(policy.getSpec().target().software());
        var problems = policy.getStatus().configMaps().stream()
                .filter(it -> it.problem() != null && named.contains(it.source()));
        return problems.findFirst().map(found -> {
            var effect = policy.isResolved()
                    ? "The nodes keep its earlier contents."
                    : "No node gets this revision until then.";
            return StatusReason.of(Reason.OPERAND_REJECTED, found.problem() + " " + effect);
        });
    }

    private static @Nullable String problemOf(
            ConfigMapReference reference, @Nullable ConfigMapDigest found, int usedKeys) {
        if (found == null) {
            return "does not exist. Create it, or correct the policy.";
        }
        var lacking = reference.keys().stream()
                .filter(key -> !found.hashes.containsKey(key))
                .toList();
        if (!lacking.isEmpty()) {
            var present = found.hashes.isEmpty() ? "no key" : Messages.some(found.hashes.keySet());
            return "has no key %s. It has %s. Add the key, or correct the policy."
                    .formatted(Messages.some(lacking), present);
        }
        if (reference.files() && (usedKeys == 0 || usedKeys > ConfigMapFiles.MAX_KEYS)) {
            return "has %d keys, and needs 1 to %d. Add files, or list some in the policy's keys."
                    .formatted(usedKeys, ConfigMapFiles.MAX_KEYS);
        }
        return null;
    }
}
