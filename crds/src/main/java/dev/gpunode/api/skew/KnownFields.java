package dev.gpunode.api.skew;

import com.fasterxml.jackson.annotation.JsonValue;
import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.Condition;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuNodePolicyStatus;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The JSON that this release knows, as its Java types declare it. */
sealed interface KnownFields {
    /** The unknown fields of such an object stay with it for as long as this field keeps its value. */
    Map<Class<?>, String> IDENTITIES = Map.of(
            Condition.class, "type",
            StatusReason.class, "message",
            GpuInfo.class, "address",
            ResolvedTarget.Card.class, "address",
            DriverBinding.class, "address",
            PastTransition.class, "id",
            Grant.class, "id",
            Assignment.class, "revision",
            DisruptionRequest.class, "revision",
            GpuNodePolicyStatus.WaitingNode.class, "node");

    record Property(KnownFields shape, boolean optional) {}

    record Struct(
            Map<String, Property> properties, @Nullable String identity) implements KnownFields {}

    record ListOf(KnownFields entries) implements KnownFields {}

    record Scalar(Class<?> type) implements KnownFields {}

    /** Read as it is: metadata, and maps, whose keys are the user's. */
    record Free() implements KnownFields {}

    /** Of a subclass of fabric8's CustomResource. */
    static KnownFields ofResource(Class<?> resource) {
        var parts = ((ParameterizedType) resource.getGenericSuperclass()).getActualTypeArguments();
        var free = new Property(new Free(), false);
        return new Struct(
                Map.of(
                        "apiVersion", free,
                        "kind", free,
                        "metadata", free,
                        "spec", new Property(of(parts[0]), false),
                        "status", new Property(of(parts[1]), false)),
                null);
    }

    private static KnownFields of(Type type) {
        if (type instanceof ParameterizedType generic) {
            return generic.getRawType() == List.class
                    ? new ListOf(of(generic.getActualTypeArguments()[0]))
                    : new Free();
        }
        var plain = (Class<?>) type;
        if (!plain.isRecord()
                || Stream.of(plain.getDeclaredMethods())
                        .anyMatch(method -> method.isAnnotationPresent(JsonValue.class))) {
            return new Scalar(plain);
        }
        var properties = new HashMap<String, Property>();
        for (var component : plain.getRecordComponents()) {
            properties.put(
                    component.getName(),
                    new Property(
                            of(component.getGenericType()),
                            component.getAnnotatedType().isAnnotationPresent(Nullable.class)));
        }
        return new Struct(properties, IDENTITIES.get(plain));
    }

    default FieldPath.@Nullable Identity identityOf(JsonNode value) {
        return this instanceof Struct struct && struct.identity != null
                ? new FieldPath.Identity(struct.identity, value.path(struct.identity))
                : null;
    }
}
