package dev.gpunode.lab.bench;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicyStatus;
import dev.gpunode.lab.e2e.controlplane.AuditLog;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.local.LabNode;
import dev.gpunode.lab.process.Wait;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.client.Watch;
import io.fabric8.kubernetes.client.Watcher;
import io.fabric8.kubernetes.client.WatcherException;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.Proxy;
import java.net.URI;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** A lab for measurements. Each policy selects the nodes that have the label of its name. */
final class BenchLab implements AutoCloseable {
    static final String CONTAINERS = "containers";
    static final String MACHINES = "machines";
    static final String DRIVER = "580.82.07";
    static final String NEXT_DRIVER = "580.126.20";

    private static final Duration LIMIT = Duration.ofMinutes(10);
    private static final Duration QUIET = Duration.ofSeconds(2);

    final Lab lab;
    final BareClient api;

    BenchLab(Lab lab) {
        this.lab = lab;
        this.api = new BareClient(lab.client());
    }

    /** The containers' policy runs six operands, so that a node has seven pods with its agent's. */
    void createContainersPolicy() {
        createPolicy(
                CONTAINERS,
                Map.of(
                        "workload",
                        "Container",
                        "driver",
                        Map.of("version", DRIVER),
                        "metricsExporter",
                        Map.of("source", "Managed")));
    }

    /** Only where a node will use it, because a policy that selects no node is not Ready. */
    void createMachinesPolicy() {
        createPolicy(MACHINES, Map.of("workload", "Passthrough", "priority", 1));
    }

    void createPolicy(String pool, Map<String, Object> fields) {
        api.create(
                BareClient.POLICIES,
                BareClient.JSON.valueToTree(Map.of(
                        "apiVersion",
                        WellKnownKeys.GROUP + "/" + WellKnownKeys.VERSION,
                        "kind",
                        "GpuNodePolicy",
                        "metadata",
                        Map.of("name", pool),
                        "spec",
                        specOf(pool, fields))));
    }

    void replacePolicy(String pool, Map<String, Object> fields) {
        api.replaceSpec(BareClient.POLICIES + "/" + pool, specOf(pool, fields));
    }

    private static Map<String, Object> specOf(String pool, Map<String, Object> fields) {
        var spec = new HashMap<>(fields);
        spec.put("nodeSelector", Map.of("matchLabels", Map.of(NodeShape.POOL + pool, "true")));
        return spec;
    }

    void editPolicy(String name, Map<String, Object> spec) {
        api.merge(BareClient.POLICIES + "/" + name, Map.of("spec", spec));
    }

    LabNode addNode(String name, Hardware hardware, String pool) {
        return lab.addNode(name, hardware, NodeShape.labels(name, pool));
    }

    /** Adds real nodes to the containers' policy until the lab has this many, and returns them all when they are Ready. */
    List<LabNode> growTo(int count) {
        for (int i = lab.nodes().size(); i < count; i++) {
            addNode("real-%02d".formatted(i), Preset.CLEAN.hardware(), CONTAINERS);
        }
        var nodes = lab.nodes();
        awaitReady(CONTAINERS, nodes.size());
        return nodes;
    }

    static Hardware eightGpus() {
        var hardware = Preset.CLEAN.hardware().withoutGpus();
        for (int gpu = 0; gpu < 8; gpu++) {
            hardware = hardware.withCard("0000:%02x:00.0".formatted(0x05 + 0x20 * gpu), 100 + gpu);
        }
        return hardware;
    }

    /**
     * Returns when the node is Ready under the other policy, which must have a higher priority. The node keeps its earlier label,
     * because a node that loses its policy waits for two minutes.
     */
    void move(LabNode node, String pool) {
        api.merge(
                BareClient.NODES + "/" + node.name(),
                Map.of("metadata", Map.of("labels", Map.of(NodeShape.POOL + pool, "true"))));
        await(node, pool, Reason.CONVERGED);
    }

    void await(LabNode node, String policy, Reason reason) {
        await(node.name(), policy, reason);
    }

    void await(String node, String policy, Reason reason) {
        await(node + " to be " + reason + " under policy " + policy, () -> {
            var found = lab.client().resources(GpuNode.class).withName(node).get();
            return found != null
                    && policy.equals(found.getSpec().policy())
                    && has(found, found.getStatus().conditions(), reason);
        });
    }

    void awaitPolicy(String name, Reason reason, Predicate<GpuNodePolicyStatus> wanted) {
        await("policy " + name + " to be " + reason, () -> {
            var found =
                    lab.client().resources(GpuNodePolicy.class).withName(name).require();
            return has(found, found.getStatus().conditions(), reason) && wanted.test(found.getStatus());
        });
    }

    void awaitReady(String policy, int nodes) {
        awaitPolicy(policy, Reason.CONVERGED, status -> status.readyNodes() == nodes);
    }

    /** Returns once the operator and the agents have made no request for a moment. */
    void awaitQuiet() {
        await("the requests to end", () -> {
            int before = requests().size();
            rest(QUIET);
            return requests().size() == before;
        });
    }

    /** Returns once the operator has used almost no processor time for a while. */
    void awaitRest() {
        var operator = operator();
        await("the operator to go through its nodes", () -> operator.cpuSecondsFor(() -> rest(QUIET)) < 0.05);
    }

    void await(String what, BooleanSupplier condition) {
        Wait.until(
                () -> {
                    lab.controlPlane().requireRunning();
                    return condition.getAsBoolean();
                },
                LIMIT,
                () -> new IllegalStateException("Waited in vain for " + what));
    }

    /** The requests of the operator and the agents, accepted or not. Leases and watches are left out. */
    List<AuditLog.Request> requests() {
        return Stream.concat(Stream.of(Lab.OPERATOR_USER), lab.nodes().stream().map(LabNode::agentUser))
                .flatMap(user -> lab.audit().requests(user).stream())
                .filter(request ->
                        !request.resource().equals("leases") && !request.verb().equals("watch"))
                .toList();
    }

    List<AuditLog.Request> requestsSince(Instant start) {
        return requests().stream()
                .filter(request -> !request.time().isBefore(start))
                .toList();
    }

    /** A settled copy that the operator has to correct does not look like a real node, and would add work that a real fleet does not cause. */
    void requireCopiesUntouchedSince(Instant start) {
        var writes = requestsSince(start).stream()
                .filter(request -> request.isWrite()
                        && request.name().startsWith(Copies.PREFIX)
                        && !request.resource().equals("events"))
                .toList();
        if (!writes.isEmpty()) {
            throw new IllegalStateException(
                    "The copies differ from the real node: the operator made %d writes to them, such as %s"
                            .formatted(writes.size(), writes.get(0)));
        }
    }

    Usage operator() {
        return Usage.of(lab.operatorPid());
    }

    /** Scrapes the metrics first, as Prometheus would. */
    double operatorPeakMiB() {
        try (var in = URI.create("http://" + lab.metricsAddress() + "/metrics")
                .toURL()
                .openConnection(Proxy.NO_PROXY)
                .getInputStream()) {
            in.transferTo(OutputStream.nullOutputStream());
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot scrape the operator", e);
        }
        return operator().peakMiB();
    }

    /** Passes on each version of each Node as it arrives. */
    Watch watchNodes(Consumer<Node> listener) {
        return lab.client().nodes().watch(new Watcher<>() {
            @Override
            public void eventReceived(Action action, Node node) {
                listener.accept(node);
            }

            @Override
            public void onClose(WatcherException cause) {
                System.err.println("The watch on Nodes broke: " + cause);
            }
        });
    }

    static void rest(Duration time) {
        try {
            TimeUnit.NANOSECONDS.sleep(time.toNanos());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException("Interrupted", e);
        }
    }

    static double seconds(Instant from, Instant to) {
        return Duration.between(from, to).toNanos() / 1e9;
    }

    static double median(Collection<Double> values) {
        return values.stream().sorted().toList().get(values.size() / 2);
    }

    @Override
    public void close() {
        lab.close();
    }

    private static boolean has(HasMetadata object, List<Condition> conditions, Reason reason) {
        return Condition.find(conditions, Condition.READY)
                .filter(ready -> Reason.of(ready.reason()) == reason
                        && ready.observedGeneration() == object.getMetadata().getGeneration())
                .isPresent();
    }
}
