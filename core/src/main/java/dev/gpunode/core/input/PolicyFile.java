package dev.gpunode.core.input;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonMappingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.api.Messages;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.InvalidFieldException;
import dev.gpunode.api.policy.PolicyRule;
import io.fabric8.kubernetes.api.model.ObjectMetaBuilder;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;

/** Reads the policies in a file, and rejects what the API server would reject. */
public final class PolicyFile {
    public static final String KIND = "GpuNodePolicy";
    public static final String API_VERSION = WellKnownKeys.GROUP + "/" + WellKnownKeys.VERSION;

    private static final String CRD = "/META-INF/fabric8/gpunodepolicies.gpunode.dev-v1.yml";
    private static final String NAME_SYNTAX = "[a-z0-9]([a-z0-9-]*[a-z0-9])?(\\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*";
    private static final int MAX_NAME_LENGTH = 253;
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final JsonNode SPEC_SCHEMA = specSchema();

    private PolicyFile() {}

    public static GpuNodePolicy parse(byte[] yaml) {
        return onlyPolicyIn(YamlDocuments.objects(PlainText.of(yaml)));
    }

    public static GpuNodePolicy onlyPolicyIn(List<JsonNode> objects) {
        var policies = policiesIn(objects);
        if (policies.size() > 1) {
            var names = Messages.some(policies.stream().map(PolicyFile::nameOf).toList());
            throw new BadInputException("contains " + policies.size() + " policies (" + names + "); give only one");
        }
        return parse(policies.get(0));
    }

    /**
     * Parses one or more policies, and ignores objects of other kinds.
     *
     * @param stored looks up the cluster's policy by name. The API server allows more in an update than in a new policy,
     *     and this is called only where that makes a difference
     */
    public static List<GpuNodePolicy> parseAll(
            List<JsonNode> objects, Function<String, Optional<GpuNodePolicy>> stored) {
        var policies = policiesIn(objects);
        var parsed = new ArrayList<GpuNodePolicy>();
        for (var policy : policies) {
            try {
                parsed.add(parse(policy, stored));
            } catch (BadInputException e) {
                var prefix = policies.size() == 1 ? "" : "policy " + nameOf(policy) + ": ";
                throw new BadInputException(prefix + e.getMessage());
            }
        }
        return parsed;
    }

    private static List<JsonNode> policiesIn(List<JsonNode> objects) {
        var policies = objects.stream()
                .filter(object -> object.path("kind").asText().equals(KIND))
                .toList();
        if (policies.isEmpty()) {
            var kinds = objects.stream().map(object -> object.path("kind").asText("a document with no kind"));
            var content = objects.isEmpty() ? "nothing" : Messages.some(kinds.toList());
            throw new BadInputException("contains " + content + "; expected kind: " + KIND);
        }
        return policies;
    }

    private static String nameOf(JsonNode policy) {
        return policy.at("/metadata/name").asText("");
    }

    /** Parses a new policy. This adds the schema's defaults to the given tree. */
    public static GpuNodePolicy parse(JsonNode policy) {
        return parse(policy, name -> Optional.empty());
    }

    private static GpuNodePolicy parse(JsonNode policy, Function<String, Optional<GpuNodePolicy>> stored) {
        SchemaValidator.requireKnown(policy, List.of("apiVersion", "kind", "metadata", "spec", "status"), "");
        if (!policy.path("apiVersion").asText().equals(API_VERSION)) {
            throw new BadInputException("apiVersion: must be " + API_VERSION);
        }
        var name = nameOf(policy);
        if (name.isEmpty() || !policy.hasNonNull("spec")) {
            throw new BadInputException((name.isEmpty() ? "metadata.name" : "spec") + ": is required");
        }
        if (name.length() > MAX_NAME_LENGTH || !name.matches(NAME_SYNTAX)) {
            throw new BadInputException("metadata.name: \"" + Messages.clip(name, 40)
                    + "\" must be lowercase letters, digits, hyphens and dots, with a letter or digit at each end");
        }
        var spec = parseSpec(policy.path("spec"));
        var violation = PolicyRule.firstBrokenBy(spec, () -> stored.apply(name).map(GpuNodePolicy::getSpec));
        if (violation.isPresent()) {
            throw new BadInputException(violation.get());
        }
        var parsed = new GpuNodePolicy();
        parsed.setMetadata(
                new ObjectMetaBuilder().withName(name).withGeneration(1L).build());
        parsed.setSpec(spec);
        return parsed;
    }

    private static GpuNodePolicySpec parseSpec(JsonNode spec) {
        SchemaValidator.apply(SPEC_SCHEMA, spec, "spec");
        try {
            return JSON.treeToValue(spec, GpuNodePolicySpec.class);
        } catch (JsonProcessingException e) {
            var path = new StringBuilder("spec");
            if (e instanceof JsonMappingException mapping) {
                for (var part : mapping.getPath()) {
                    path.append(part.getFieldName() == null ? "[" + part.getIndex() + "]" : "." + part.getFieldName());
                }
            }
            if (e.getCause() instanceof InvalidFieldException invalid) {
                path.append('.').append(invalid.field());
            }
            var problem =
                    e.getCause() == null ? e.getOriginalMessage() : e.getCause().getMessage();
            throw new BadInputException(path + ": " + problem);
        }
    }

    private static JsonNode specSchema() {
        try (var in = Objects.requireNonNull(GpuNodePolicy.class.getResourceAsStream(CRD), CRD)) {
            var crd = YamlDocuments.parse(PlainText.of(in.readAllBytes())).get(0);
            return crd.at("/spec/versions/0/schema/openAPIV3Schema/properties/spec");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
