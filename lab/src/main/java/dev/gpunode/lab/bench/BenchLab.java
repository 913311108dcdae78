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
import io.fabric8.kubernetes.api.model.HasMetadata;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** A lab for measurements. It has two policies, each named after the pool that it selects. */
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

    /** The containers' policy runs five operands, so that a node has six pods with its agent's. */
    void createPolicies() {
        createPolicy(
                CONTAINERS,
                Map.of(
                        "workload",
                        "Container",
                        "driver",
                        Map.of("version", DRIVER),
                        "metricsExporter",
                        Map.of("source", "Managed")));
        createPolicy(MACHINES, Map.of("workload", "Passthrough"));
    }

    void createPolicy(String pool, Map<String, Object> fields) {
        var spec = new HashMap<>(fields);
        spec.put("nodeSelector", Map.of("matchLabels", Map.of(NodeShape.POOL, pool)));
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
                        spec)));
    }

    void editPolicy(String name, Map<String, Object> spec) {
        api.merge(BareClient.POLICIES + "/" + name, Map.of("spec", spec));
    }

    LabNode addNode(String name, Hardware hardware, String pool) {
        return lab.addNode(name, hardware, NodeShape.labels(name, pool));
    }

    /** Returns when the node is Ready under the other policy. */
    void move(LabNode node, String pool) {
        api.merge(
                BareClient.NODES + "/" + node.name(),
                Map.of("metadata", Map.of("labels", Map.of(NodeShape.POOL, pool))));
        await(node, pool, Reason.CONVERGED);
    }

    void await(LabNode node, String policy, Reason reason) {
        await(node.name() + " to be " + reason + " under policy " + policy, () -> {
            var found =
                    lab.client().resources(GpuNode.class).withName(node.name()).get();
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

    Usage operator() {
        return Usage.of(lab.operatorPid());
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
