package dev.gpunode.lab.e2e.realcluster;

import dev.gpunode.lab.process.Child;
import dev.gpunode.lab.process.Wait;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.Request;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import io.fabric8.kubernetes.client.readiness.Readiness;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;

/** A kubelet and containerd in namespaces of their own, with a simulated host at {@link #HOST_PATH}. */
public final class RealNode implements AutoCloseable {
    public static final String HOST_PATH = "/run/simulated-host";

    private static final Duration LIMIT = Duration.ofMinutes(3);

    private final Site site;
    private final String name;
    private final int number;
    private final SimulatedHost host;
    private final WriteServer writes;
    private Child process;
    private boolean closed;

    RealNode(Site site, String name, int number, Hardware hardware, Map<String, String> labels) throws IOException {
        this.site = site;
        this.name = name;
        this.number = number;
        var own = Files.createDirectory(site.file("nodes/" + name));
        site.plane().superuser("system:node:" + name).writeKubeconfig(own.resolve("kubeconfig"));
        Files.writeString(
                own.resolve("labels"),
                labels.entrySet().stream()
                        .map(label -> label.getKey() + "=" + label.getValue())
                        .collect(Collectors.joining(",")));
        host = SimulatedHost.start(own.resolve("host"), hardware, Duration.ZERO);
        writes = new WriteServer(host, own.resolve("writes"));
        process = boot();
    }

    public String name() {
        return name;
    }

    public SimulatedHost host() {
        return host;
    }

    /** The writes that have arrived through {@link #HOST_PATH}, oldest first. */
    public List<Request> hostWrites() {
        return host.requests().stream()
                .map(exchange -> exchange.request())
                .filter(Request.Write.class::isInstance)
                .toList();
    }

    /** The Node as the API server has it now. */
    public Node object() {
        return client().nodes().withName(name).require();
    }

    public RealNode awaitReady() {
        await("become Ready", () -> {
            var node = client().nodes().withName(name).get();
            return node != null && Readiness.isNodeReady(node);
        });
        return this;
    }

    /** The agent's pod, if it is Ready and is not being deleted. */
    public Optional<Pod> agent() {
        return client()
                .pods()
                .inAnyNamespace()
                .withLabel("app.kubernetes.io/name", "gpunode-agent")
                .withField("spec.nodeName", name)
                .list()
                .getItems()
                .stream()
                .filter(pod -> pod.getMetadata().getDeletionTimestamp() == null && Readiness.isPodReady(pod))
                .findFirst();
    }

    public Pod awaitAgent() {
        await("get a ready agent", () -> agent().isPresent());
        return agent().orElseThrow();
    }

    /** Advertises an extended resource, as a device plugin would. */
    public void advertise(String resource, int count) {
        awaitReady();
        client().nodes()
                .withName(name)
                .subresource("status")
                .patch(
                        PatchContext.of(PatchType.JSON_MERGE),
                        "{\"status\":{\"capacity\":{\"%s\":\"%d\"}}}".formatted(resource, count));
        await("advertise " + resource, () -> {
            var amount = object().getStatus().getAllocatable().get(resource);
            return (amount == null ? 0 : amount.getNumericalAmount().intValue()) == count;
        });
    }

    /** Runs this machine's programs in the node's namespaces, with no more capabilities than the node has. */
    public Command shell() {
        return Command.of("nsenter", "--target", init().pid(), "--mount", "--pid", "--net", "--uts")
                .with("setpriv", "--bounding-set", "-sys_module,-sys_boot,-sys_time,-sys_rawio")
                .setting("PATH", site.programs().resolve("bin") + ":/usr/sbin:/usr/bin:/sbin:/bin");
    }

    /** An absolute path as the node sees it. It must pass through no absolute link. */
    public Path file(String path) {
        return Path.of("/proc/" + init().pid() + "/root" + path);
    }

    public Command ctr() {
        return shell().with("ctr", "--namespace", "k8s.io");
    }

    /** The node's processes whose command line holds the text, those in containers included. */
    public List<ProcessHandle> processes(String text) {
        return process.process()
                .descendants()
                .filter(each -> each.info().commandLine().orElse("").contains(text))
                .toList();
    }

    /** The node's {@code /var/log}, which outlives the cluster. Its {@code pods} has the containers' output. */
    public Path logs() {
        return site.logs().resolve(name);
    }

    /** Kills every process, and starts again with a new boot id, an empty {@code /run} and the same disk. */
    public void reboot() {
        powerOff();
        host.reboot();
        process = boot();
    }

    /** Takes the node out of the cluster, with its pods. */
    @Override
    public void close() {
        if (stop()) {
            client().nodes().withName(name).delete();
            for (var pod : client().pods()
                    .inAnyNamespace()
                    .withField("spec.nodeName", name)
                    .list()
                    .getItems()) {
                client().resource(pod).withGracePeriod(0).delete();
            }
        }
    }

    /** Returns whether the node was running. */
    boolean stop() {
        if (closed) {
            return false;
        }
        closed = true;
        try (host;
                writes) {
            powerOff();
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot stop node " + name, e);
        }
        return true;
    }

    boolean isRunning() {
        return !closed;
    }

    /** The image's modprobe is real and can load nothing here, so the host boots with vfio-pci. */
    private Child boot() {
        host.request(new Request.LoadModule("vfio-pci"));
        var command = Command.of(site.source().resolve("lab/cluster/node.sh"))
                .with(
                        site.programs(),
                        site.state().path(),
                        logs(),
                        name,
                        number,
                        site.plane().port());
        return site.children().start("Node " + name, command.line(), Map.of(), logs().resolve("node.log"));
    }

    private void powerOff() {
        process.killTree();
        try {
            StateDirectory.removeCgroup(site.state().cgroup().resolve(name));
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot remove the cgroup of node " + name, e);
        }
    }

    private ProcessHandle init() {
        return process.process().children().findFirst().orElseThrow(() -> process.failure("has no first process"));
    }

    private KubernetesClient client() {
        return site.plane().client();
    }

    private void await(String what, BooleanSupplier condition) {
        Wait.until(
                () -> {
                    process.requireAlive();
                    return condition.getAsBoolean();
                },
                LIMIT,
                () -> new IllegalStateException("Node %s did not %s; see %s".formatted(name, what, logs())));
    }
}
