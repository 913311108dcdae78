package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.Privileged;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.EnvVar;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.VolumeMount;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;

/** An operand's pod, as its program sees it. */
record OperandSpec(Pod pod) {
    static final String VALIDATIONS = "/run/nvidia/validations/";

    static final String UNATTENDED = "/var/lib/gpunode/unattended";

    /** With gpunode uninstalled, a driver that is up stands for every marker. */
    static boolean isMarked(Privileged host, String marker) {
        return host.exists(marker)
                || host.read(UNATTENDED)
                        .filter(settings -> settings.startsWith("IS_HOST_DRIVER=true") || host.exists(DriverStart.UP))
                        .isPresent();
    }

    String uid() {
        return pod.getMetadata().getUid();
    }

    Container main() {
        return pod.getSpec().getContainers().get(0);
    }

    /** The image's tag or digest. */
    String tag() {
        return main().getImage().substring(main().getImage().lastIndexOf(':') + 1);
    }

    Optional<String> env(String name) {
        return main().getEnv().stream()
                .filter(variable -> variable.getName().equals(name))
                .findFirst()
                .map(EnvVar::getValue);
    }

    /** Where a path of the main container is on the host, if a volume leads there. */
    Optional<String> onHost(String path) {
        return main().getVolumeMounts().stream()
                .filter(mount -> (path + "/").startsWith(directory(mount) + "/"))
                .max(Comparator.comparing(mount -> directory(mount).length()))
                .flatMap(mount -> pod.getSpec().getVolumes().stream()
                        .filter(volume -> volume.getName().equals(mount.getName()) && volume.getHostPath() != null)
                        .findFirst()
                        .map(volume -> volume.getHostPath().getPath()
                                + path.substring(directory(mount).length())));
    }

    /** The host's file that a variable names. The program fails without one. */
    String fileNamedBy(String variable) {
        return env(variable)
                .flatMap(this::onHost)
                .orElseThrow(() -> new OperandProgram.Crash(variable + " names nothing on the host"));
    }

    /** The markers that the container's start script is told to wait for. */
    static List<String> markersOf(Container container) {
        return container.getCommand().stream()
                .dropWhile(word -> !word.equals("await"))
                .skip(1)
                .takeWhile(word -> !word.equals("--"))
                .map(name -> VALIDATIONS + name)
                .toList();
    }

    private static String directory(VolumeMount mount) {
        return mount.getMountPath().replaceFirst("/$", "");
    }
}
