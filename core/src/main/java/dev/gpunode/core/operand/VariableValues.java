package dev.gpunode.core.operand;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.AppliedTarget;
import com.github.benmanes.caffeine.cache.LoadingCache;
import com.github.benmanes.caffeine.cache.Caffeine;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.StoredJson;
import dev.gpunode.api.policy.PodSettings.Variable;
import dev.gpunode.api.policy.Software;
import java.util.List;
import java.util.regex.Pattern;

/** Keeps the values of the operands' variables, which may be passwords, out of what an agent stores. */
public final class VariableValues {
    private static final Pattern VALUE = Pattern.compile("\"name\":\"[^\"]*\",\"value\":\"[^\"]");
    private static final LoadingCache<Assignment, Assignment> HASHED = Caffeine.newBuilder().maximumSize(128).executor(Runnable::run).build(VariableValues::hash);

    private VariableValues() {}

    /** The variables of every operand. */
    public static List<Variable> in(Software software) {
        return StoredJson.tree(software).findValues("env").stream()
                .flatMap(JsonNode::valueStream)
                .map(entry -> StoredJson.parse(entry, Variable.class))
                .toList();
    }

    /** Whether a stored journal or mirror still has a value, as one of format 1 may. */
    public static boolean areIn(String stored) {
        return stored.contains("\"value\":\"") && VALUE.matcher(stored).find();
    }

    /** Migrates the targets in some fields of a record from format 1. A field may be absent. */
    public static void removeFrom(JsonNode stored, String... fields) {
        for (var field : fields) {
            if (stored instanceof ObjectNode object && object.hasNonNull(field)) {
                object.set(
                        field,
                        StoredJson.tree(RevisionAliases.migrate(StoredJson.parse(object.path(field), AppliedTarget.class))));
            }
        }
    }

    /** Returns the assignment with a hash in place of the value of each variable. */
public static Assignment hashed(Assignment assignment) {
        return HASHED.get(assignment);
    }

    /** It goes by the name of the field, so that it misses no operand. */
    private static Assignment hash(Assignment assignment) {
        var tree = StoredJson.tree(assignment);
        for (var env : tree.path("target").path("software").findValues("env")) {
            for (int i = 0; i < env.size(); i++) {
                ((ArrayNode) env)
                        .set(
                                i,
                                StoredJson.tree(StoredJson.parse(env.path(i), Variable.class)
                                        .withoutValue()));
            }
        }
        return StoredJson.parse(tree, Assignment.class);
    }
}
