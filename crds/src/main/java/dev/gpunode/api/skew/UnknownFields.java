package dev.gpunode.api.skew;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What an {@link UnknownFieldFilter} removed from one resource. Resources without unknown fields share {@link #NONE}, which saves memory. */
public final class UnknownFields {
    public static final UnknownFields NONE = new UnknownFields(List.of(), List.of());

    /** A removed value, and the substitute that was read in its place, if there was one. */
    record Part(FieldPath place, JsonNode value, @Nullable JsonNode substitute) {}

    private final List<Part> parts;
    private final List<String> inSpec;

    UnknownFields(List<Part> parts, List<String> names) {
        this.parts = List.copyOf(parts);
        this.inSpec = names.stream().filter(name -> name.startsWith("spec.")).toList();
    }

    public boolean isEmpty() {
        return parts.isEmpty();
    }

    /** Returns each unknown field of the spec as {@code spec.a.b}, and each unknown value as {@code spec.a.b=Value}. */
    public List<String> inSpec() {
        return inSpec;
    }

    /** Restores each part, unless the object that held it is gone or this release has written its own value there. */
    public void restoreIn(JsonNode resource) {
        for (var part : parts) {
            if (part.place instanceof FieldPath.Field field
                    && field.parent().in(resource) instanceof ObjectNode object
                    && Objects.equals(
                            object.hasNonNull(field.name()) ? object.get(field.name()) : null, part.substitute)) {
                object.set(field.name(), part.value);
            } else if (part.place instanceof FieldPath.Entry entry
                    && entry.parent() instanceof FieldPath.Field list
                    && list.parent().in(resource) instanceof ObjectNode object
                    && (entry.identity() == null || entry.in(resource).isMissingNode())) {
                // A list that is empty without this entry may have been left out.
                object.withArrayProperty(list.name()).insert(entry.index(), part.value);
            }
        }
    }
}
