package dev.gpunode.operator.operands;

import dev.gpunode.api.policy.PodSettings.Variable;
import dev.gpunode.core.operand.Operand;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.EnvFromSource;
import io.fabric8.kubernetes.api.model.EnvVar;
import io.fabric8.kubernetes.api.model.EnvVarSource;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.List;
import java.util.Objects;

/** A policy's variables, on their way into a container and back. A policy spells their sources as a pod does. */
public final class Variables {
    private static final KubernetesSerialization JSON = new KubernetesSerialization();

    private Variables() {}

    /** Each variable must have its value, and not only the hash that an agent reports. */
    public static void addTo(Container container, Operand operand) {
        for (var variable : operand.env()) {
            if (variable.valueHash() != null) {
                throw new IllegalArgumentException("the value of " + variable.name() + " has not been filled in");
            }
            container.getEnv().removeIf(own -> own.getName().equals(variable.name()));
            container
                    .getEnv()
                    .add(
                            variable.valueFrom() == null
                                    ? new EnvVar(variable.name(), variable.value(), null)
                                    : new EnvVar(
                                            variable.name(),
                                            null,
                                            JSON.convertValue(variable.valueFrom(), EnvVarSource.class)));
        }
        if (operand.envFrom() != null) {
            container
                    .getEnvFrom()
                    .addAll(operand.envFrom().stream()
                            .map(source -> JSON.convertValue(source, EnvFromSource.class))
                            .toList());
        }
    }

    /** The variables of a DaemonSet that have a plain value. */
    public static List<Variable> of(DaemonSet set) {
        return set.getSpec().getTemplate().getSpec().getContainers().stream()
                .flatMap(container -> container.getEnv().stream())
                .filter(variable ->
                        !Objects.requireNonNullElse(variable.getValue(), "").isEmpty())
                .map(variable -> Variable.of(variable.getName(), variable.getValue()))
                .toList();
    }
}
