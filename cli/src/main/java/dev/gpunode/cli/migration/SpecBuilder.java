package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.core.input.PolicyFile;
import java.util.List;
import java.util.Optional;

/** Fields for a policy's spec. Each is held against the schema as it is set, so one bad value costs that value alone. */
final class SpecBuilder {
    private final List<Note> notes;
    private ObjectNode fields = JsonNodeFactory.instance.objectNode();

    SpecBuilder(List<Note> notes) {
        this.notes = notes;
    }

    ObjectNode fields() {
        return fields.deepCopy();
    }

    /** False if the value is refused. The setting is where it came from, for the note that says so. */
    boolean set(String field, Object value, String setting) {
        var changed = fields();
        var parent = changed;
        var keys = field.split("\\.", -1);
        for (int i = 0; i < keys.length - 1; i++) {
            parent = parent.withObjectProperty(keys[i]);
        }
        parent.set(keys[keys.length - 1], Serializer.tree(value));
        var trial = changed.deepCopy().put("workload", "Container");
        trial.putObject("nodeSelector").put("allNodes", true);
        var refusal = refusalOf(policy("trial", trial));
        refusal.ifPresentOrElse(why -> notes.add(Note.lost(setting, why)), () -> fields = changed);
        return refusal.isEmpty();
    }

    static ObjectNode policy(String name, ObjectNode spec) {
        var policy = JsonNodeFactory.instance
                .objectNode()
                .put("apiVersion", WellKnownKeys.GROUP + "/" + WellKnownKeys.VERSION)
                .put("kind", "GpuNodePolicy");
        policy.putObject("metadata").put("name", name);
        return policy.set("spec", spec);
    }

    static Optional<String> refusalOf(ObjectNode policy) {
        try {
            PolicyFile.parse(policy.deepCopy());
            return Optional.empty();
        } catch (BadInputException e) {
            return Optional.of("A policy cannot take it: " + e.getMessage() + ".");
        }
    }
}
