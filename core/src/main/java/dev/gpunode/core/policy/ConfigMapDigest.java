package dev.gpunode.core.policy;

import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.Messages;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.ConfigMapCopy;
import dev.gpunode.api.policy.ConfigMapFiles;
import dev.gpunode.api.policy.ConfigMapReference;
import io.fabric8.kubernetes.api.model.ConfigMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The keys of a ConfigMap, with a hash of each value.
 *
 * @param isCopy whether it is one of the immutable copies that the operator makes
 */
public record ConfigMapDigest(String name, Map<String, String> hashes, boolean isCopy) {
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
     * Returns the copy that a reference needs, or why it has none. The copy has only the keys that the policy uses, so an edit of another key starts no revision.
     *
     * @param found null if the ConfigMap does not exist
     */
    public static ConfigMapCopy copyFor(
            ConfigMapReference reference, @Nullable ConfigMapDigest found, String namespace) {
        var subject = "ConfigMap " + namespace + "/" + reference.name();
        if (found == null) {
            return missing(reference, subject + " does not exist. Create it, or correct the policy.");
        }
        var lacking = reference.keys().stream()
                .filter(key -> !found.hashes.containsKey(key))
                .toList();
        if (!lacking.isEmpty()) {
            var present = found.hashes.isEmpty() ? "no key" : Messages.some(found.hashes.keySet());
            return missing(
                    reference,
                    "%s has no key %s. It has %s. Add the key, or correct the policy."
                            .formatted(subject, Messages.some(lacking), present));
        }
        var used = new TreeMap<>(found.hashes);
        used.keySet()
                .removeIf(
                        key -> !reference.keys().isEmpty() && !reference.keys().contains(key));
        if (used.isEmpty()) {
            return missing(reference, subject + " is empty. Add its keys, or correct the policy.");
        }
        if (used.size() > ConfigMapFiles.MAX_KEYS) {
            var problem = "%s has %d keys, and the limit is %d. Use fewer keys."
                    .formatted(subject, used.size(), ConfigMapFiles.MAX_KEYS);
            return new ConfigMapCopy(reference, null, List.of(), problem);
        }
        return new ConfigMapCopy(
                reference, "gpunode-config-" + CanonicalJson.hash(used, 8), List.copyOf(used.keySet()), null);
    }

    private static ConfigMapCopy missing(ConfigMapReference reference, String problem) {
        return new ConfigMapCopy(reference, null, List.of(), reference.optional() ? null : problem);
    }
}
