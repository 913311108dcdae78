package dev.gpunode.api.skew;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.TextNode;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Separates the JSON of a resource into what this release can read and its {@link UnknownFields}.
 *
 * <p>An unknown field is removed. An unknown value is removed together with the nearest optional field or list entry around it, so that no record lacks a required component. A required enum in a policy's spec may have neither around it. It is then read as its last constant. That is safe, because nothing acts on a spec that has unknown fields.
 */
public final class UnknownFieldFilter {
    private static final ClassValue<KnownFields> SHAPES = new ClassValue<>() {
        @Override
        protected KnownFields computeValue(Class<?> resource) {
            return KnownFields.ofResource(resource);
        }
    };

    public record Sifted(JsonNode known, UnknownFields unknowns) {}

    private final ObjectMapper json;
    private final List<UnknownFields.Part> parts = new ArrayList<>();
    private final List<String> names = new ArrayList<>();

    private UnknownFieldFilter(ObjectMapper json) {
        this.json = json;
    }

    /** Filters a resource. {@code json} must be the mapper that will read the result. */
    public static Sifted sift(JsonNode resource, Class<?> type, ObjectMapper json) {
        var filter = new UnknownFieldFilter(json);
        var known = filter.known(resource, SHAPES.get(type), FieldPath.ROOT, false);
        return known == null || filter.parts.isEmpty()
                ? new Sifted(resource, UnknownFields.NONE)
                : new Sifted(known, new UnknownFields(filter.parts, filter.names));
    }

    /** Returns the known part of a value, or null if the value cannot be read.
     *
     * @param dispensable whether the value, or an object around it, may be left out
     */
    private @Nullable JsonNode known(JsonNode value, KnownFields shape, FieldPath place, boolean dispensable) {
        if (value.isNull() || shape instanceof KnownFields.Free) {
            return value;
        } else if (shape instanceof KnownFields.Struct struct && value.isObject()) {
            return knownFields(value, struct, place, dispensable);
        } else if (shape instanceof KnownFields.ListOf list && value.isArray()) {
            return knownEntries(value, list.entries(), place);
        } else if (shape.equals(new KnownFields.Scalar(Reason.class)) && value.isTextual()) {
            // A reason only explains, so an unknown one does not make its object unreadable.
            var read = Reason.of(value.asText()).toString();
            return read.equals(value.asText()) ? value : replace(place, value, TextNode.valueOf(read));
        } else if (shape instanceof KnownFields.Scalar scalar && isReadable(value, scalar.type())) {
            return value;
        }
        names.add(place.path() + (value.isValueNode() ? "=" + Messages.clip(value.asText(), 40) : ""));
        if (!dispensable
                && shape instanceof KnownFields.Scalar scalar
                && scalar.type().isEnum()) {
            var constants = scalar.type().getEnumConstants();
            return replace(place, value, json.valueToTree(constants[constants.length - 1]));
        }
        return null;
    }

    private @Nullable JsonNode knownFields(
            JsonNode object, KnownFields.Struct struct, FieldPath place, boolean dispensable) {
        var known = json.createObjectNode();
        boolean whole = true;
        for (var field : object.properties()) {
            var property = struct.properties().get(field.getKey());
            var value = field.getValue();
            var identity = property == null ? null : property.shape().identityOf(value);
            var here = new FieldPath.Field(place, field.getKey(), identity);
            if (property == null) {
                names.add(here.path());
                parts.add(new UnknownFields.Part(here, value, null));
                continue;
            }
            var read = knownOrRemoved(value, property.shape(), here, dispensable || property.optional());
            if (read != null) {
                known.set(field.getKey(), read);
            }
            whole &= read != null || property.optional();
        }
        return whole || !dispensable ? known : null;
    }

    private JsonNode knownEntries(JsonNode list, KnownFields shape, FieldPath place) {
        var known = json.createArrayNode();
        for (int index = 0; index < list.size(); index++) {
            var value = list.get(index);
            var read = knownOrRemoved(value, shape, new FieldPath.Entry(place, index, shape.identityOf(value)), true);
            if (read != null) {
                known.add(read);
            }
        }
        return known;
    }

    /** A value that is removed is kept as one part, which replaces the parts that were found inside it. */
    private @Nullable JsonNode knownOrRemoved(JsonNode value, KnownFields shape, FieldPath place, boolean dispensable) {
        int before = parts.size();
        var read = known(value, shape, place, dispensable);
        if (read == null) {
            parts.subList(before, parts.size()).clear();
            parts.add(new UnknownFields.Part(place, value, null));
        }
        return read;
    }

    private JsonNode replace(FieldPath place, JsonNode value, JsonNode substitute) {
        parts.add(new UnknownFields.Part(place, value, substitute));
        return substitute;
    }

    private boolean isReadable(JsonNode value, Class<?> type) {
        if (type == String.class) {
            return value.isValueNode();
        }
        try {
            return json.treeToValue(value, type) != null;
        } catch (JsonProcessingException unknown) {
            return false;
        }
    }
}
