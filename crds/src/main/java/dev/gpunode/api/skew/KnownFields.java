package dev.gpunode.api.skew;

import com.fasterxml.jackson.annotation.JsonValue;
import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.Identity;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The JSON that this release knows, as its Java types declare it. */
sealed interface KnownFields {
    record Property(KnownFields shape, boolean optional) {}

    record Struct(
            Map<String, Property> properties, @Nullable String identity) implements KnownFields {}

    record ListOf(KnownFields entries) implements KnownFields {}

    record Scalar(Class<?> type) implements KnownFields {}

    /** A value that is read as it is: the metadata, or a map whose keys the user chooses. */
    record Free() implements KnownFields {}

    /** Returns the fields of a subclass of fabric8's CustomResource. */
    static KnownFields ofResource(Class<?> resource) {
        var parts = ((ParameterizedType) resource.getGenericSuperclass()).getActualTypeArguments();
        var free = new Property(new Free(), false);
        var spec = new Property(of(parts[0]), false);
        var status = new Property(of(parts[1]), false);
        return new Struct(
                Map.of("apiVersion", free, "kind", free, "metadata", free, "spec", spec, "status", status), null);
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
        String identity = null;
        for (var component : plain.getRecordComponents()) {
            if (component.isAnnotationPresent(Identity.class)) {
                identity = component.getName();
            }
            boolean optional = component.getAnnotatedType().isAnnotationPresent(Nullable.class);
            properties.put(component.getName(), new Property(of(component.getGenericType()), optional));
        }
        return new Struct(properties, identity);
    }

    default FieldPath.@Nullable Identity identityOf(JsonNode value) {
        return this instanceof Struct struct && struct.identity != null
                ? new FieldPath.Identity(struct.identity, value.path(struct.identity))
                : null;
    }
}
