package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.NodeSelector.Operator;
import dev.gpunode.api.policy.NodeSelector.Requirement;
import dev.gpunode.cli.text.Serializer;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/** The generated policies. It gives each a unique name and its selector. */
final class PolicyList {
    private static final int MAX_NAME_LENGTH = 63;

    private final PolicyImporter.Options options;
    private final Notes notes;
    private final Map<String, ObjectNode> policies = new LinkedHashMap<>();

    PolicyList(PolicyImporter.Options options, Notes notes) {
        this.options = options;
        this.notes = notes;
    }

    /** If the policy is not valid, this adds a note about the setting instead. */
    void add(String purpose, List<Requirement> nodes, ObjectNode fields, String setting) {
        var spec = fields.objectNode();
        var selector = spec.putObject("nodeSelector");
        selector.set("matchLabels", Serializer.tree(new TreeMap<>(options.nodeLabels())));
        var expressions = selector.putArray("matchExpressions");
        var enabled = new Requirement("nvidia.com/gpu.deploy.operands", Operator.NOT_IN, List.of("false"));
        for (var requirement : Stream.concat(nodes.stream(), Stream.of(enabled)).toList()) {
            var written = (ObjectNode) Serializer.tree(requirement);
            expressions.add(requirement.values().isEmpty() ? written.without("values") : written);
        }
        // This gives the fields the order of the reference, whichever translator wrote them.
        for (var field : GpuNodePolicySpec.class.getRecordComponents()) {
            if (fields.has(field.getName())) {
                spec.set(field.getName(), fields.get(field.getName()));
            }
        }
        var name = uniqueName(purpose);
        new SpecBuilder(notes)
                .validPolicy(name, spec.setAll(fields), setting)
                .ifPresent(policy -> policies.put(name, policy));
    }

    List<ObjectNode> toList() {
        return List.copyOf(policies.values());
    }

    /** A label value can have capitals and underscores, and a name cannot. Two values can therefore give the same name. */
    private String uniqueName(String purpose) {
        var name = (options.prefix() + "-" + purpose).toLowerCase(Locale.ROOT).replaceAll("[._-]{2,}|_", "-");
        if (name.length() <= MAX_NAME_LENGTH && !policies.containsKey(name)) {
            return name;
        }
        var suffix = "-" + CanonicalJson.hash(List.of(purpose, policies.containsKey(name)), 3);
        var start = name.substring(0, Math.min(name.length(), MAX_NAME_LENGTH - suffix.length()));
        var hashed = start.replaceFirst("[.-]$", "") + suffix;
        // The names of two configurations can also join to give the same purpose.
        return policies.containsKey(hashed) ? uniqueName(purpose + "-2") : hashed;
    }
}
