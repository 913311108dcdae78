package dev.gpunode.cli.migration;

import com.fasterxml.jackson.core.JsonPointer;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.core.input.PolicyFile;
import java.util.Optional;

/** Builds fields of a policy's spec. It validates each value as it is set, so an invalid value loses only that field. */
final class SpecBuilder {
    private final Notes notes;
    private ObjectNode fields = JsonNodeFactory.instance.objectNode();

    SpecBuilder(Notes notes) {
        this.notes = notes;
    }

    ObjectNode build() {
        return fields.deepCopy();
    }

    /** Returns false if the value is invalid. It then adds a note about the GPU Operator setting that had the value. */
    boolean set(String field, Object value, String setting) {
        var changed = build();
        var pointer = JsonPointer.compile("/" + field.replace('.', '/'));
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
