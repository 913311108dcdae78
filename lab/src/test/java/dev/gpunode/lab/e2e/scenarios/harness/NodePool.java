package dev.gpunode.lab.e2e.scenarios.harness;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.e2e.kubelet.LabKubelet;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.api.model.ConfigMapBuilder;
import io.fabric8.kubernetes.api.model.Event;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.ObjectMeta;
import io.fabric8.kubernetes.api.model.ObjectMetaBuilder;
import io.fabric8.kubernetes.api.model.SecretBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * One test's part of the shared lab: a pool of nodes, and the objects that the test creates. All of it is removed when
 * the test ends.
 */
public final class NodePool {
    static final String POOL = "pool";

    private static final AtomicInteger COUNT = new AtomicInteger();
    private static final int LOG_LINES = 30;

    private final Lab lab;
    private final String id = "s%03d".formatted(COUNT.incrementAndGet());
    private final AtomicInteger names = new AtomicInteger();
    private final List<TestNode> nodes = new ArrayList<>();
    private final List<TestPolicy> policies = new ArrayList<>();
    private final Deque<Runnable> removals = new ArrayDeque<>();
    private final History<Node> nodeHistory = new History<>();

    NodePool(Lab lab) {
        this.lab = lab;
    }

    public static Path dist() {
        return Path.of(System.getProperty("gpunode.dist"));
    }

    public Lab lab() {
        return lab;
    }

    public KubernetesClient client() {
        return lab.client();
    }

    public TestNode node(Preset preset) {
        return node(preset.hardware());
    }

    public TestNode node(Hardware hardware) {
        return nodes(hardware).get(0);
    }

    /** Adds nodes to the pool, in name order, and returns once each agent has reported. */
    public List<TestNode> nodes(Hardware... hosts) {
        if (nodes.isEmpty()) {
            afterwards(client().nodes().withLabel(POOL, id).watch(nodeHistory)::close);
        }
        var added = new ArrayList<TestNode>();
        for (var hardware : hosts) {
            var node = new TestNode(this, lab.addNode(id + "-gpu-" + nodes.size(), hardware, Map.of(POOL, id)));
            nodes.add(node);
            added.add(node);
        }
        for (var node : added) {
            node.awaitAgent();
            eventually(() -> assertThat(node.gpuNode().getStatus().report()).isNotNull());
        }
        return added;
    }

    /** Adds a node that has only the kubelet's own labels. It gets an agent only if gpunode finds a GPU on it, and no policy of the pool selects it. */
    public TestNode unlabelledNode(Hardware hardware) {
        var name = id + "-new-" + nodes.size();
        afterwards(client().nodes().withName(name).watch(nodeHistory)::close);
        var node = new TestNode(this, lab.addNode(name, hardware, Map.of(LabKubelet.NFD_LABEL, "")));
        nodes.add(node);
        return node;
    }

    /** Creates or replaces a ConfigMap in the operator's namespace. */
    public void applyConfigMap(String name, Map<String, String> data) {
        apply(new ConfigMapBuilder()
                .withMetadata(inOurNamespace(name))
                .withData(data)
                .build());
    }

    /** Creates a Secret in the operator's namespace, or adds keys to it. */
    public void applySecret(String name, Map<String, String> data) {
        apply(new SecretBuilder()
                .withMetadata(inOurNamespace(name))
                .withStringData(data)
                .build());
    }

    private void apply(HasMetadata object) {
        client().resource(object).fieldManager("admin").serverSideApply();
        afterwards(() -> client().resource(object).delete());
    }

    private static ObjectMeta inOurNamespace(String name) {
        return new ObjectMetaBuilder()
                .withNamespace(Lab.NAMESPACE)
                .withName(name)
                .build();
    }

    /** A policy for the pool. Nothing is sent before {@link TestPolicy#apply}. */
    public TestPolicy policy(String workload) {
        var policy = new TestPolicy(this, name("policy")).set("nodeSelector.matchLabels." + POOL, id);
        policies.add(policy);
        return policy.workload(workload);
    }

    /** A passthrough policy that may take GPUs from the host's driver. */
    public TestPolicy takeOver() {
        return policy("Passthrough").set("passthrough.hostDriver", "TakeOver");
    }

    public Workloads workloads() {
        return new Workloads(this);
    }

    /** Every version of the pool's Nodes up to now, in order. */
    public List<NodeView> nodeHistory() {
        for (var node : nodes) {
            var live = client().nodes().withName(node.name()).get();
            if (live == null) {
                continue;
            }
            var now = live.getMetadata().getResourceVersion();
            eventually(() -> assertThat(nodeHistory.all())
                    .extracting(seen -> seen.getMetadata().getResourceVersion())
                    .contains(now));
        }
        return nodeHistory.all().stream().map(NodeView::new).toList();
    }

    /** Runs {@code kubectl gpunode} as the admin, and returns its output. It must end with that status. */
    public String plugin(int status, String... arguments) {
        var command =
                new ArrayList<>(List.of(dist().resolve("bin/kubectl-gpunode").toString()));
        command.addAll(List.of(arguments));
        var output = lab.logs().resolve(name("plugin") + ".log");
        var builder = new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(output.toFile());
        builder.environment().put("KUBECONFIG", lab.kubeconfig().toString());
        try {
            var process = builder.start();
            afterwards(process::destroyForcibly);
            process.getOutputStream().close();
            eventually(() ->
                    assertThat(process.isAlive()).as("%s still runs", command).isFalse());
            var text = Files.readString(output);
            assertThat(process.exitValue()).as(text).isEqualTo(status);
            return text;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** The greatest number of the pool's nodes that have had the taint of a grant at the same time. */
    public int mostTaintedAtOnce() {
        var tainted = new HashSet<String>();
        int most = 0;
        for (var view : nodeHistory()) {
            view.taint().ifPresentOrElse(grant -> tainted.add(view.name()), () -> tainted.remove(view.name()));
            most = Math.max(most, tainted.size());
        }
        return most;
    }

    /** The Events about an object. */
    public List<Event> events(String name) {
        return client().v1()
                .events()
                .inAnyNamespace()
                .withField("involvedObject.name", name)
                .list()
                .getItems();
    }

    /** Creates an object from YAML, and deletes it when the test ends. */
    public HasMetadata create(String yaml) {
        var created = client().resource(yaml).create();
        afterwards(() -> client().resource(created).delete());
        return created;
    }

    /** Runs when the test ends, in reverse order, before the policies and nodes are removed. */
    public void afterwards(Runnable removal) {
        removals.push(removal);
    }

    String name(String kind) {
        return id + "-" + kind + "-" + names.incrementAndGet();
    }

    void remove() {
        removals.forEach(Runnable::run);
        policies.forEach(TestPolicy::delete);
        nodes.forEach(node -> node.machine().remove());
    }

    String describe() {
        var lines = new ArrayList<String>();
        policies.forEach(policy -> lines.add(json(policy.get())));
        for (var node : nodes) {
            lines.add(json(node.gpuNode()));
            lines.add(json(client().nodes().withName(node.name()).get()));
            node.pods()
                    .forEach(pod -> lines.add("pod " + pod.getMetadata().getName() + ", deleted at "
                            + pod.getMetadata().getDeletionTimestamp()));
            lines.add(node.host().show().toString());
            node.host()
                    .requests()
                    .forEach(exchange -> lines.add(exchange.toString().replace("\n", "")));
            lines.addAll(tail(node.machine().agentLog(), line -> true));
        }
        lines.addAll(tail(lab.operatorLog(), line -> line.contains(id) || line.contains("ERROR")));
        return String.join("\n", lines);
    }

    private String json(HasMetadata object) {
        if (object != null) {
            object.getMetadata().setManagedFields(List.of());
        }
        return client().getKubernetesSerialization().asJson(object);
    }

    private static List<String> tail(Path log, Predicate<String> wanted) {
        try (var all = Files.lines(log)) {
            var lines = all.filter(wanted).toList();
            return Stream.concat(Stream.of("-- " + log), lines.stream().skip(Math.max(0, lines.size() - LOG_LINES)))
                    .toList();
        } catch (IOException e) {
            return List.of("-- " + e);
        }
    }
}
