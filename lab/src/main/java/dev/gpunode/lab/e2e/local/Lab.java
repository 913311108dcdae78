package dev.gpunode.lab.e2e.local;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.lab.e2e.controlplane.AuditLog;
import dev.gpunode.lab.e2e.controlplane.ControlPlane;
import dev.gpunode.lab.e2e.kubelet.LabKubelet;
import dev.gpunode.lab.process.Children;
import dev.gpunode.lab.process.Supervised;
import dev.gpunode.lab.process.Wait;
import dev.gpunode.lab.programs.ProgramFinder;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.Preset;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.TreeMap;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/**
 * A real control plane and the real operator, with nodes that come and go. Thread-safe.
 *
 * <p>No process outlives {@link #close}, or this JVM. The logs and the hosts' files stay in the lab's directory.
 */
public final class Lab implements AutoCloseable {
    public static final String NAMESPACE = "gpunode-system";

    /** The operator's user name on the API server. */
    public static final String OPERATOR_USER = "gpunode-operator";

    private static final Duration READY_LIMIT = Duration.ofMinutes(3);

    private final LabDirectory dir;
    private final LabOptions options;
    private final Closer closer;

    private final ProgramFinder programs;
    private final ControlPlane plane;
    private final Children children;
    private final KubernetesClient kubeletClient;
    private final Supervised operator;
    private final ProcessSpecs specs;
    private final Map<String, LabNode> nodes = new TreeMap<>();

    private boolean closed;

    /** {@code closer} holds the claim on {@code dir}. The caller closes it if this fails. */
    Lab(LabDirectory dir, LabOptions options, Closer closer) {
        this.dir = dir;
        this.options = options;
        this.closer = closer;
        var dist = new Distribution(options.dist());
        specs = new ProcessSpecs(dir, dist, options.operatorArguments());
        var operatorCommand = specs.operatorCommand(dist);
        programs = new ProgramFinder(System.getenv(), options.progress());
        var servers = programs.servers();

        options.progress().accept("Starting the control plane");
        plane = closer.add(ControlPlane.launch(new ControlPlane.Options(
                servers,
                dir.run().resolve("control-plane"),
                dir.logs(),
                dist.definitions(),
                List.of(),
                options.featureGates())));
        plane.superuser(ControlPlane.ADMIN).writeKubeconfig(dir.kubeconfig());
        Installation.createNamespace(plane.client());

        options.progress().accept("Starting the operator");
        children = closer.add(new Children(dir.run()));
        operator = closer.add(Supervised.create(children, specs.operator(plane, operatorCommand)));
        operator.schedule();
        kubeletClient = closer.add(new KubernetesClientBuilder()
                .withConfig(plane.superuser("kubelet").config())
                .build());
        closer.<AutoCloseable>add(this::closeNodes);
        plane.awaitControllers();
        awaitOperator();
    }

    /**
     * Returns when the operator is ready. A failure names the program, quotes its log and leaves nothing running.
     *
     * @param dir new, empty, or used before by a lab that has ended
     */
    public static Lab start(Path dir, LabOptions options) {
        var directory = new LabDirectory(dir);
        var closer = claim(directory);
        try {
            return new Lab(directory, options, closer);
        } catch (RuntimeException e) {
            throw closer.abort(e);
        }
    }

    static Closer claim(LabDirectory directory) {
        var closer = new Closer();
        closer.add(directory.claim());
        closer.<AutoCloseable>add(directory::clearRun);
        return closer;
    }

    public static String agentUser(String node) {
        return "gpunode-agent:" + node;
    }

    /** The admin's client. It retries nothing, and is closed with the lab. */
    public KubernetesClient client() {
        return plane.client();
    }

    /** The admin's kubeconfig. */
    public Path kubeconfig() {
        return dir.kubeconfig();
    }

    /** Installs kubectl first, if the machine has none. */
    public Path kubectl() {
        return programs.kubectl();
    }

    public Path logs() {
        return dir.logs();
    }

    public Path operatorLog() {
        return specs.operatorLog();
    }

    public OptionalLong operatorPid() {
        return operator.pid();
    }

    public ControlPlane controlPlane() {
        return plane;
    }

    /** HOST:PORT of the operator's /metrics, which stays when the operator restarts. */
    public String metricsAddress() {
        return specs.metricsAddress();
    }

    public AuditLog audit() {
        return plane.audit();
    }

    public LabNode addNode(String name, Preset preset) {
        return addNode(name, preset, Map.of());
    }

    public LabNode addNode(String name, Preset preset, Map<String, String> labels) {
        return addNode(name, preset, labels, options.stepDelay());
    }

    public LabNode addNode(String name, Preset preset, Map<String, String> labels, Duration stepDelay) {
        return addNode(name, preset.hardware(), labels, stepDelay);
    }

    public LabNode addNode(String name, Hardware hardware, Map<String, String> labels) {
        return addNode(name, hardware, labels, options.stepDelay());
    }

    /** Boots a host and registers its Node. The agent starts when the operator's DaemonSet puts a pod there. */
    public synchronized LabNode addNode(
            String name, Hardware hardware, Map<String, String> labels, Duration stepDelay) {
        NodeSpec.requireValidName(name);
        if (closed) {
            throw new IllegalStateException("The lab in " + dir.path() + " is closed");
        }
        if (nodes.containsKey(name)) {
            throw new BadInputException("The lab already has a node " + name + ". Choose another name");
        }
        var undo = new Closer();
        try {
            var host = undo.add(SimulatedHost.start(dir.hosts().resolve(name), hardware, stepDelay));
            var spec = specs.agent(plane, name, host);
            var agent = undo.add(Supervised.create(children, spec));
            var kubelet = LabKubelet.start(kubeletClient, name, labels, host, agent);
            var node = new LabNode(name, host, agent, kubelet, spec.log(), this::forget);
            nodes.put(name, node);
            return node;
        } catch (RuntimeException e) {
            throw undo.abort(e);
        }
    }

    public synchronized LabNode node(String name) {
        var node = nodes.get(name);
        if (node == null) {
            throw new BadInputException(
                    "The lab has no node '" + name + "'. Use one of: " + String.join(", ", nodes.keySet()));
        }
        return node;
    }

    /** In the order of their names. */
    public synchronized List<LabNode> nodes() {
        return List.copyOf(nodes.values());
    }

    /** Waits until the node's current agent process is ready, its pod says so, and its GpuNode exists. */
    public LabNode awaitReady(LabNode node) {
        var gpuNode = client().resources(GpuNode.class).withName(node.name());
        await(
                () -> {
                    node.agent().requireStartable();
                    return node.hasReadyAgent() && gpuNode.get() != null;
                },
                () -> node.agent().state().starts() == 0 || node.hasReadyAgent()
                        ? new IllegalStateException("Node %s has no agent pod or no GpuNode after %d s; see %s"
                                .formatted(node.name(), READY_LIMIT.toSeconds(), operatorLog()))
                        : node.agent().notReadyAfter(READY_LIMIT));
        return node;
    }

    public void awaitOperator() {
        await(() -> operator.state().ready(), () -> operator.notReadyAfter(READY_LIMIT));
    }

    /** SIGKILL. A new operator, with the same leader identity, has been started when this returns. */
    public void killOperator() {
        operator.kill();
    }

    /** SIGKILL, and it stays down until {@link #startOperator}. */
    public void stopOperator() {
        operator.stop();
    }

    public void startOperator() {
        operator.start();
    }

    /**
     * Moves to another build in the order of helm upgrade: the CRDs, the operator, and then the agents, which the new operator replaces
     * through their DaemonSet. Returns when each node that is up has the new agent. A stopped one stays stopped.
     */
    public void upgrade(Path dist) {
        replaceDefinitions(dist);
        var image = addAgentImage(new Distribution(dist));
        replaceOperator(dist);
        for (var node : nodes()) {
            await(
                    () -> !expectsAgent(node) || hasAgentOf(image, node),
                    () -> image.equals(node.agent().image())
                            ? node.agent().notReadyAfter(READY_LIMIT)
                            : new IllegalStateException("The agent pod of node %s was not replaced within %d s; see %s"
                                    .formatted(node.name(), READY_LIMIT.toSeconds(), operatorLog())));
        }
    }

    /** Performs only the first step of {@link #upgrade}. */
    public void replaceDefinitions(Path dist) {
        new Distribution(dist)
                .definitions()
                .forEach(yaml -> client().resource(yaml).update());
    }

    /** Performs only the second step of {@link #upgrade}. The agents keep their image. */
    public void replaceOperator(Path dist) {
        operator.addImage(dist.toString(), specs.operatorCommand(new Distribution(dist)));
        operator.useImage(dist.toString());
        operator.kill();
        awaitOperator();
    }

    @Override
    public void close() {
        closer.close();
    }

    private synchronized String addAgentImage(Distribution dist) {
        specs.upgradeAgents(dist);
        var image = specs.agentImage();
        nodes.values().forEach(node -> node.agent().addImage(image, specs.agentCommand(node.name(), node.host())));
        return image;
    }

    private boolean expectsAgent(LabNode node) {
        return Optional.ofNullable(client().nodes().withName(node.name()).get())
                .map(NodeView::of)
                .filter(facts -> facts.ready() && "true".equals(facts.labels().get(WellKnownKeys.AGENT_LABEL)))
                .isPresent();
    }

    private static boolean hasAgentOf(String image, LabNode node) {
        node.agent().requireStartable();
        return image.equals(node.agent().image()) && (node.agent().isStopped() || node.hasReadyAgent());
    }

    private void await(BooleanSupplier condition, Supplier<RuntimeException> onTimeout) {
        Wait.until(
                () -> {
                    plane.requireRunning();
                    operator.requireStartable();
                    return condition.getAsBoolean();
                },
                READY_LIMIT,
                onTimeout);
    }

    private synchronized void forget(LabNode node) {
        nodes.remove(node.name(), node);
    }

    private synchronized void closeNodes() {
        closed = true;
        var all = new Closer();
        nodes.values().forEach(node -> all.<AutoCloseable>add(node::close));
        nodes.clear();
        all.close();
    }
}
