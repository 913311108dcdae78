package dev.gpunode.api.skew;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import org.jspecify.annotations.Nullable;

/** The location of a value in a resource. It finds the same place after the resource has been edited. */
sealed interface FieldPath {
    FieldPath ROOT = new Root();

    /** Returns a missing node if the place no longer exists. */
    JsonNode in(JsonNode resource);

    /** Returns the path as kubectl spells it, such as {@code spec.gpus[0].workload}. */
    String path();

    /** The field that distinguishes an object from others in its list, and from an object that replaces it. */
    record Identity(String field, JsonNode value) {
        boolean matches(JsonNode object) {
            return value.equals(object.path(field));
        }
    }

    record Root() implements FieldPath {
        @Override
        public JsonNode in(JsonNode resource) {
            return resource;
        }

        @Override
        public String path() {
            return "";
        }
    }

    record Field(FieldPath parent, String name, @Nullable Identity identity) implements FieldPath {
        @Override
        public JsonNode in(JsonNode resource) {
            var found = parent.in(resource).path(name);
            return identity == null || identity.matches(found) ? found : MissingNode.getInstance();
        }

        @Override
        public String path() {
            return parent instanceof Root ? name : parent.path() + "." + name;
        }
    }

    record Entry(FieldPath parent, int index, @Nullable Identity identity) implements FieldPath {
        @Override
        public JsonNode in(JsonNode resource) {
            var list = parent.in(resource);
            if (identity == null || identity.matches(list.path(index))) {
                return list.path(index);
            }
            return list.valueStream().filter(identity::matches).findFirst().orElse(MissingNode.getInstance());
        }

        @Override
        public String path() {
            return parent.path() + "[" + index + "]";
        }
    }
}
