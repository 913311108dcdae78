package dev.gpunode.api.policy;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.gpunode.api.CanonicalJson;
import java.util.ArrayList;
import java.util.List;

/**
 * Finds the ConfigMaps that a policy names, and replaces each with its immutable copy. The name of a copy is a hash of its contents. So an edit of a
 * ConfigMap changes the revision, and an earlier revision still has the earlier contents.
 */
public final class ConfigMapReferences {
    private static final LoadingCache<OperandsSpec, List<ConfigMapReference>> FOUND =
            Caffeine.newBuilder().weakKeys().executor(Runnable::run).build(ConfigMapReferences::find);

    private static final LoadingCache<Resolution, GpuNodePolicySpec> RESOLVED =
            Caffeine.newBuilder().maximumSize(64).executor(Runnable::run).build(Resolution::apply);

    /** gpunode runs no pod for an operand with one of these sources, so its ConfigMaps need not exist. */
    private static final List<String> NOT_OURS = List.of("Host", "External", "None");

    private ConfigMapReferences() {}

    /** One object in the JSON of a spec that names a ConfigMap. */
    private record Site(ObjectNode object, ConfigMapReference reference) {
        void replaceWith(String name, List<String> keys) {
            if (object.has("configMap")) {
                keys.forEach(object.put("configMap", name).putArray("keys")::add);
            } else {
                object.put("name", name);
            }
        }
    }

    private record Resolution(GpuNodePolicySpec spec, List<ConfigMapCopy> copies) {
        GpuNodePolicySpec apply() {
            var tree = CanonicalJson.tree(spec);
            for (var site : sitesIn(tree)) {
                for (var found : copies) {
                    if (found.copy() != null && found.source().equals(site.reference)) {
                        site.replaceWith(found.copy(), found.keys());
                    }
                }
            }
            return CanonicalJson.parse(tree, GpuNodePolicySpec.class);
        }
    }

    public static List<ConfigMapReference> in(OperandsSpec software) {
        return FOUND.get(software);
    }

    /** Returns the spec with the name of a copy in place of each ConfigMap that has one. The result is itself a valid spec. */
    public static GpuNodePolicySpec resolve(GpuNodePolicySpec spec, List<ConfigMapCopy> copies) {
        return copies.isEmpty() ? spec : RESOLVED.get(new Resolution(spec, copies));
    }

    /** Reverses {@link #resolve} for the copies that still have the contents of their ConfigMaps. Any other copy keeps its place. */
    public static GpuNodePolicySpec unresolve(GpuNodePolicySpec resolved, List<ConfigMapCopy> copies) {
        var tree = CanonicalJson.tree(resolved);
        for (var site : sitesIn(tree)) {
            var origins = copies.stream()
                    .filter(it -> it.problem() == null && site.reference.name().equals(it.copy()));
            origins.findFirst().map(ConfigMapCopy::source).ifPresent(it -> site.replaceWith(it.name(), it.keys()));
            if (site.object.path("keys").isEmpty()) {
                site.object.remove("keys");
            }
        }
        return CanonicalJson.parse(tree, GpuNodePolicySpec.class);
    }

    private static List<ConfigMapReference> find(OperandsSpec software) {
        var references = sitesIn(CanonicalJson.tree(software)).stream().map(Site::reference);
        return references.distinct().toList();
    }

    private static List<Site> sitesIn(JsonNode spec) {
        var sites = new ArrayList<Site>();
        for (var operand : spec) {
            if (NOT_OURS.contains(operand.path("source").asText())) {
                continue;
            }
            for (var field : List.of("repositories", "certificates", "counters")) {
                if (operand.path(field) instanceof ObjectNode files) {
                    var listed = files.path("keys")
                            .valueStream()
                            .map(JsonNode::asText)
                            .toList();
                    var keys = listed.isEmpty() && field.equals("counters")
                            ? List.of(ConfigMapFiles.COUNTERS_KEY)
                            : listed;
                    sites.add(new Site(
                            files,
                            new ConfigMapReference(files.path("configMap").asText(), keys, false, true)));
                }
            }
            operand.path("env").forEach(variable -> addVariables(variable.at("/valueFrom/configMapKeyRef"), sites));
            operand.path("envFrom").forEach(source -> addVariables(source.path("configMapRef"), sites));
        }
        return sites;
    }

    private static void addVariables(JsonNode source, List<Site> sites) {
        if (source instanceof ObjectNode object) {
            var keys = object.has("key") ? List.of(object.path("key").asText()) : List.<String>of();
            boolean optional = object.path("optional").asBoolean();
            sites.add(
                    new Site(object, new ConfigMapReference(object.path("name").asText(), keys, optional, false)));
        }
    }
}
