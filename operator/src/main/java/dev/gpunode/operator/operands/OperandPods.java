package dev.gpunode.operator.operands;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.PodToleration;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.Subscription;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.LocalObjectReference;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.Quantity;
import io.fabric8.kubernetes.api.model.ResourceRequirementsBuilder;
import io.fabric8.kubernetes.api.model.Toleration;
import io.fabric8.kubernetes.api.model.VolumeBuilder;
import io.fabric8.kubernetes.api.model.VolumeMountBuilder;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import io.fabric8.kubernetes.api.model.apps.DaemonSetBuilder;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The one way from an operand to its DaemonSet. It selects a revision label that only the agent changes, and never rolls, so
 * no edit of a policy or of gpunode replaces a pod by itself.
 */
public record OperandPods(String namespace, ImageRegistryOverride images) {

    /** Annotation: the images and pull secrets that the DaemonSet was made with. */
    public static final String PULLS = "gpunode.dev/pulls";

    /** Such a taint keeps workloads away, and must not cost the node its GPUs. A driver's template tolerates every taint. */
    private static final PodToleration NO_SCHEDULE = new PodToleration(null, "Exists", null, "NoSchedule", null);

    private static final String STATE_DIRECTORY = "/var/lib/gpunode";
    private static final List<String> MARKER_DIRECTORIES = List.of("/run/nvidia", "/run/nvidia/validations");

    public static String nameOf(Operand operand) {
        return "gpunode-" + operand.kind() + "-" + operand.revision();
    }

    // SHIM: use operand.runtimeClasses()
    public static List<String> runtimeClassesOf(Operand operand) {
        return operand.runtimeClasses();
    }

    public String pullsOf(Operand operand) {
        return images.image(operand.image()) + " " + images.pullSecrets();
    }

    public DaemonSet daemonSet(Operand operand) {
        var kind = operand.kind();
        var identity = Map.of(kind.revisionLabel(), operand.revision());
        var labels = new TreeMap<>(identity);
        labels.putAll(Map.of(
                WellKnownKeys.MANAGED_BY,
                WellKnownKeys.MANAGER,
                "app.kubernetes.io/name",
                "gpunode-" + kind,
                "app.kubernetes.io/component",
                "nvidia-" + kind));
        return new DaemonSetBuilder()
                .withNewMetadata()
                .withNamespace(namespace)
                .withName(nameOf(operand))
                .withLabels(labels)
                .withAnnotations(Map.of(
                        PULLS,
                        pullsOf(operand),
                        Access.ANNOTATION,
                        Access.of(operand).write()))
                .endMetadata()
                .withNewSpec()
                .withNewSelector()
                .withMatchLabels(identity)
                .endSelector()
                .withNewUpdateStrategy()
                .withType("OnDelete")
                .endUpdateStrategy()
                .withNewTemplate()
                .withNewMetadata()
                .withLabels(labels)
                .endMetadata()
                .withSpec(pod(operand))
                .endTemplate()
                .endSpec()
                .build();
    }

    /**
     * A copy of an existing DaemonSet that pulls from the present mirror, and has the operand's pull secrets and tolerations. The rest of its template stays, even if this release has a
     * newer one: a pod that is created again must not change without a grant.
     */
    public DaemonSet withPresentPulls(DaemonSet existing, Operand operand) {
        var changed = new DaemonSetBuilder(existing).build();
        var pod = changed.getSpec().getTemplate().getSpec();
        var wanted = pod(operand.withEnv(List.of()));
        changed.getMetadata().getAnnotations().put(PULLS, pullsOf(operand));
        changed.getMetadata()
                .getAnnotations()
                .put(Access.ANNOTATION, Access.of(operand).write());
        pod.setTolerations(wanted.getTolerations());
        pod.setImagePullSecrets(wanted.getImagePullSecrets());
        containersOf(pod)
                .forEach(container -> containersOf(wanted)
                        .filter(same -> same.getName().equals(container.getName()))
                        .forEach(same -> container.setImage(same.getImage())));
        return changed;
    }

    private PodSpec pod(Operand operand) {
        var kind = operand.kind();
        var pod = Templates.podOf(operand);
        pod.setNodeSelector(Map.of(kind.deployLabel(), "true", kind.revisionLabel(), operand.revision()));
        pod.setPriorityClassName("system-node-critical");
        pod.setRuntimeClassName(operand.runtimeClass().orElse(null));
        pod.setImagePullSecrets(Stream.concat(images.pullSecrets().stream(), operand.pullSecrets().stream())
                .distinct()
                .map(LocalObjectReference::new)
                .toList());
        Stream.of(
                        List.of(PodToleration.of(WellKnownKeys.TRANSITION_TAINT), PodToleration.of("nvidia.com/gpu")),
                        kind.loadsDriver() ? List.<PodToleration>of() : List.of(NO_SCHEDULE),
                        operand.tolerations())
                .flatMap(Collection::stream)
                .toList()
                .forEach(t -> pod.getTolerations()
                        .add(new Toleration(t.effect(), t.key(), t.operator(), t.tolerationSeconds(), t.value())));
        containersOf(pod).forEach(container -> container.setImage(images.image(container.getImage())));
        // A container that waits for the agent, or reads its markers, also has to see that there is none any more.
        pod.getVolumes()
                .add(new VolumeBuilder()
                        .withName("gpunode")
                        .withNewHostPath(STATE_DIRECTORY, "DirectoryOrCreate")
                        .build());
        containersOf(pod)
                .filter(container -> container.getVolumeMounts().stream()
                        .anyMatch(mount -> MARKER_DIRECTORIES.contains(mount.getMountPath())))
                .forEach(container -> container
                        .getVolumeMounts()
                        .add(new VolumeMountBuilder()
                                .withName("gpunode")
                                .withMountPath(STATE_DIRECTORY)
                                .withReadOnly()
                                .build()));
        var main = pod.getContainers().get(0);
        mountSubscription(operand, pod);
        Variables.addTo(main, operand);
        var resources = operand.resources();
        if (resources != null) {
            main.setResources(new ResourceRequirementsBuilder()
                    .withRequests(quantities(resources.requests()))
                    .withLimits(quantities(resources.limits()))
                    .build());
        }
        return pod;
    }

    private static Stream<Container> containersOf(PodSpec pod) {
        return Stream.concat(pod.getInitContainers().stream(), pod.getContainers().stream());
    }

    private static void mountSubscription(Operand operand, PodSpec pod) {
        var present = List.of(
                operand.parameters().getOrDefault("subscriptionFiles", "").split(" "));
        for (var file : Subscription.values()) {
            if (present.contains(file.hostPath())) {
                var name = file.name().toLowerCase(Locale.ROOT).replace('_', '-');
                pod.getVolumes()
                        .add(new VolumeBuilder()
                                .withName(name)
                                .withNewHostPath(file.hostPath(), null)
                                .build());
                pod.getContainers()
                        .get(0)
                        .getVolumeMounts()
                        .add(new VolumeMountBuilder()
                                .withName(name)
                                .withMountPath(file.mountPath())
                                .withReadOnly()
                                .build());
            }
        }
    }

    private static Map<String, Quantity> quantities(Map<String, String> amounts) {
        return amounts.entrySet().stream()
                .collect(Collectors.toMap(Map.Entry::getKey, amount -> new Quantity(amount.getValue())));
    }
}
