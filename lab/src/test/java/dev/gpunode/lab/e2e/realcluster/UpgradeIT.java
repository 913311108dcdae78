package dev.gpunode.lab.e2e.realcluster;

import static dev.gpunode.lab.e2e.realcluster.HelmRelease.CHART;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.NAMESPACE;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.assertOnVfio;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.eventually;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.image;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.lab.simulator.host.Preset;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.commons.io.FileUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Upgrading and uninstalling the chart. Refusals are expected, because an uninstall removes the pods' permissions before it stops them. */
@OnRealCluster
@OnRealCluster.ExpectsRefusals
class UpgradeIT {
    private static final String NEW_IMAGE = "registry.invalid/gpunode:newer";

    private static final String PLUGIN_LABEL = "nvidia.com/gpu.deploy.device-plugin";

    @Test
    void anUpgradeWritesToNoHostAndAnUninstallLeavesEachNodeAsItsPolicySays(HelmRelease release, @TempDir Path newer)
            throws IOException {
        var kubectl = release.kubectl();
        var node = release.addGpuNode("upgraded", Map.of());
        release.passThrough(node);
        release.awaitReady(node.name());
        var writes = node.hostWrites();
        var oldImage = image(node.awaitAgent());
        release.cluster().nodes().forEach(each -> each.ctr().run("images", "tag", oldImage, NEW_IMAGE));
        FileUtils.copyDirectory(CHART.toFile(), newer.toFile());
        var crd = newer.resolve("files/crds/gpunodes.yaml");
        Files.writeString(crd, Files.readString(crd).replace("name: GPUs", "name: Cards"));

        try {
            release.upgrade(newer, "image.tag=newer", "operator.replicas=1");

            eventually()
                    .until(() -> node.agent()
                            .filter(pod -> image(pod).equals(NEW_IMAGE))
                            .isPresent());
            release.awaitReady(node.name());
            assertThat(kubectl.run("get", "gpunodes")).contains("CARDS");
            assertThat(node.hostWrites()).isEqualTo(writes);
            assertThat(node.object().getSpec().getTaints()).isEmpty();
            assertThat(release.cluster().audit().requests(HelmRelease.user("gpunode-operator")))
                    .noneMatch(request -> request.status() == 403);
            uninstallUnderAVmAndInTheMiddleOfATransition(release, node, oldImage);
        } finally {
            release.helm().run("uninstall", "gpunode", "--ignore-not-found", "--no-hooks");
        }
        assertOnVfio(node);
        assertThat(node.hostWrites()).isEqualTo(writes);
        assertThat(release.base().hostWrites()).isEmpty();
    }

    private static void uninstallUnderAVmAndInTheMiddleOfATransition(
            HelmRelease release, RealNode kept, String oldImage) throws IOException {
        var kubectl = release.kubectl();
        kept.advertise("example.com/gpu", 1);
        release.apply("""
                apiVersion: v1
                kind: Pod
                metadata: {name: vm, labels: {kubevirt.io: virt-launcher}}
                spec:
                  containers: [{name: main, image: "%s", resources: {limits: {example.com/gpu: 1}}}]
                """.formatted(RealCluster.BUSYBOX));
        kubectl.run("wait", "--for=condition=Ready", "pod/vm", HelmRelease.TIMEOUT);
        var standIns = new StandInImages(release.cluster(), kept);
        standIns.addDriver("580.126.20");
        standIns.addDriverUsers();
        patch(release, kept, """
                {"workload": "Container", "driver": {"version": "580.126.20"}, "toolkit": {"version": "lab"},
                 "devicePlugin": {"version": "lab"}, "featureDiscovery": {"version": "lab"}}
                """);
        var restored = release.cluster().addNode("restored", Preset.CLEAN.hardware(), Map.of(PLUGIN_LABEL, "true"));
        restored.awaitReady().ctr().run("images", "tag", oldImage, NEW_IMAGE);
        var labels = new HashMap<>(restored.object().getMetadata().getLabels());

        var drivers = restored.host().show().drivers();
        var bind = restored.host().hang(request -> request.writesTo("/bind"));
        release.passThrough(restored);
        patch(release, restored, "{\"onLeave\": \"Restore\"}");
        eventually().until(() -> bind.reached() && release.reason(kept).equals("WaitingForVirtualMachines"));

        var uninstall = CompletableFuture.supplyAsync(() -> release.helm().run("uninstall", "gpunode"));
        eventually()
                .until(() -> kubectl.run("get", "gpunodepolicy", restored.name(), "-o=wide")
                        .contains("Transitioning on restored"));
        eventually()
                .until(() ->
                        kubectl.run("get", "gpunodepolicy", restored.name()).contains("Leaving"));
        assertThat(uninstall).isNotDone();
        bind.release();
        uninstall.join();

        var client = release.cluster().client();
        eventually()
                .until(() ->
                        client.pods().inNamespace(NAMESPACE).list().getItems().isEmpty());
        assertThat(client.pods().inNamespace("default").withName("vm").require())
                .matches(PodView::isReady, "ready");
        assertThat(kubectl.run(
                                "get",
                                "gpunodepolicies,gpunodes",
                                "-o=jsonpath={range .items[*]}{.kind}{.metadata.finalizers} {end}")
                        .strip())
                .isEqualTo("GpuNodePolicy GpuNodePolicy");
        // The garbage collector removes the lease, once its owner has gone.
        eventually()
                .untilAsserted(() -> assertThat(kubectl.run(
                                "get", "serviceaccounts,leases,daemonsets,clusterroles", "-n", NAMESPACE, "-o=name"))
                        .doesNotContain("gpunode"));
        assertThat(kubectl.run("get", "deviceclasses,resourceclaimtemplates", "-n", NAMESPACE, "-o=name"))
                .as("what DraDriverIT has left")
                .isEmpty();
        for (var node : List.of(kept.object(), restored.object())) {
            assertThat(node.getSpec().getTaints()).isEmpty();
            assertThat(node.getMetadata().getAnnotations().keySet())
                    .noneMatch(key -> key.matches(".*(gpunode|autoscaler).*"));
        }
        assertThat(kept.object().getMetadata().getLabels()).doesNotContainKey(WellKnownKeys.AGENT_LABEL);
        assertThat(restored.object().getMetadata().getLabels()).isEqualTo(labels);
        assertThat(restored.host().show().drivers()).isEqualTo(drivers);
        assertThat(restored.host().root().resolve("var/lib/gpunode")).doesNotExist();
        assertThat(release.cluster().audit().requests(HelmRelease.user("gpunode-leave")))
                .isNotEmpty()
                .noneMatch(request -> request.status() == 403);
        kubectl.run("delete", "pod", "vm", "--force", "--grace-period=0");
    }

    private static void patch(HelmRelease release, RealNode node, String spec) {
        release.kubectl()
                .run("patch", "gpunodepolicy", node.name(), "--type=merge", "--patch={\"spec\": " + spec + "}");
    }
}
