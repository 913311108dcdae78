package dev.gpunode.lab.e2e.scenarios.harness;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.e2e.local.Lab;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodBuilder;
import io.fabric8.kubernetes.api.model.PodTemplateSpec;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.UnaryOperator;

/** The operands that gpunode runs on one node, and the resources that they advertise. */
public record NodeStack(NodePool pool, TestNode node) {
    public static final String GPU = "nvidia.com/gpu";
    public static final String PASSTHROUGH_GPU = "nvidia.com/TU104GL_QUADRO_RTX_4000";
    public static final String DRIVER_ROOT = "/run/nvidia/driver";

    /** Every scenario's operator has this as its {@code --image-registry}. */
    public static final String REGISTRY = "mirror.test:5000/gpu";

    private static final String LABEL = "operand.gpunode.dev/";

    /** By the operand's name. */
    public Map<String, Pod> pods() {
        var pods = new TreeMap<String, Pod>();
        node.pods()
                .forEach(pod -> pod.getMetadata().getLabels().keySet().stream()
                        .filter(key -> key.startsWith(LABEL))
                        .forEach(key -> pods.put(key.substring(LABEL.length()), pod)));
        return pods;
    }

    public Pod pod(String operand) {
        var pods = pods();
        assertThat(pods.keySet()).contains(operand);
        return pods.get(operand);
    }

    public String uid(String operand) {
        return pod(operand).getMetadata().getUid();
    }

    public String image(String operand) {
        return pod(operand).getSpec().getContainers().get(0).getImage();
    }

    public String daemonSet(String operand) {
        return pod(operand).getMetadata().getOwnerReferences().get(0).getName();
    }

    /** The operand's DaemonSet, as it is stored now. */
    public DaemonSet storedDaemonSet(String operand) {
        return pool.client()
                .apps()
                .daemonSets()
                .inNamespace(Lab.NAMESPACE)
                .withName(daemonSet(operand))
                .require();
    }

    public PodTemplateSpec template(String operand) {
        return storedDaemonSet(operand).getSpec().getTemplate();
    }

    public int restarts(String operand) {
        return pod(operand).getStatus().getContainerStatuses().get(0).getRestartCount();
    }

    /** As NAME=value. */
    public List<String> env(String operand) {
        return pod(operand).getSpec().getContainers().get(0).getEnv().stream()
                .map(variable -> variable.getName() + "=" + variable.getValue())
                .toList();
    }

    public void annotate(String operand, String key, String value) {
        UnaryOperator<Pod> change = pod -> new PodBuilder(pod)
                .editMetadata()
                .addToAnnotations(key, value)
                .endMetadata()
                .build();
        pool.client().resource(pod(operand)).edit(change);
    }

    public long allocatable(String resource) {
        return allocatable(node.view(), resource);
    }

    public static long allocatable(NodeView view, String resource) {
        var amount = view.node().getStatus().getAllocatable().get(resource);
        return amount == null ? 0 : amount.getNumericalAmount().longValue();
    }

    /** Empty if the host has no such file. */
    public String file(String path) {
        return node.host().privileged().read(path).orElse("");
    }
}
