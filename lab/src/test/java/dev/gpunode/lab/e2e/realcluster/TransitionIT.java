package dev.gpunode.lab.e2e.realcluster;

import static dev.gpunode.lab.e2e.realcluster.HelmRelease.NAMESPACE;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.TIMEOUT;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.assertOnVfio;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.operand.DeployLabels;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.Map;
import org.junit.jupiter.api.Test;

@OnRealCluster
class TransitionIT {
    private static final String PLUGIN_LABEL = DeployLabels.PREFIX + "device-plugin";
    private static final String AGENT = "dev.gpunode.agent.AgentCommand";

    private final HelmRelease release;
    private final Command kubectl;

    TransitionIT(HelmRelease release) {
        this.release = release;
        kubectl = release.kubectl();
    }

    @Test
    void evictsAGpuPodUnderAGrantAndPausesTheOperand() throws IOException {
        var node = release.addGpuNode("evicts", Map.of("pool", "vms", PLUGIN_LABEL, "true"));
        node.advertise("nvidia.com/gpu", 2);
        release.cluster().addImage("registry.invalid/plugin:lab", Map.of("/usr/bin/serve-gpus", """
                #!/bin/sh
                trap 'exit 0' TERM
                sleep infinity &
                wait
                """));
        release.apply("""
                apiVersion: v1
                kind: Pod
                metadata: {name: trainer, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}}
                spec:
                  containers: [{name: main, image: "%s", resources: {limits: {nvidia.com/gpu: 1}}}]
                ---
                apiVersion: apps/v1
                kind: DaemonSet
                metadata: {name: plugin}
                spec:
                  selector: {matchLabels: {app: plugin}}
                  template:
                    metadata: {labels: {app: plugin}}
                    spec:
                      nodeSelector: {%s: "true", pool: vms}
                      containers: [{name: main, image: "registry.invalid/plugin:lab", command: [/usr/bin/serve-gpus]}]
                """.formatted(RealCluster.BUSYBOX, PLUGIN_LABEL));
        kubectl.run("wait", "--for=condition=Ready", "pod/trainer", TIMEOUT);
        eventually().until(() -> !node.processes("serve-gpus").isEmpty());
        var firstWrite = node.host().hang(request -> true);

        release.apply(Files.readString(HelmRelease.SOURCE.resolve("examples/passthrough.yaml"))
                + "  sandboxDevicePlugin: {source: None}\n");

        eventually().until(firstWrite::reached);
        assertThat(kubectl.run("get", "pods", "-o", "name")).isEmpty();
        assertThat(node.processes("serve-gpus")).isEmpty();
        assertThat(node.object().getSpec().getTaints())
                .anyMatch(taint -> taint.getKey().equals(WellKnownKeys.TRANSITION_TAINT));
        assertThat(release.cluster().audit().writes(HelmRelease.user("gpunode-operator")))
                .filteredOn(request -> request.subresource().equals("eviction") && request.status() == 201)
                .extracting(request -> request.name())
                .contains("trainer");

        firstWrite.release();
        release.awaitReady("passthrough");
        assertFinished(node);
        eventually().until(() -> !node.processes("serve-gpus").isEmpty());
        kubectl.run("delete", "daemonset", "plugin", "--wait=false");
    }

    @Test
    void finishesAfterItsAgentPodIsForceDeletedMidChange() {
        var node = release.addGpuNode("force-deleted", Map.of(PLUGIN_LABEL, "true"));
        var first = node.awaitAgent().getMetadata().getName();
        var firstProcess = node.processes(AGENT).get(0);
        var bind = node.host().hang(request -> request.writesTo("/bind"));
        release.passThrough(node);
        eventually().until(bind::reached);
        assertThat(node.object().getMetadata().getLabels()).containsEntry(PLUGIN_LABEL, LabelPause.PAUSED);

        kubectl.run("delete", "pod", first, "-n", NAMESPACE, "--force", "--grace-period=0");
        eventually().until(() -> !firstProcess.isAlive());
        assertThat(node.host().show().drivers().values()).doesNotContain("vfio-pci");
        bind.release();

        release.awaitReady(node.name());
        assertFinished(node);
    }

    @Test
    void replacesTheAgentPodWhileAWriteIsBlocked() {
        var node = release.addGpuNode("blocked", Map.of(PLUGIN_LABEL, "true"));
        var first = node.awaitAgent().getMetadata().getName();
        var bind = node.host().hang(request -> request.writesTo("/bind"));
        release.passThrough(node);
        eventually().until(bind::reached);
        var writer = node.processes("vfio-pci/bind").get(0);
        var writes = node.hostWrites();

        // This returns only once the kubelet has seen the pod's containers end.
        kubectl.run("delete", "pod", first, "-n", NAMESPACE, "--timeout=60s");

        assertThat(node.awaitAgent().getMetadata().getName()).isNotEqualTo(first);
        eventually().during(Duration.ofSeconds(2)).until(() -> node.hostWrites().equals(writes));
        assertThat(writer.isAlive()).isTrue();

        bind.release();
        release.awaitReady(node.name());
        assertFinished(node);
        assertThat(node.hostWrites()).doesNotHaveDuplicates();
    }

    private static void assertFinished(RealNode node) {
        assertOnVfio(node);
        var object = node.object();
        assertThat(object.getMetadata().getLabels()).containsEntry(PLUGIN_LABEL, "true");
        assertThat(object.getMetadata().getAnnotations()).doesNotContainKey(WellKnownKeys.JOURNAL);
        assertThat(object.getSpec().getTaints()).isEmpty();
    }
}
