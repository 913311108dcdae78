package dev.gpunode.core.input;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonMappingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.api.Messages;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.PolicyRule;
import io.fabric8.kubernetes.api.model.ObjectMetaBuilder;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Reads the policies in a file, and refuses what the API server would refuse. */
public final class PolicyFile {
    private static final String KIND = "GpuNodePolicy";
    private static final String API_VERSION = WellKnownKeys.GROUP + "/" + WellKnownKeys.VERSION;
    private static final String CRD = "/META-INF/fabric8/gpunodepolicies.gpunode.dev-v1.yml";
    private static final String NAME = "[a-z0-9]([a-z0-9-]*[a-z0-9])?(\\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*";
    private static final int LONGEST_NAME = 253;
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final JsonNode SPEC_SCHEMA = specSchema();

    private PolicyFile() {}

    public static GpuNodePolicy parse(byte[] yaml) {
        return onlyPolicyIn(YamlDocuments.objects(PlainText.of(yaml)));
    }

    public static GpuNodePolicy onlyPolicyIn(List<JsonNode> objects) {
        var policies = policiesIn(objects);
        if (policies.size() > 1) {
            var names = policies.stream().map(PolicyFile::nameOf).toList();
            throw new BadInputException(
                    "holds " + policies.size() + " policies (" + Messages.some(names) + "); give check one at a time");
        }
        return parse(policies.get(0));
    }

    /**
     * One policy or more. Objects of other kinds are passed over.
     *
     * @param stored finds the cluster's policy of a name, since the API server allows more in an edit than in a new
     *     policy. It is asked only where that decides the verdict
     */
    public static List<GpuNodePolicy> parseAll(
            List<JsonNode> objects, Function<String, Optional<GpuNodePolicy>> stored) {
        var policies = policiesIn(objects);
        var parsed = new ArrayList<GpuNodePolicy>();
        for (var policy : policies) {
            try {
                parsed.add(parse(policy, stored));
            } catch (BadInputException e) {
                throw policies.size() == 1
                        ? e
                        : new BadInputException("policy " + nameOf(policy) + ": " + e.getMessage());
            }
        }
        return parsed;
    }

    private static List<JsonNode> policiesIn(List<JsonNode> objects) {
        var policies = objects.stream()
                .filter(object -> object.path("kind").asText().equals(KIND))
                .toList();
        if (policies.isEmpty()) {
            var kinds = objects.stream()
                    .map(object -> object.path("kind").asText("a document with no kind"))
                    .toList();
            throw new BadInputException(
                    "holds " + (kinds.isEmpty() ? "nothing" : Messages.some(kinds)) + "; expected kind: " + KIND);
        }
        return policies;
    }

    private static String nameOf(JsonNode policy) {
        return policy.at("/metadata/name").asText();
    }

    /** Fills the schema's defaults into the tree that it is given. */
    public static GpuNodePolicy parse(JsonNode policy) {
        return parse(policy, name -> Optional.empty());
    }

    private static GpuNodePolicy parse(JsonNode policy, Function<String, Optional<GpuNodePolicy>> stored) {
        SchemaValidator.requireKnown(policy, List.of("apiVersion", "kind", "metadata", "spec", "status"), "");
        if (!policy.path("apiVersion").asText().equals(API_VERSION)) {
            throw new BadInputException("apiVersion: must be " + API_VERSION);
        }
        var name = policy.at("/metadata/name").asText("");
        if (name.isEmpty() || !policy.hasNonNull("spec")) {
            throw new BadInputException((name.isEmpty() ? "metadata.name" : "spec") + ": is required");
        }
        if (name.length() > LONGEST_NAME || !name.matches(NAME)) {
            throw new BadInputException("metadata.name: "
                    + Messages.clip(policy.at("/metadata/name").toString(), 40)
                    + " must be lower-case letters, digits, hyphens and dots, with a letter or digit at each end");
        }
        SchemaValidator.apply(SPEC_SCHEMA, policy.path("spec"), "spec");
        try {
            var spec = JSON.treeToValue(policy.path("spec"), GpuNodePolicySpec.class);
            var broken = PolicyRule.firstBrokenBy(spec, () -> stored.apply(name).map(GpuNodePolicy::getSpec));
            if (broken.isPresent()) {
                throw new BadInputException(broken.get());
            }
            var parsed = new GpuNodePolicy();
            parsed.setMetadata(
                    new ObjectMetaBuilder().withName(name).withGeneration(1L).build());
            parsed.setSpec(spec);
            return parsed;
        } catch (JsonProcessingException e) {
            var field = (e instanceof JsonMappingException mapping
                            ? mapping.getPath().stream()
                            : Stream.<JsonMappingException.Reference>empty())
                    .map(part -> part.getFieldName() == null ? "[" + part.getIndex() + "]" : "." + part.getFieldName())
                    .collect(Collectors.joining());
            throw new BadInputException("spec" + field + ": "
                    + (e.getCause() == null
                            ? e.getOriginalMessage()
                            : e.getCause().getMessage()));
        }
    }

    private static JsonNode specSchema() {
        try (var crd = Objects.requireNonNull(GpuNodePolicy.class.getResourceAsStream(CRD), CRD)) {
            return YamlDocuments.parse(PlainText.of(crd.readAllBytes()))
                    .get(0)
                    .at("/spec/versions/0/schema/openAPIV3Schema/properties/spec");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
