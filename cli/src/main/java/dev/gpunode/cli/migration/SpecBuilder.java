package dev.gpunode.cli.migration;

import com.fasterxml.jackson.core.JsonPointer;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.core.input.PolicyFile;
import java.util.Optional;

/** Builds fields of a policy's spec. It validates each value as it is set, so an invalid value loses only that field. */
final class SpecBuilder {
    private final Notes notes;
    private ObjectNode fields;

    SpecBuilder(Notes notes) {
        this(notes, HelmValues.none());
    }

    /** Starts from valid fields, which it does not change. */
    SpecBuilder(Notes notes, ObjectNode fields) {
        this.notes = notes;
        this.fields = fields;
    }

    ObjectNode build() {
        return fields.deepCopy();
    }

    /** Returns false if the value is invalid. It then adds a note about the GPU Operator setting that had the value. */
    boolean set(String field, Object value, String setting) {
        return set(pointerTo(field), value, setting);
    }

    /** Sets one entry of a map. Its key may have dots and slashes. */
    void put(String map, String key, String value, String setting) {
        var entries = build().withObject(pointerTo(map));
        set(map, entries.put(key, value), setting);
    }

    boolean addVariable(Part part, JsonNode variable, String setting) {
        var env = part.field + ".env";
        return set(env, build().withArray(pointerTo(env)).add(variable), setting);
    }

    /** Adds a variable, unless the operand already has one of that name. */
    void addDefaultVariable(Part part, String name, String value, String setting) {
        if (variable(part, name).isEmpty()) {
            addVariable(part, HelmValues.none().put("name", name).put("value", value), setting);
        }
    }

    Optional<String> variable(Part part, String name) {
        return GpuOperatorSettings.valueOf(name, fields.path(part.field).path("env"));
    }

    private static JsonPointer pointerTo(String field) {
        return JsonPointer.compile("/" + field.replace('.', '/'));
    }

    private boolean set(JsonPointer pointer, Object value, String setting) {
        var changed = build();
        changed.withObject(pointer.head()).set(pointer.last().getMatchingProperty(), Serializer.tree(value));
        var trial = changed.deepCopy().put("workload", "Container");
        trial.putObject("nodeSelector").put("allNodes", true);
        if (validPolicy("trial", trial, setting).isEmpty()) {
            return false;
        }
        fields = changed;
        return true;
    }

    /** Wraps a spec in a policy. If the API server would reject it, this adds a note about the setting instead. */
    Optional<ObjectNode> validPolicy(String name, ObjectNode spec, String setting) {
        var policy = spec.objectNode().put("apiVersion", PolicyFile.API_VERSION).put("kind", PolicyFile.KIND);
        policy.putObject("metadata").put("name", name);
        policy.set("spec", spec);
        try {
            PolicyFile.parse(policy.deepCopy());
            return Optional.of(policy);
        } catch (BadInputException e) {
            notes.lost(setting, "It is not valid in a policy: " + e.getMessage() + ".");
            return Optional.empty();
        }
    }
}
