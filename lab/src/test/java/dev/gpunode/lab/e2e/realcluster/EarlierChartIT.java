package dev.gpunode.lab.e2e.realcluster;

import static dev.gpunode.lab.e2e.realcluster.HelmRelease.NAMESPACE;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.SOURCE;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.TIMEOUT;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.eventually;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.image;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.e2e.scenarios.harness.EarlierRelease;
import io.fabric8.kubernetes.api.model.ContainerStatus;
import io.fabric8.kubernetes.client.readiness.Readiness;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The chart and the image of release 0.1.0, each made by that release's own files, and then this release. */
@Tag("cluster")
@Tag("long")
class EarlierChartIT {

    private static final String DRIVER = "580.126.20";
    private static final String POLICY = """
            apiVersion: gpunode.dev/v1alpha1
            kind: GpuNodePolicy
            metadata: {name: base}
            spec:
              nodeSelector: {matchLabels: {kubernetes.io/hostname: base}}
              workload: Container
              driver: {version: %s}
              toolkit: {version: lab}
              devicePlugin: {version: lab}
              featureDiscovery: {version: lab}
            """.formatted(DRIVER);
    private static final String WORKLOAD = """
            apiVersion: apps/v1
            kind: Deployment
            metadata: {name: learner}
            spec:
              selector: {matchLabels: {app: learner}}
              template:
                metadata: {labels: {app: learner}}
                spec:
                  containers: [{name: main, image: "%s", resources: {limits: {nvidia.com/gpu: 1}}}]
            """.formatted(RealCluster.BUSYBOX);

    @Test
    void anUpgradeWithTheOldValuesEvictsNothingAndRestartsNoOperand(@TempDir Path earlier) throws Exception {
        buildEarlierImage(earlier);
        try (var release = HelmRelease.notInstalled("cluster-logs-earlier-chart")) {
            var node = release.base();
            release.cluster().importImage(earlier.resolve("target/gpunode-image.tar"));
            release.install(earlier.resolve("helm/gpunode"));
            var standIns = new StandInImages(release.cluster(), node);
            standIns.addDriver(DRIVER);
            standIns.addDriverUsers();
            node.advertise("nvidia.com/gpu", 2);
            release.apply(POLICY);
            release.awaitReady("base");
            release.apply(WORKLOAD);
            release.kubectl().run("rollout", "status", "deployment/learner", TIMEOUT);
            eventually()
                    .until(() ->
                            standIns.starts().size() == 4 && bystanders(release).size() == 5);
            assertThat(image(node.awaitAgent())).endsWith(":0.1.0");
            var pods = bystanders(release);
            var starts = standIns.starts();
            var writes = node.hostWrites();
            var revision = policy(release, "{.status.revision}");
            var upgrade =
                    release.helm().with("upgrade", "gpunode", release.files().chart(), "--reuse-values");

            assertThat(upgrade.refusal("--set=operator.replica=3")).contains("schema", "replica");
            upgrade.run("--wait", TIMEOUT);

            eventually()
                    .until(() -> node.agent()
                            .filter(pod -> image(pod).endsWith(":" + ReleaseFiles.VERSION))
                            .isPresent());
            // Only this release's operator and agent, together, give a node its phase.
            release.kubectl().run("wait", "--for=jsonpath={.status.phase}", "gpunode/base", TIMEOUT);
            release.awaitReady("base");
            eventually()
                    .during(Duration.ofSeconds(10))
                    .untilAsserted(() -> assertThat(bystanders(release)).isEqualTo(pods));
            assertThat(standIns.starts()).isEqualTo(starts);
            assertThat(node.hostWrites()).isEqualTo(writes);
            assertThat(policy(release, "{.status.revision}")).isEqualTo(revision);
            assertThat(release.cluster().audit().requests(HelmRelease.user("gpunode-operator")))
                    .isNotEmpty()
                    .noneMatch(request -> request.subresource().equals("eviction"));
            assertThat(release.operators())
                    .hasSize(2)
                    .allMatch(pod -> image(pod).endsWith(":" + ReleaseFiles.VERSION));

            release.upgrade(release.files().chart(), "networkPolicy.enabled=true");
            assertThat(release.kubectl().run("get", "networkpolicies", "-n", NAMESPACE))
                    .contains("gpunode-agent");
        }
    }

    private static void buildEarlierImage(Path directory) throws IOException, InterruptedException {
        var dist = EarlierRelease.dist();
        var archive = directory.resolve("source.tar");
        Command.of("git", "-C", SOURCE)
                .run("archive", "--output", archive, EarlierRelease.COMMIT, "LICENSE", "helm", "image");
        Command.of("tar", "-C", directory).run("-xf", archive);
        Files.createSymbolicLink(
                Files.createDirectory(directory.resolve("target")).resolve("dist"), dist);
        Command.of(directory.resolve("image/build.sh")).run();
    }

    /** The workload and the operands, each with its running containers. A restart gives a container a new id. */
    private static List<String> bystanders(HelmRelease release) {
        return release.cluster().client().pods().inAnyNamespace().list().getItems().stream()
                .filter(pod -> pod.getMetadata().getLabels().keySet().stream()
                        .anyMatch(key -> key.equals("app") || key.startsWith("operand.gpunode.dev/")))
                .filter(pod -> !pod.isMarkedForDeletion() && Readiness.isPodReady(pod))
                .map(pod -> pod.getMetadata().getName() + " "
                        + pod.getStatus().getContainerStatuses().stream()
                                .map(ContainerStatus::getContainerID)
                                .toList())
                .toList();
    }

    private static String policy(HelmRelease release, String path) {
        return release.kubectl().run("get", "gpunodepolicy", "base", "-o=jsonpath=" + path);
    }
}
