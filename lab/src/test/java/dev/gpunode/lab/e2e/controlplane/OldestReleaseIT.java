package dev.gpunode.lab.e2e.controlplane;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.e2e.kubelet.LabKubelet;
import dev.gpunode.lab.e2e.realcluster.Command;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.tools.Tools;
import dev.gpunode.lab.programs.ProgramFinder;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.CleanupMode;
import org.junit.jupiter.api.io.TempDir;

/** Runs a GPU pod on the oldest supported Kubernetes release, or on the one that -Dgpunode.kubernetes names. */
class OldestReleaseIT {
    private static final String RELEASE = System.getProperty("gpunode.kubernetes", "1.30");
    private static final String POD = """
            apiVersion: v1
            kind: Pod
            metadata: {name: training, annotations: {%s: gpus}}
            spec:
              runtimeClassName: nvidia
              containers: [{name: main, image: main, resources: {limits: {nvidia.com/gpu: 1}}}]
            """.formatted(LabKubelet.OPENS);

    @Test
    void aPolicyMakesTheNodeReadyAndAPodGetsItsGpu(@TempDir(cleanup = CleanupMode.ON_SUCCESS) Path temporary) {
        var dir = temporary.resolve("lab");
        var lab = Command.of(NodePool.dist().resolve("bin/gpunode-lab"))
                .setting("KUBEBUILDER_ASSETS", Tools.kubernetes(RELEASE));
        var kubectl = Command.of(new ProgramFinder(System.getenv(), System.err::println).kubectl())
                .with("--kubeconfig", dir.resolve("kubeconfig"), "--cache-dir", temporary.resolve("cache"));
        try {
            lab.run("up", "--dir", dir, "--node", "gpu-1=clean");
            assertThat(kubectl.run("get", "--raw=/version")).contains("\"v" + RELEASE + ".");
            kubectl.run("label", "node", "gpu-1", "pool=pods");

            kubectl.run("apply", "-f", Tools.SOURCE.resolve("examples/managed-driver.yaml"));
            kubectl.run("wait", "--for=condition=Ready", "--timeout=3m", "gpunodepolicy/container", "gpunode/gpu-1");
            kubectl.reading(POD).run("create", "-f", "-");
            kubectl.run("wait", "--for=condition=Ready", "--timeout=2m", "pod/training");

            assertThat(dir.resolve("hosts/gpu-1/root/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"))
                    .content()
                    .contains(kubectl.run("get", "pod/training", "-o", "jsonpath={.metadata.uid}"), "nvidia.com/gpu");
            if (!kubectl.run("api-versions").lines().toList().contains("resource.k8s.io/v1")) {
                draIsRefused(kubectl);
            }
            assertThat(dir.resolve("logs/operator.log")).content().doesNotContain("ERROR");
        } finally {
            lab.run("down", "--dir", dir);
        }
    }

    private static void draIsRefused(Command kubectl) {
        kubectl.run(
                "patch", "gpunodepolicy/container", "--type=merge", "--patch={\"spec\": {\"allocation\": \"Dra\"}}");
        kubectl.run(
                "wait",
                "--for=jsonpath={.status.conditions[?(@.type==\"Ready\")].reason}=DraUnavailable",
                "--timeout=2m",
                "gpunode/gpu-1");
        assertThat(kubectl.run("get", "pod/training", "-o", "jsonpath={.status.phase}{.metadata.deletionTimestamp}"))
                .isEqualTo("Running");
    }
}
