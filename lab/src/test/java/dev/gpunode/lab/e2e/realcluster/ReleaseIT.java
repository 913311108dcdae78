package dev.gpunode.lab.e2e.realcluster;

import static dev.gpunode.lab.e2e.realcluster.HelmRelease.CHART;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.NAMESPACE;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.assertOnVfio;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

@OnRealCluster
class ReleaseIT {
    private final HelmRelease release;
    private final Command kubectl;

    ReleaseIT(HelmRelease release) {
        this.release = release;
        kubectl = release.kubectl();
    }

    @Test
    void showsTheInventoryAndLeavesAHostWithNoPolicyAlone() {
        var node = release.base();

        eventually().until(() -> release.reason(node).equals("NoPolicy"));

        assertThat(kubectl.run("get", "gpunodes", node.name())).contains("2x NVIDIA Quadro RTX 4000");
        assertThat(node.hostWrites()).isEmpty();
        assertThat(node.host().root().resolve("var/lib/gpunode")).doesNotExist();
        assertThat(node.host().root().resolve("run/gpunode")).doesNotExist();
    }

    @Test
    void runsTheOperatorAsPodSecurityRestrictedAllows() throws IOException {
        var warnings = kubectl.attempt(
                        "label",
                        "namespace",
                        NAMESPACE,
                        "--dry-run=server",
                        "pod-security.kubernetes.io/enforce=restricted")
                .errors();
        assertThat(warnings).contains("gpunode-agent").doesNotContain("gpunode-operator");

        var operator = release.base().processes("OperatorCommand").get(0);
        assertThat(Files.readString(Path.of("/proc/" + operator.pid() + "/status")))
                .contains("Uid:\t65532", "CapEff:\t0000000000000000");
        assertThat(Files.readAllLines(Path.of("/proc/" + operator.pid() + "/mounts")))
                .anyMatch(mount -> mount.matches("\\S+ / \\S+ ro,.*"));
    }

    @Test
    void refusesANamespaceThatWouldKeepTheAgentsOut() {
        kubectl.run("create", "namespace", "strict");
        kubectl.run("label", "namespace", "strict", "pod-security.kubernetes.io/enforce=baseline");

        assertThat(release.cluster().helm().refusal("install", "other", CHART, "-n", "strict", "--dry-run=server"))
                .contains("kubectl label namespace strict pod-security.kubernetes.io/enforce=privileged");
    }

    @Test
    void theStandbyOperatorTakesOver() {
        eventually().until(() -> operators().size() == 2 && operators().contains(release.leader()));
        var leader = release.leader();
        var standby = operators().stream()
                .filter(pod -> !pod.equals(leader))
                .findFirst()
                .orElseThrow();
        // No third pod can start, and win the lease instead.
        kubectl.run("cordon", release.base().name());
        try {
            kubectl.run("delete", "pod", leader, "-n", NAMESPACE, "--force", "--grace-period=0");

            var node = release.addGpuNode("failover", Map.of());
            release.passThrough(node);
            release.awaitReady(node.name());

            assertOnVfio(node);
            assertThat(release.leader()).isEqualTo(standby);
        } finally {
            kubectl.run("uncordon", release.base().name());
        }
    }

    private List<String> operators() {
        return release.operators().stream()
                .map(pod -> pod.getMetadata().getName())
                .toList();
    }
}
