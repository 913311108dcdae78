package dev.gpunode.core.operand;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.OperandsSpec;
import dev.gpunode.api.policy.PodSettings.Variable;
import java.util.List;
import java.util.regex.Pattern;

/** Keeps the values of the operands' variables, which may be passwords, out of what an agent stores. */
public final class VariableValues {
    private static final Pattern VALUE = Pattern.compile("\"name\":\"[^\"]*\",\"value\":\"[^\"]");
    private static final LoadingCache<Assignment, Assignment> HASHED =
            Caffeine.newBuilder().maximumSize(128).executor(Runnable::run).build(VariableValues::hash);

    private VariableValues() {}

    /** Returns the variables of every operand. */
    public static List<Variable> in(OperandsSpec software) {
        return CanonicalJson.tree(software).findValues("env").stream()
                .flatMap(JsonNode::valueStream)
                .map(entry -> CanonicalJson.parse(entry, Variable.class))
                .toList();
    }

    /** Returns whether a stored journal or checkpoint still holds a value, as one of format 1 can. */
    public static boolean areIn(String stored) {
        return stored.contains("\"value\":\"") && VALUE.matcher(stored).find();
    }

    /** Migrates the targets in some fields of a record from format 1. A field may be absent. */
    public static void removeFrom(JsonNode stored, String... fields) {
        for (var field : fields) {
            if (stored instanceof ObjectNode object && object.hasNonNull(field)) {
                var target = CanonicalJson.parse(object.path(field), ResolvedTarget.class);
                object.set(field, CanonicalJson.tree(RevisionAliases.migrate(target)));
            }
        }
    }

    /** Returns the assignment with a hash in place of the value of each variable. */
    public static Assignment hashed(Assignment assignment) {
        return HASHED.get(assignment);
    }

    /** Variables are found by the name of their field, so a new operand needs no change here. */
    private static Assignment hash(Assignment assignment) {
        var tree = CanonicalJson.tree(assignment);
        for (var env : tree.path("target").path("software").findValues("env")) {
            for (int i = 0; i < env.size(); i++) {
                var variable = CanonicalJson.parse(env.path(i), Variable.class);
                ((ArrayNode) env).set(i, CanonicalJson.tree(variable.withoutValue()));
            }
        }
        return CanonicalJson.parse(tree, Assignment.class);
    }
}
