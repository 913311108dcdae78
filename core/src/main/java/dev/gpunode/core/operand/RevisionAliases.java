package dev.gpunode.core.operand;

import dev.gpunode.api.node.ResolvedTarget;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Lets an operand that an earlier release started keep its revision, and therefore its pod. Stored format 1 computed operand revisions differently. */
public final class RevisionAliases {
    private RevisionAliases() {}

    /** Returns the target as this release stores it: without the values of variables, and with each operand at its existing revision. */
    public static ResolvedTarget migrate(ResolvedTarget target) {
        if (target.aliases() != null) {
            return target;
        }
        var hashed = withAliases(target, Map.of());
        var earlier = new TreeMap<String, String>();
        for (var operand : Operand.allOf(target)) {
            Operand.find(Operand.allOf(hashed), operand.kind())
                    .filter(same -> !same.revision().equals(operand.revision()))
                    .ifPresent(same -> earlier.put(same.revision(), operand.revision()));
        }
        return withAliases(hashed, earlier);
    }

    /** Gives the next target the aliases of the operands that it has in common with the earlier target. */
    public static ResolvedTarget inherit(ResolvedTarget next, @Nullable ResolvedTarget earlier) {
        var aliases = earlier == null ? null : migrate(earlier).aliases();
        var known = new TreeMap<String, String>(aliases == null ? Map.of() : aliases);
        if (!known.isEmpty()) {
            var operands = Operand.allOf(withAliases(next, Map.of()));
            known.keySet().retainAll(operands.stream().map(Operand::revision).toList());
        }
        return withAliases(next, known);
    }

    private static ResolvedTarget withAliases(ResolvedTarget target, Map<String, String> aliases) {
        return target.with(VariableValues.hashed(target.assignment()), aliases);
    }
}
