package dev.gpunode.operator.reconcile;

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

/** Finds the values of an operand's variables, of which an agent reports only hashes. */
final class VariableResolver {

    private final RevisionStore revisions;
    private final ClusterClient cluster;

    /** By the name of the DaemonSet, so that one which is deleted can be made again after its policy has changed or gone. */
    private final Map<String, List<Variable>> remembered = new ConcurrentHashMap<>();

    VariableResolver(ClusterClient cluster, RevisionStore revisions) {
        this.revisions = revisions;

        this.cluster = cluster;
    }

    /** Empty if a value is nowhere to be found. */
    Optional<Operand> fillIn(ManagedNode member, Operand operand) {
        if (operand.env().stream().allMatch(variable -> variable.valueHash() == null)) {
            return Optional.of(operand);
        }
        var name = OperandPods.nameOf(operand);
        var known = remembered.get(name);
        if (known == null) {
            known = operand.env().stream()
                    .map(variable -> variable.valueHash() == null ? Optional.of(variable) : find(member, variable))
                    .flatMap(Optional::stream)
                    .toList();
            if (known.size() < operand.env().size()) {
                return Optional.empty();
            }
            remembered.put(name, known);
        }
        return Optional.of(operand.withEnv(known));
    }

    void forget(String set) {
        remembered.remove(set);
    }

    /** The node's other DaemonSets have the values of a driver that follows a new kernel while a later revision is waiting. */
    private Optional<Variable> find(ManagedNode member, Variable hashed) {
        Stream<Supplier<Stream<Variable>>> places = Stream.of(
                () -> Stream.ofNullable(member.spec().assignment())
                        .flatMap(assigned -> VariableValues.in(assigned.target().software()).stream()),
                () -> revisions.specs().stream()
                        .flatMap(spec -> VariableValues.in(spec.target().software()).stream()),
                () -> remembered.values().stream().flatMap(List::stream),
                // The cache reads DaemonSets without their variables.
                () -> member.operands().stream()
                        .filter(operand -> !operand.env().isEmpty())
                        .flatMap(operand -> cluster.operandSet(OperandPods.nameOf(operand)).stream())
                        .flatMap(set -> set.variables().stream()));
        return places.flatMap(Supplier::get)
                .filter(known ->
                        known.valueHash() == null && known.withoutValue().equals(hashed))
                .findFirst();
    }
}
