package dev.gpunode.lab.e2e.realcluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.readiness.Readiness;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;

/**
 * The packaged chart, installed in a {@link RealCluster}. The operator runs on the node {@link #base}, which has GPUs and which
 * no policy may select. Scenarios add their own nodes.
 */
record HelmRelease(RealCluster cluster, RealNode base, ReleaseFiles files) implements AutoCloseable {
    static final Path SOURCE = Path.of(System.getProperty("gpunode.source"));
    static final Path CHART = SOURCE.resolve("helm/gpunode");
    static final String NAMESPACE = "gpunode-system";
    static final String REGISTRY = "registry.invalid";
    static final String TIMEOUT = "--timeout=180s";
    static final String HAS_GPU = "feature.node.kubernetes.io/pci-10de.present";

    private static final String NOT_READY = "jsonpath={range .items[*]}{.kind} {.metadata.name}: "
            + "{.status.conditions[?(@.type=='Ready')]}{\"\\n\"}{end}";

    static HelmRelease start() {
        var release = notInstalled("cluster-logs");
        try {
            release.install(release.files().chart());
            return release;
        } catch (RuntimeException e) {
            release.close();
            throw e;
        }
    }

    /** A further cluster, for a test that installs gpunode in its own way. Its logs stay in that directory of lab/target. */
    static HelmRelease notInstalled(String logs) {
        var cluster = RealCluster.start(SOURCE, SOURCE.resolve("lab/target").resolve(logs));
        try {
            var base = cluster.addNode("base", Preset.CLEAN.hardware(), Map.of(HAS_GPU, "true"));
            return new HelmRelease(
                    cluster, base, ReleaseFiles.copiedTo(cluster.state().path().resolve("release")));
        } catch (RuntimeException e) {
            cluster.close();
            throw e;
        }
    }

    /** Waits long enough for a busy machine. */
    static ConditionFactory eventually() {
        return Awaitility.await().atMost(Duration.ofMinutes(3)).pollInterval(Duration.ofMillis(250));
    }

    /** A test may end with an uninstall. Only one that follows it pays for the next install. */
    void ensureInstalled() {
        if (cluster.client()
                        .apps()
                        .deployments()
                        .inNamespace(NAMESPACE)
                        .withName("gpunode-operator")
                        .get()
                == null) {
            install(files.chart());
        }
    }

    void install(Path chart) {
        helm().with("install", "gpunode", chart, "--create-namespace", "--wait", TIMEOUT)
                .with("--set", "registry=" + REGISTRY)
                .with("--set", "agent.hostPath=" + RealNode.HOST_PATH)
                .with("--set", "operator.nodeSelector.kubernetes\\.io/hostname=" + base.name())
                .run("--set", "operator.replicas=2");
        base.awaitAgent();
    }

    /** Changes the values that are given as NAME=VALUE, and keeps the others. */
    void upgrade(Path chart, String... values) {
        helm().with("upgrade", "gpunode", chart, "--reuse-values", "--wait", TIMEOUT)
                .run("--set", String.join(",", values));
    }

    Command helm() {
        return cluster.helm().with("--namespace", NAMESPACE);
    }

    Command kubectl() {
        return cluster.kubectl();
    }

    void apply(String yaml) {
        kubectl().reading(yaml).run("apply", "-f", "-");
    }

    /** A clean host with two GPUs and a ready agent. Closing it takes it out of the cluster. */
    RealNode addGpuNode(String name, Map<String, String> labels) {
        var all = new HashMap<>(labels);
        all.put(HAS_GPU, "true");
        var node = cluster.addNode(name, Preset.CLEAN.hardware(), all);
        node.awaitAgent();
        return node;
    }

    /** Applies a passthrough policy that selects this node alone, and has its name. */
    void passThrough(RealNode node) {
        apply(passthroughPolicy(node));
    }

    static String passthroughPolicy(RealNode node) {
        return """
                apiVersion: gpunode.dev/v1alpha1
                kind: GpuNodePolicy
                metadata: {name: %s}
                spec:
                  nodeSelector: {matchLabels: {kubernetes.io/hostname: %<s}}
                  workload: Passthrough
                  sandboxDevicePlugin: {source: None}
                """.formatted(node.name());
    }

    /** A failure shows what the cluster says, because the logs of a CI run may be gone when someone reads it. */
    void awaitReady(String policy) {
        var wait = kubectl().attempt("wait", "--for=condition=Ready", "gpunodepolicy/" + policy, TIMEOUT);
        assertThat(wait.status())
                .withFailMessage(() -> "Policy %s is not Ready: %s%n%s%n%s"
                        .formatted(
                                policy,
                                wait.errors(),
                                kubectl().run("get", "gpunodepolicies,gpunodes", "-o", NOT_READY),
                                kubectl().run("get", "nodes,pods", "-n", NAMESPACE, "-o", "wide")))
                .isZero();
    }

    /** The reason of the GpuNode's Ready condition. */
    String reason(RealNode node) {
        return kubectl()
                .run("get", "gpunode", node.name(), "-o", "jsonpath={.status.conditions[?(@.type=='Ready')].reason}");
    }

    /** The operator's pods that are Ready and are not being deleted. */
    List<Pod> operators() {
        return cluster
                .client()
                .pods()
                .inNamespace(NAMESPACE)
                .withLabel("app.kubernetes.io/name", "gpunode-operator")
                .list()
                .getItems()
                .stream()
                .filter(pod -> pod.getMetadata().getDeletionTimestamp() == null && Readiness.isPodReady(pod))
                .toList();
    }

    String leader() {
        return kubectl().run("get", "lease", "gpunode-operator", "-n", NAMESPACE, "-o=jsonpath={.spec.holderIdentity}");
    }

    static String user(String serviceAccount) {
        return "system:serviceaccount:" + NAMESPACE + ":" + serviceAccount;
    }

    static String image(Pod pod) {
        return pod.getSpec().getContainers().get(0).getImage();
    }

    static void assertOnVfio(RealNode node) {
        assertThat(node.host().show().drivers().values()).hasSize(4).containsOnly("vfio-pci");
    }

    @Override
    public void close() {
        cluster.close();
    }
}
