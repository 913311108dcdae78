package dev.gpunode.lab.e2e.guest;

import dev.gpunode.lab.e2e.kubelet.Container;
import dev.gpunode.lab.e2e.kubelet.ContainerRuntime;
import dev.gpunode.lab.simulator.host.RebootOutcome;
import io.fabric8.kubernetes.api.model.Pod;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Runs pods in a guest. The agent's pod runs its own command from the real image. The others run test scripts. */
final class GuestRuntime implements ContainerRuntime {
    static final String IMAGE = "/mnt/image";
    static final String KUBECONFIG = "/run/lab/kubeconfig";

    private static final String IMAGE_PATH = "/usr/sbin:/usr/bin:/sbin:/bin";

    /** On an emulated processor, the first TLS handshake alone can outlast the client's usual ten seconds. */
    private static final String PATIENCE = "KUBERNETES_CONNECTION_TIMEOUT=180000 KUBERNETES_REQUEST_TIMEOUT=180000";

    /** JIT compilation is slow there too, so only hot code is compiled. An image with an unusable class archive must fail. */
    private static final String JAVA_OPTIONS = "GPUNODE_JAVA_OPTS=-XX:CompileThresholdScaling=10 -Xshare:on ";

    private final IntFunction<Guest> booter;
    private final Path logs;
    private final Map<String, Function<Pod, GuestPodScript>> imitations = new ConcurrentHashMap<>();
    private final List<GuestProcess> agents = new CopyOnWriteArrayList<>();

    private volatile Guest guest;
    private volatile Gate gate;
    private volatile int boots = 1;

    /** @param booter boots the guest for the first time, the second time, and so on */
    GuestRuntime(IntFunction<Guest> booter, Path logs) {
        this.booter = booter;
        this.logs = logs;
        guest = booter.apply(boots);
        gate = new Gate(guest);
    }

    Guest guest() {
        return guest;
    }

    Gate gate() {
        return gate;
    }

    int boots() {
        return boots;
    }

    void imitate(String image, Function<Pod, GuestPodScript> imitation) {
        imitations.put(image, imitation);
    }

    /** Every agent process so far, oldest first. */
    List<GuestProcess> agents() {
        return List.copyOf(agents);
    }

    @Override
    public String read(String path) {
        return guest.check("cat " + Guest.quote("/" + path)).strip();
    }

    @Override
    public Container agentContainer(Pod pod) {
        var spec = pod.getSpec().getContainers().get(0);
        var command = Stream.concat(spec.getCommand().stream(), spec.getArgs().stream())
                .map(word ->
                        Guest.quote(word.replace("$(NODE_NAME)", pod.getSpec().getNodeName())))
                .collect(Collectors.joining(" "));
        var script = "exec in-image %s PATH=/host%s:%s KUBECONFIG=/host%s %s %s %s"
                .formatted(IMAGE, Gate.TOOLS, IMAGE_PATH, KUBECONFIG, PATIENCE, Guest.quote(JAVA_OPTIONS), command);
        var readiness = "timeout 60 wget -qO- http://127.0.0.1:%d%s"
                .formatted(
                        spec.getPorts().get(0).getContainerPort(),
                        spec.getReadinessProbe().getHttpGet().getPath());
        return new GuestContainer(this::guest, new GuestPodScript(script, readiness), process -> {
            process.logTo(logs.resolve("agent.log"));
            agents.add(process);
        });
    }

    @Override
    public Container container(Pod pod) {
        var image = pod.getSpec().getContainers().get(0).getImage();
        var name = image.replaceAll(".*/|[:@][^/]*$", "");
        var imitation = pod.getMetadata().getLabels().containsKey("operand.gpunode.dev/validator")
                ? validator(pod)
                : imitations.getOrDefault(name, any -> GuestPodScript.IDLE).apply(pod);
        return new GuestContainer(
                this::guest,
                imitation,
                process -> process.logTo(logs.resolve(pod.getMetadata().getName() + ".log")));
    }

    /** The validator's own script, with the nvidia-smi that a runtime would inject. A kubelet reads two dollar signs as one. */
    private static GuestPodScript validator(Pod pod) {
        var script =
                pod.getSpec().getInitContainers().get(1).getCommand().get(2).replace("$$", "$");
        return new GuestPodScript(
                GuestPodScript.IDLE.script(), "true", "PATH=/usr/lib/injected:$PATH sh -c " + Guest.quote(script));
    }

    @Override
    public void powerOff() {
        guest.close();
    }

    @Override
    public synchronized void boot() {
        var next = booter.apply(boots + 1);
        gate = new Gate(next);
        guest = next;
        boots++;
    }

    @Override
    public Optional<RebootOutcome> shutdown() {
        return guest.hasRebooted() ? Optional.of(RebootOutcome.RETURNS) : Optional.empty();
    }
}
