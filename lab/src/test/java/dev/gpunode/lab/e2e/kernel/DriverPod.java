package dev.gpunode.lab.e2e.kernel;

import dev.gpunode.lab.e2e.guest.Guest;
import dev.gpunode.lab.e2e.guest.GuestPodScript;
import io.fabric8.kubernetes.api.model.Pod;
import java.util.List;
import java.util.stream.Collectors;

/** Runs a driver pod's own command and startup probe, with {@code lab/kernel/scripts/nvidia-driver} for NVIDIA's script. */
final class DriverPod {
    private DriverPod() {}

    static GuestPodScript imitate(Pod pod) {
        var container = pod.getSpec().getContainers().get(0);
        var variables = container.getEnv().stream()
                .filter(variable -> variable.getValue() != null)
                .map(variable -> variable.getName() + "=" + variable.getValue())
                .toList();
        return new GuestPodScript(
                "export %s; exec driver-container run %s".formatted(words(variables), words(container.getCommand())),
                "driver-container probe "
                        + words(container.getStartupProbe().getExec().getCommand()));
    }

    /** A kubelet reads two dollar signs as one. */
    private static String words(List<String> words) {
        return words.stream().map(word -> Guest.quote(word.replace("$$", "$"))).collect(Collectors.joining(" "));
    }
}
