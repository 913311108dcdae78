package dev.gpunode.operator.reconcile;

import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.PodSettings.Variable;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.VariableValues;
import dev.gpunode.operator.operands.OperandPods;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Finds the values of an operand's environment variables. An agent reports only their hashes. */
final class VariableResolver {
    private final ClusterClient cluster;
    private final Supplier<List<GpuNodePolicySpec>> specs;

    /** The variables by DaemonSet, so that a deleted one can be recreated after its policy was changed or deleted. */
    private final Map<String, List<Variable>> remembered = new ConcurrentHashMap<>();

    VariableResolver(ClusterClient cluster, Supplier<List<GpuNodePolicySpec>> specs) {
        this.cluster = cluster;
        this.specs = specs;
    }

    /** Returns nothing if a value cannot be found. */
    Optional<Operand> resolve(ManagedNode node, Operand operand) {
        if (operand.env().stream().allMatch(variable -> variable.valueHash() == null)) {
            return Optional.of(operand);
        }
        var name = OperandPods.nameOf(operand);
        var known = remembered.get(name);
        if (known == null) {
            known = operand.env().stream()
                    .flatMap(variable -> find(node, variable).stream())
                    .toList();
            if (known.size() < operand.env().size()) {
                return Optional.empty();
            }
            remembered.put(name, known);
        }
        return Optional.of(operand.withEnv(known));
    }

    void forget(String daemonSet) {
        remembered.remove(daemonSet);
    }

    private Optional<Variable> find(ManagedNode node, Variable variable) {
        if (variable.valueHash() == null) {
            return Optional.of(variable);
        }
        Stream<Supplier<Stream<Variable>>> sources = Stream.of(
                () -> Stream.ofNullable(node.spec().assignment())
                        .flatMap(assigned -> VariableValues.in(assigned.software()).stream()),
                () -> specs.get().stream()
                        .flatMap(spec -> VariableValues.in(spec.target().software()).stream()),
                () -> remembered.values().stream().flatMap(List::stream),
                // A driver may follow a new kernel while a later revision waits. Then the node's other DaemonSets have
                // the values. They are read live, because the cache omits variables.
                () -> node.operands().stream()
                        .filter(operand -> !operand.env().isEmpty())
                        .flatMap(operand -> cluster.operandSet(OperandPods.nameOf(operand)).stream())
                        .flatMap(set -> set.variables().stream()));
        return sources.flatMap(Supplier::get)
                .filter(known ->
                        known.valueHash() == null && known.withoutValue().equals(variable))
                .findFirst();
    }
}
