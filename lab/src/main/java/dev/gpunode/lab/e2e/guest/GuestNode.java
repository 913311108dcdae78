package dev.gpunode.lab.e2e.guest;

import dev.gpunode.core.input.BadInputException;
import dev.gpunode.lab.e2e.controlplane.ControlPlane;
import dev.gpunode.lab.e2e.kubelet.LabKubelet;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.process.Wait;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;

/** A guest as a node of a cluster. The simulated kubelet keeps its Node, and its pods' processes run in the guest. */
public final class GuestNode implements AutoCloseable {
    private static final Duration READY_LIMIT = Duration.ofMinutes(15);
    private static final int MAX_FAILED_STARTS = 3;

    /**
     * What to boot.
     *
     * @param rootfs the container image, unpacked
     * @param dir takes {@code console.log}, {@code agent.log} and a log for each other pod. Each later boot has its console in a subdirectory
     * @param setup a script that runs in each boot, before any pod
     */
    public record Spec(
            String name,
            Map<String, String> labels,
            GuestImage image,
            GuestOptions options,
            Path rootfs,
            Path dir,
            String setup) {}

    private final Spec spec;

    private final KubernetesClient client;

    private final GuestRuntime runtime;
    private final LabKubelet kubelet;

    private GuestNode(Spec spec, GuestRuntime runtime, KubernetesClient client) {
        this.spec = spec;
        this.runtime = runtime;
        this.client = client;
        kubelet = LabKubelet.start(client, spec.name(), spec.labels(), runtime);
    }

    /** Boots the guest and registers its Node. The agent starts when the operator's DaemonSet puts a pod there. */
    public static GuestNode start(ControlPlane plane, Spec spec) {
        if (!Files.isExecutable(spec.rootfs().resolve("opt/gpunode/bin/gpunode-agent"))) {
            throw new BadInputException(spec.rootfs() + " does not hold the unpacked image. Run 'make image'");
        }

        var account = plane.superuser("kubelet").config();
        var runtime = new GuestRuntime(number -> boot(plane, spec, number), spec.dir());
        var client = new KubernetesClientBuilder().withConfig(account).build();
        try {
            return new GuestNode(spec, runtime, client);
        } catch (RuntimeException e) {
            client.close();
            runtime.powerOff();
            throw e;
        }
    }

    private static Guest boot(ControlPlane plane, Spec spec, int number) {
        var options =
                spec.options().withShare(spec.rootfs(), GuestRuntime.IMAGE).withPort(plane.port());
        var guest = Guest.boot(
                spec.image(), options, number == 1 ? spec.dir() : spec.dir().resolve("boot-" + number));
        try {
            guest.check("mkdir -p /run/lab; umask 077; printf %%s %s >%s"
                    .formatted(Guest.quote(kubeconfig(plane, spec)), GuestRuntime.KUBECONFIG));
            guest.check(spec.setup());
            return guest;
        } catch (RuntimeException e) {
            guest.close();
            throw e;
        }
    }

    public String name() {
        return spec.name();
    }

    /** The guest of the current boot. When it reboots, the kubelet boots another and starts the pods again. */
    public Guest guest() {
        return runtime.guest();
    }

    public Gate gate() {
        return runtime.gate();
    }

    public int boots() {
        return runtime.boots();
    }

    /** Sets what later pods of an image run. The image's name has no registry and no tag. A pod with no script sleeps. */
    public void imitate(String image, Function<Pod, GuestPodScript> imitation) {
        runtime.imitate(image, imitation);
    }

    /** Advertises an extended resource, as a device plugin would. */
    public void setResource(String resource, long amount) {
        kubelet.setResource(resource, amount);
    }

    /** Deletes the Node, and registers it again as a kubelet does that restarts. */
    public void registerAgain() {
        client.nodes().withName(name()).delete();
        kubelet.register();
    }

    /** Waits until an agent process is ready and its pod says so. If that process is killed, another is started. */
    public GuestProcess awaitAgent() {
        int before = runtime.agents().size();
        Wait.until(
                () -> {
                    if (runtime.agents().size() > before + MAX_FAILED_STARTS) {
                        throw new IllegalStateException("The agent keeps exiting. It printed: " + agentLog());
                    }
                    return kubelet.hasReadyAgent();
                },
                READY_LIMIT,
                () -> new IllegalStateException("No agent is ready on " + name() + ". It printed: " + agentLog()));
        var agents = runtime.agents();
        return agents.get(agents.size() - 1);
    }

    /** The output of all of this node's agent processes. */
    public String agentLog() {
        return runtime.agents().stream().map(GuestProcess::output).collect(Collectors.joining("-- restarted\n"));
    }

    /** Deletes the Node and its pods, and ends the guest. */
    @Override
    public void close() {
        try (client) {
            kubelet.leaveCluster();
        } finally {
            runtime.powerOff();
        }
    }

    private static String kubeconfig(ControlPlane plane, Spec spec) {
        var file = spec.dir().resolve("kubeconfig");
        try {
            var text =
                    Files.readString(plane.superuser(Lab.agentUser(spec.name())).writeKubeconfig(file));
            Files.delete(file);
            return text;
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot read " + file, e);
        }
    }
}
