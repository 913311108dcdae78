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

/** The settings that every operand has. */
public interface PodSettings {
    String IMAGE = "The image, without a tag.";
    String VERSION = "The tag of the image, or a digest that starts with sha256:.";
    String PULL_SECRETS = "The names of pull secrets in the operator's namespace.";
    String ENV =
            "Environment variables for the main container, and for the GPUDirect containers of a driver. They override those that gpunode sets.";
    String ENV_FROM =
            "Secrets and ConfigMaps in the operator's namespace whose keys become variables. The variables in env and those that gpunode sets override them.";
    String RESOURCES = "The resource requests and limits of the main container.";

    String POD_LABELS =
            "Labels for the operand's pods. The keys app.kubernetes.io/name, component and managed-by, and those under gpunode.dev, are reserved.";
    String POD_ANNOTATIONS = "Annotations for the operand's pods. The keys under gpunode.dev are reserved.";
    String PRIORITY_CLASS = "The PriorityClass of the operand's pods. The default is system-node-critical.";
    String PULL_POLICY = "The pull policy of the operand's images. The default is that of Kubernetes.";

    String image();

    @Nullable
    String version();

    List<String> imagePullSecrets();

    List<Variable> env();

    /** An empty list is null, so that it is not part of the revision. */
    @Nullable
    List<EnvSource> envFrom();

    @Nullable
    Resources resources();

    @Nullable
    Map<String, String> podLabels();

    @Nullable
    Map<String, String> podAnnotations();

    @Nullable
    String priorityClassName();

    @Nullable
    ImagePullPolicy imagePullPolicy();

    record Variable(
            @Required @JsonPropertyDescription("The name of the variable.")
            String name,

            @Default("")
            @JsonPropertyDescription(
                    "The value of the variable. Anyone who can read the policy or the pod can see it, so use valueFrom for a password.")
            String value,

            @JsonPropertyDescription(
                    "The source from which the kubelet reads the value, as in a pod. Set exactly one source.")
            @Nullable
            ValueSource valueFrom,

            @JsonPropertyDescription("A hash that replaces the value in everything that an agent stores and reports.")
            @Nullable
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

        /** Returns the variable with a hash in place of its value. */
        public Variable withoutValue() {
            return value.isEmpty() ? this : new Variable(name, "", null, CanonicalJson.hash(List.of(name, value), 8));
        }
    }

    record Resources(
            @Size(max = 16) @JsonPropertyDescription("The requested quantities, by resource name.")
            Map<String, String> requests,

            @Size(max = 16) @JsonPropertyDescription("The maximum quantities, by resource name.")
            Map<String, String> limits) {
        public Resources {
            requests = Objects.requireNonNullElse(requests, Map.of());
            limits = Objects.requireNonNullElse(limits, Map.of());
        }
    }
}
