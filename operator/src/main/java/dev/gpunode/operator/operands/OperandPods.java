package dev.gpunode.operator.operands;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.WireNames;
import dev.gpunode.api.policy.PodToleration;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.Subscription;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.LocalObjectReference;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.ResourceRequirements;
import io.fabric8.kubernetes.api.model.Toleration;
import io.fabric8.kubernetes.api.model.VolumeBuilder;
import io.fabric8.kubernetes.api.model.VolumeMountBuilder;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import io.fabric8.kubernetes.api.model.apps.DaemonSetBuilder;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Builds the DaemonSet of an operand. The DaemonSet selects a revision label that only the agent changes, and it never rolls its pods. No edit of a policy and no upgrade of gpunode therefore replaces a pod by itself. */
public record OperandPods(String namespace, ImageRegistryOverride images) {

    /** This annotation records the DaemonSet's image and the chart's pull secrets, as the operator last wrote them. */
    public static final String PULLS = "gpunode.dev/pulls";

    /** A NoSchedule taint keeps workloads away, and must not take the GPUs from the node. */
    private static final PodToleration NO_SCHEDULE = new PodToleration(null, "Exists", null, "NoSchedule", null);

    private static final String STATE_DIRECTORY = "/var/lib/gpunode";
    private static final List<String> MARKER_DIRECTORIES = List.of("/run/nvidia", "/run/nvidia/validations");

    public static String nameOf(Operand operand) {
        return "gpunode-" + operand.kind() + "-" + operand.revision();
    }

    public String pullsOf(Operand operand) {
        return images.image(operand.image()) + " " + images.pullSecrets();
    }

    public DaemonSet daemonSet(Operand operand) {
        var kind = operand.kind();
        var identity = Map.of(kind.revisionLabel(), operand.revision());
        var labels = new TreeMap<>(identity);
        labels.put(WellKnownKeys.MANAGED_BY, WellKnownKeys.MANAGER);
        labels.put("app.kubernetes.io/name", "gpunode-" + kind);
        labels.put("app.kubernetes.io/component", "nvidia-" + kind);
        return new DaemonSetBuilder()
                .withNewMetadata()
                .withNamespace(namespace)
                .withName(nameOf(operand))
                .withLabels(labels)
                .withAnnotations(annotationsOf(operand))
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
                .addToLabels(operand.options().labels())
                .addToLabels(labels)
                .addToAnnotations(operand.options().annotations())
                .addToAnnotations(new FileMounts(operand.files()).annotations())
                .endMetadata()
                .withSpec(pod(operand))
                .endTemplate()
                .endSpec()
                .build();
    }

    /** Returns a copy of an existing DaemonSet that uses the current image registry override, and the operand's pull secrets, tolerations and pod options. The rest of its template stays, even if this release has a newer one, because a pod that is recreated must not change without a grant. */
    public DaemonSet withPresentPulls(DaemonSet existing, Operand operand) {
        var changed = new DaemonSetBuilder(existing).build();
        var pod = changed.getSpec().getTemplate().getSpec();
        var wanted = pod(operand.withEnv(List.of()));
        var before = Access.read(existing.getMetadata().getAnnotations().get(Access.ANNOTATION))
                .orElse(Access.NONE)
                .options();
        changed.getMetadata().getAnnotations().putAll(annotationsOf(operand));
        var metadata = changed.getSpec().getTemplate().getMetadata();
        replace(metadata.getLabels(), before.labels(), operand.options().labels());
        replace(
                metadata.getAnnotations(),
                before.annotations(),
                operand.options().annotations());
        pod.setPriorityClassName(wanted.getPriorityClassName());
        containersOf(pod)
                .forEach(own ->
                        own.setImagePullPolicy(wanted.getContainers().get(0).getImagePullPolicy()));
        pod.setTolerations(wanted.getTolerations());
        pod.setImagePullSecrets(wanted.getImagePullSecrets());
        var imageOf = containersOf(wanted).collect(Collectors.toMap(Container::getName, Container::getImage));
        containersOf(pod).forEach(own -> own.setImage(imageOf.getOrDefault(own.getName(), own.getImage())));
        return changed;
    }

    /** Returns the operand's pod template, with everything that the policy and the cluster add to it. */
    PodSpec pod(Operand operand) {
        var kind = operand.kind();
        var pod = Templates.podOf(operand);
        pod.setNodeSelector(Map.of(kind.deployLabel(), "true", kind.revisionLabel(), operand.revision()));
        var options = operand.options();
        pod.setPriorityClassName(options.priorityClass());
        pod.setRuntimeClassName(operand.runtimeClass().orElse(null));
        pod.setImagePullSecrets(
                pullSecretsOf(operand).stream().map(LocalObjectReference::new).toList());
        tolerate(pod, List.of(PodToleration.of(WellKnownKeys.TRANSITION_TAINT), PodToleration.of("nvidia.com/gpu")));
        // The template of a driver already tolerates every taint.
        tolerate(pod, kind.loadsDriver() ? List.of() : List.of(NO_SCHEDULE));
        tolerate(pod, operand.tolerations());
        addHostPath(pod, "gpunode", STATE_DIRECTORY, "DirectoryOrCreate");
        for (var container : containersOf(pod).toList()) {
            container.setImage(images.image(container.getImage()));
            container.setImagePullPolicy(
                    options.imagePullPolicy() == null ? null : WireNames.of(options.imagePullPolicy()));
            // A container that waits for the agent's markers must also be able to see that the agent was uninstalled.
            if (container.getVolumeMounts().stream()
                    .anyMatch(mount -> MARKER_DIRECTORIES.contains(mount.getMountPath()))) {
                mountReadOnly(container, "gpunode", STATE_DIRECTORY);
            }
        }
        var main = pod.getContainers().get(0);
        for (var file : Subscription.mountedBy(operand)) {
            var volume = file.name().toLowerCase(Locale.ROOT).replace('_', '-');
            addHostPath(pod, volume, file.hostPath(), null);
            pod.getContainers().forEach(container -> mountReadOnly(container, volume, file.mountPath()));
        }
        new FileMounts(operand.files()).addTo(pod);
        // The containers beside the driver build modules too, so they need the same proxy.
        pod.getContainers().forEach(container -> Variables.addTo(container, operand));
        if (operand.resources() != null) {
            main.setResources(Templates.YAML.convertValue(operand.resources(), ResourceRequirements.class));
        }
        return pod;
    }

    List<String> pullSecretsOf(Operand operand) {
        return Access.union(images.pullSecrets(), operand.pullSecrets());
    }

    static Stream<Container> containersOf(PodSpec pod) {
        return Stream.concat(pod.getInitContainers().stream(), pod.getContainers().stream());
    }

    private Map<String, String> annotationsOf(Operand operand) {
        return Map.of(
                PULLS, pullsOf(operand), Access.ANNOTATION, Access.of(operand).write());
    }

    private static void replace(Map<String, String> all, Map<String, String> before, Map<String, String> after) {
        all.keySet().removeAll(before.keySet());
        all.putAll(after);
    }

    private static void tolerate(PodSpec pod, List<PodToleration> tolerations) {
        tolerations.forEach(one -> pod.getTolerations().add(Templates.YAML.convertValue(one, Toleration.class)));
    }

    private static void addHostPath(PodSpec pod, String name, String path, @Nullable String type) {
        var volume = new VolumeBuilder().withName(name).withNewHostPath(path, type);
        pod.getVolumes().add(volume.build());
    }

    private static void mountReadOnly(Container container, String volume, String path) {
        var mount = new VolumeMountBuilder().withName(volume).withMountPath(path);
        container.getVolumeMounts().add(mount.withReadOnly().build());
    }
}
