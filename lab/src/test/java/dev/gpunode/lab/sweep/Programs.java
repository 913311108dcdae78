package dev.gpunode.lab.sweep;

import dev.gpunode.core.operand.Operand;
import dev.gpunode.lab.simulator.kubelet.ConfigSource;
import dev.gpunode.lab.simulator.kubelet.PodConfig;
import dev.gpunode.lab.simulator.operands.OperandSpec;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** The operands' real pod templates, which the simulator's programs read. Each is rendered once for all runs. */
final class Programs {
    static final String VALIDATIONS = OperandSpec.VALIDATIONS;

    /** The file of GPU Feature Discovery. */
    static final String FEATURES = "etc/kubernetes/node-feature-discovery/features.d/gfd";

    private static final Map<Operand, Template> TEMPLATES = new ConcurrentHashMap<>();

    /** @param markers the files that any of the pod's containers waits for */
    record Template(OperandSpec spec, List<String> images, List<String> markers) {
        boolean canMount(ConfigSource source) {
            return new PodConfig(spec.pod(), spec.annotations(), "", source).canMountVolumes();
        }
    }

    private Programs() {}

    static Template templateOf(Operand operand) {
        return TEMPLATES.computeIfAbsent(operand, same -> {
            var pod = OperatorClient.PODS.daemonSet(operand).getSpec().getTemplate();
            var spec = OperandSpec.of(pod.getMetadata(), pod.getSpec()).orElseThrow();
            var markers = Stream.concat(spec.initMarkers().stream(), spec.mainMarkers().stream());
            return new Template(spec, spec.images(), markers.toList());
        });
    }
}
