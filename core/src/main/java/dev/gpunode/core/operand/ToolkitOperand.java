package dev.gpunode.core.operand;

import static dev.gpunode.core.operand.OperandContext.merge;
import static dev.gpunode.core.operand.OperandContext.optional;

import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** NVIDIA's container toolkit, which configures the container runtime to give GPUs to containers. */
final class ToolkitOperand extends OperandDefinition {
    ToolkitOperand() {
        super(
                "toolkit",
                "container-toolkit",
                OperandRole.TOOLKIT,
                Set.of(Workload.CONTAINER),
                Readiness.POD_READY,
                new PodTemplate.Resource(1, "toolkit.yaml"));
    }

    @Override
    Optional<PodSettings> settings(OperandContext node) {
        boolean managed = node.stack().toolkit() == Source.MANAGED;
        return managed ? Optional.of(node.software().toolkit()) : Optional.empty();
    }

    @Override
    Map<String, String> parameters(OperandContext node) {
        var stack = node.stack();
        return merge(
                Map.of("cdi", String.valueOf(stack.cdi()), "runtime", stack.runtime()),
                Map.of("runtimeConfig", stack.runtimeConfig(), "runtimeSocket", stack.runtimeSocket()),
                Map.of("toolkitRoot", node.software().hostPaths().toolkitRoot()),
                optional("runtimeDropIn", stack.runtimeDropIn()),
                optional("runtimeConfigSource", stack.runtimeConfigSource()));
    }

    @Override
    Map<String, String> derivedValues(Operand operand) {
        var dropIn = operand.parameters().get("runtimeDropIn");
        // The toolkit always adds an import to the main file. A distribution that reads drop-in files needs no import,
        // so there the toolkit is given a scratch file to edit.
        var config = dropIn == null ? operand.parameter("runtimeConfig") : "/run/nvidia/toolkit/unused-config.toml";
        var runtime = operand.parameter("runtime");
        return merge(
                Map.of("containerd", String.valueOf(runtime.equals(ResolvedStack.CONTAINERD))),
                Map.of("crio", String.valueOf(runtime.equals(ResolvedStack.CRIO))),
                Map.of("crioMode", operand.isOn("cdi") ? "config" : "hook"),
                pathValues("runtimeConfig", config),
                pathValues("runtimeDropIn", dropIn == null ? directoryOf(config) + "/conf.d/99-nvidia.toml" : dropIn),
                pathValues("runtimeSocket", operand.parameter("runtimeSocket")));
    }

    /** The toolkit provides the handlers of these classes. */
    @Override
    List<String> runtimeClasses(Operand operand) {
        return operand.isOn("cdi") ? List.of(Operand.NVIDIA_RUNTIME, "nvidia-cdi", "nvidia-legacy") : List.of();
    }

    private static Map<String, String> pathValues(String name, String path) {
        var file = path.substring(path.lastIndexOf('/') + 1);
        return Map.of(name, path, name + "Directory", directoryOf(path), name + "Name", file);
    }

    private static String directoryOf(String path) {
        return path.substring(0, Math.max(1, path.lastIndexOf('/')));
    }
}
