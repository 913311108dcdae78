package dev.gpunode.operator.operands;

import dev.gpunode.api.policy.PodSettings.Variable;
import dev.gpunode.core.operand.Operand;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.EnvFromSource;
import io.fabric8.kubernetes.api.model.EnvVar;
import io.fabric8.kubernetes.api.model.EnvVarSource;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import io.fabric8.kubernetes.client.utils.Utils;
import java.util.List;

/** Converts between the environment variables of a policy and those of a container. Both spell their sources alike. */
public final class Variables {
    private Variables() {}

    /** Adds the operand's variables. Each must have its value, and not only the hash that an agent reports. */
    public static void addTo(Container container, Operand operand) {
        var env = container.getEnv();
        for (var variable : operand.env()) {
            if (variable.valueHash() != null) {
                throw new IllegalArgumentException("the value of " + variable.name() + " has not been filled in");
            }
            var from = variable.valueFrom();
            var source = from == null ? null : Templates.YAML.convertValue(from, EnvVarSource.class);
            env.removeIf(own -> own.getName().equals(variable.name()));
            env.add(new EnvVar(variable.name(), source == null ? variable.value() : null, source));
        }
        if (operand.envFrom() != null) {
            for (var source : operand.envFrom()) {
                container.getEnvFrom().add(Templates.YAML.convertValue(source, EnvFromSource.class));
            }
        }
    }

    /** Returns the variables of a DaemonSet that have a plain value. */
    public static List<Variable> of(DaemonSet set) {
        return set.getSpec().getTemplate().getSpec().getContainers().stream()
                .flatMap(container -> container.getEnv().stream())
                .filter(variable -> Utils.isNotNullOrEmpty(variable.getValue()))
                .map(variable -> Variable.of(variable.getName(), variable.getValue()))
                .toList();
    }
}
