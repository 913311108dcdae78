package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.kubelet.Program;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.EnvVar;
import io.fabric8.kubernetes.api.model.ObjectMeta;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.VolumeMount;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * An operand's pod spec, as its program sees it.
 *
 * @param name the operand's name in its pod's label, such as {@code device-plugin}
 */
public record OperandSpec(String name, PodSpec pod, Map<String, String> annotations) {
    /** The directory of the marker files that operands wait for, relative to the host's root. */
    public static final String VALIDATIONS = "run/nvidia/validations/";

    private static final String LABEL_PREFIX = "operand.gpunode.dev/";

    /** Empty unless the pod has an operand's label. */
    public static Optional<OperandSpec> of(ObjectMeta metadata, PodSpec pod) {
        return metadata.getLabels().keySet().stream()
                .filter(key -> key.startsWith(LABEL_PREFIX))
                .findFirst()
                .map(key -> new OperandSpec(key.substring(LABEL_PREFIX.length()), pod, metadata.getAnnotations()));
    }

    public Container main() {
        return pod.getContainers().get(0);
    }

    /** The containers that run beside the main one. */
    public List<Container> sidecars() {
        return pod.getContainers().subList(1, pod.getContainers().size());
    }

    /** The init containers, and then the main one. Each starts after those before it. */
    public List<Container> startOrder() {
        return Stream.concat(pod.getInitContainers().stream(), Stream.of(main()))
                .toList();
    }

    Optional<Container> initContainer(String container) {
        return pod.getInitContainers().stream()
                .filter(it -> it.getName().equals(container))
                .findFirst();
    }

    /** The images of all containers, init containers first. */
    public List<String> images() {
        return Stream.concat(pod.getInitContainers().stream(), pod.getContainers().stream())
                .map(Container::getImage)
                .toList();
    }

    /** The marker files that the init containers wait for. */
    public List<String> initMarkers() {
        return pod.getInitContainers().stream().flatMap(OperandSpec::markersOf).toList();
    }

    /** The marker files that the main container's start script waits for. */
    public List<String> mainMarkers() {
        return markersOf(main()).toList();
    }

    /** The main image's tag or digest. */
    String tag() {
        return Images.tagOf(main().getImage());
    }

    Optional<String> env(String variable) {
        return main().getEnv().stream()
                .filter(candidate -> candidate.getName().equals(variable))
                .findFirst()
                .map(EnvVar::getValue);
    }

    /** Where a path of the main container is on the host, if a hostPath volume holds it. */
    Optional<String> onHost(String path) {
        return onHost(main(), path);
    }

    Optional<String> onHost(Container container, String path) {
        return container.getVolumeMounts().stream()
                .filter(mount -> (path + "/").startsWith(directory(mount) + "/"))
                .max(Comparator.comparing(mount -> directory(mount).length()))
                .flatMap(mount -> pod.getVolumes().stream()
                        .filter(volume -> volume.getName().equals(mount.getName()) && volume.getHostPath() != null)
                        .findFirst()
                        .map(volume -> volume.getHostPath().getPath()
                                + path.substring(directory(mount).length())));
    }

    /** The host's file that an environment variable names. The program crashes if there is none. */
    String fileNamedBy(String variable) {
        return env(variable)
                .flatMap(this::onHost)
                .orElseThrow(() -> new Program.Crash(variable + " names nothing on the host"));
    }

    private static Stream<String> markersOf(Container container) {
        return container.getCommand().stream()
                .dropWhile(word -> !word.equals("await"))
                .skip(1)
                .takeWhile(word -> !word.equals("--"))
                .map(marker -> VALIDATIONS + marker);
    }

    private static String directory(VolumeMount mount) {
        var path = mount.getMountPath();
        return path.endsWith("/") ? path.substring(0, path.length() - 1) : path;
    }
}
