package dev.gpunode.lab.e2e.realcluster;

import static dev.gpunode.lab.e2e.realcluster.HelmRelease.NAMESPACE;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.assertOnVfio;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** The README's first steps, with nothing but the files of a release. */
@OnRealCluster
class InstallIT {
    @Test
    void withHelm(HelmRelease release) {
        assertThat(release.helm().run("list")).contains("gpunode-" + ReleaseFiles.VERSION);

        passThroughWithThePlugin(release, release.addGpuNode("first", Map.of()));
    }

    @Test
    void withoutHelm() throws IOException {
        try (var release = HelmRelease.notInstalled("cluster-logs-without-helm")) {
            var directory = release.files().directory();
            var manifests = Files.readString(directory.resolve("install.yaml"));
            // The one edit, which gives the agent its simulated host.
            var hostPath = "\"--agent-host-path=/\"";
            assertThat(manifests).containsOnlyOnce(hostPath).doesNotContain("kind: Job");
            Files.writeString(
                    directory.resolve("install.yaml"),
                    manifests.replace(hostPath, "--agent-host-path=" + RealNode.HOST_PATH));
            var kubectl = release.kubectl();
            var shell = new Command(List.of("env", "--chdir=" + directory, "sh", "-ec"), kubectl.environment(), "")
                    .setting("PATH", RealCluster.programs(HelmRelease.SOURCE).resolve("bin") + ":/usr/bin:/bin");

            shell.run("kubectl apply --server-side -f install.yaml");
            release.base().awaitAgent();
            passThroughWithThePlugin(release, release.base());
            assertThat(release.cluster().audit().requests(HelmRelease.user("gpunode-operator")))
                    .isNotEmpty()
                    .noneMatch(request -> request.status() == 403);

            shell.run("eval \"$(sed -n 's/^#   kubectl/kubectl/p' uninstall.yaml)\"");
            eventually()
                    .untilAsserted(() -> assertThat(kubectl.run(
                                    "get",
                                    "pods,deployments,daemonsets,jobs,serviceaccounts,clusterroles",
                                    "-n",
                                    NAMESPACE,
                                    "-o=name"))
                            .doesNotContain("gpunode"));
            assertThat(kubectl.run("get", "gpunodepolicies,gpunodes", "-o=name"))
                    .isEqualTo("gpunodepolicy.gpunode.dev/base");
            assertOnVfio(release.base());
        }
    }

    private static void passThroughWithThePlugin(HelmRelease release, RealNode node) {
        var plugin = release.files().plugin(release.kubectl());
        var policy = HelmRelease.passthroughPolicy(node);
        eventually().ignoreExceptions().until(() -> release.reason(node).equals("NoPolicy"));

        assertThat(plugin.reading(policy).run("plan", "-f", "-")).contains(node.name() + " would change");
        assertThat(node.hostWrites()).isEmpty();
        release.apply(policy);
        release.awaitReady(node.name());

        assertThat(plugin.run("status", node.name())).contains("Converged", "vfio-pci", "Quadro RTX 4000");
        assertOnVfio(node);
    }
}
