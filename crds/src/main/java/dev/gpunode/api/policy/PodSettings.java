package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.CanonicalJson;
import io.fabric8.generator.annotation.Default;
import io.fabric8.generator.annotation.Required;
import io.fabric8.generator.annotation.Size;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What every operand takes. */
public interface PodSettings {
    String IMAGE = "The image, without a tag.";
    String VERSION = "The image's tag, or a digest that starts with sha256:.";
    String PULL_SECRETS = "Names of pull secrets in the operator's namespace.";
    String ENV = "Environment variables, which win over gpunode's own.";
    String ENV_FROM =
            "Secrets and ConfigMaps in the operator's namespace whose keys become variables. env and gpunode's own win over them.";
    String RESOURCES = "The main container's requests and limits.";

    String image();

    @Nullable
    String version();

    List<String> imagePullSecrets();

    List<Variable> env();

    /** Null if there is none, so that it is no part of a revision that does not use it. */
    @Nullable
    List<EnvSource> envFrom();

    @Nullable
    Resources resources();

    record Variable(
            @Required @JsonPropertyDescription("The variable's name.")
            String name,

            @Default("")
            @JsonPropertyDescription(
                    "Its value. Whoever can read the policy or the pod sees it, so use valueFrom for a password.")
            String value,

            @JsonPropertyDescription("Where the kubelet reads its value, as in a pod. Set exactly one source.")
            @Nullable
            ValueSource valueFrom,

            @JsonPropertyDescription("Stands for the value in what an agent stores and reports.") @Nullable
            String valueHash) {
        static final String ONE_VALUE = "a variable takes either value or valueFrom; remove one";

        public Variable {
            value = Objects.requireNonNullElse(value, "");
            if (valueFrom != null && !value.isEmpty()) {
                throw new IllegalArgumentException(ONE_VALUE);
            }
        }

        public static Variable of(String name, String value) {
            return new Variable(name, value, null, null);
        }

        /** The same variable, with a hash in place of its value. */
        public Variable withoutValue() {
            return value.isEmpty() ? this : new Variable(name, "", null, CanonicalJson.hash(List.of(name, value), 8));
        }
    }

    record Resources(
            @Size(max = 16) @JsonPropertyDescription("Quantities by resource name.")
            Map<String, String> requests,

            @Size(max = 16) @JsonPropertyDescription("Quantities by resource name.")
            Map<String, String> limits) {
        public Resources {
            requests = Objects.requireNonNullElse(requests, Map.of());
            limits = Objects.requireNonNullElse(limits, Map.of());
        }
    }
}
