package dev.gpunode.core.policy;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.policy.Disruption;
import dev.gpunode.api.policy.FieldChange;
import dev.gpunode.api.policy.FieldDisruptions;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.OperandsSpec;
import dev.gpunode.api.policy.Target;
import java.util.List;
import java.util.TreeSet;
import java.util.stream.Stream;

/** Compares two versions of a policy, and looks up in {@link FieldDisruptions} what each difference disrupts. */
public final class PolicyChanges {
    private PolicyChanges() {}

    /** Returns the fields that differ, in alphabetical order. A list counts as one field. */
    public static List<FieldChange> between(GpuNodePolicySpec before, GpuNodePolicySpec after) {
        return compare("", CanonicalJson.tree(before), CanonicalJson.tree(after))
                .toList();
    }

    /** Returns whether the settings differ in a field that can replace a driver or a toolkit. */
    public static boolean replacesDriver(OperandsSpec before, OperandsSpec after) {
        return !before.equals(after)
                && compare("", CanonicalJson.tree(before), CanonicalJson.tree(after))
                        .anyMatch(change -> change.disruption() == Disruption.DRIVER);
    }

    /** Returns whether two targets ask for the same use of every GPU. The settings of the operands are ignored. */
    public static boolean keepsGpuUses(Target before, Target after) {
        var later = new Target(
                after.workload(), after.vgpu(), after.mig(), after.gpus(), after.passthrough(), before.software());
        return before.equals(later)
                || compare("", CanonicalJson.tree(before), CanonicalJson.tree(later))
                        .noneMatch(change -> change.disruption() == Disruption.GPUS);
    }

    private static Stream<FieldChange> compare(String field, JsonNode before, JsonNode after) {
        if (before.equals(after)) {
            return Stream.empty();
        }
        var names = new TreeSet<String>();
        before.fieldNames().forEachRemaining(names::add);
        after.fieldNames().forEachRemaining(names::add);
        var disruption = FieldDisruptions.of(field);
        // The settings that disrupt nothing share a row of the table, but are still reported one by one.
        if (names.isEmpty()
                || disruption.filter(found -> found != Disruption.NOTHING).isPresent()) {
            return Stream.of(new FieldChange(field, disruption.orElse(Disruption.DRIVER)));
        }
        return names.stream()
                .flatMap(name ->
                        compare(field.isEmpty() ? name : field + "." + name, before.path(name), after.path(name)));
    }
}
