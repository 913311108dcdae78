package dev.gpunode.api;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import org.jspecify.annotations.Nullable;

/** Something that an admin can do about a reason. The kubectl plugin turns it into a command. */
@JsonInclude(JsonInclude.Include.NON_NULL)
public record Remedy(
        @JsonPropertyDescription("The field of the policy to change, such as spec.driver.source.") @Nullable
        String field,

        @JsonPropertyDescription("The value to give that field. It is unset if the admin must choose the value.")
        @Nullable
        String value,

        @JsonPropertyDescription("The pod to look at, as namespace/name.") @Nullable
        String pod) {

    public static Remedy set(String field, String value) {
        return new Remedy(field, value, null);
    }

    public static Remedy edit(String field) {
        return new Remedy(field, null, null);
    }

    public static Remedy inspectPod(String namespace, String name) {
        return new Remedy(null, null, namespace + "/" + name);
    }
}
