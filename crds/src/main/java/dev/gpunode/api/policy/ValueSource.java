package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Required;
import org.jspecify.annotations.Nullable;

/** A Kubernetes EnvVarSource. */
public record ValueSource(
        @JsonPropertyDescription("A key of a Secret in the operator's namespace.") @Nullable
        Key secretKeyRef,

        @JsonPropertyDescription("A key of a ConfigMap in the operator's namespace.") @Nullable
        Key configMapKeyRef,

        @JsonPropertyDescription("A field of the pod.") @Nullable
        Field fieldRef,

        @JsonPropertyDescription("A resource request or limit of a container.") @Nullable
        Resource resourceFieldRef) {

    public record Key(
            @Required @JsonPropertyDescription("The name of the object.")
            String name,

            @Required @JsonPropertyDescription("The key to read.")
            String key,

            @JsonPropertyDescription("If true, the container starts even if the object or the key does not exist.")
            @Nullable
            Boolean optional) {}

    public record Field(
            @Required @JsonPropertyDescription("The path of the field, such as spec.nodeName.")
            String fieldPath,

            @JsonPropertyDescription("The API version that the path refers to. The default is v1.") @Nullable
            String apiVersion) {}

    public record Resource(
            @Required @JsonPropertyDescription("The resource to read, such as limits.memory.")
            String resource,

            @JsonPropertyDescription("The name of the container. The default is the main container.") @Nullable
            String containerName,

            @JsonPropertyDescription("The unit of the value, such as 1Mi. The default is 1.") @Nullable
            String divisor) {}
}
