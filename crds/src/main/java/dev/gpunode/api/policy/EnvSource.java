package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;
import org.jspecify.annotations.Nullable;

/** A Kubernetes EnvFromSource. */
public record EnvSource(
        @JsonPropertyDescription("A Secret in the operator's namespace.") @Nullable
        Reference secretRef,

        @JsonPropertyDescription("A ConfigMap in the operator's namespace.") @Nullable
        Reference configMapRef,

        @JsonPropertyDescription("A prefix that is added to each key to form the name of the variable.") @Nullable
        String prefix) {
    static final String ONE_SOURCE = "each entry of envFrom needs exactly one of secretRef and configMapRef";

    public EnvSource {
        if ((secretRef == null) == (configMapRef == null)) {
            throw new IllegalArgumentException(ONE_SOURCE);
        }
    }

    public record Reference(
            @Required @JsonPropertyDescription("The name of the object.")
            String name,

            @JsonPropertyDescription("If true, the container starts even if the object does not exist.") @Nullable
            Boolean optional) {}
}
