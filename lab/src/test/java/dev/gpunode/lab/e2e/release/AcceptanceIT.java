package dev.gpunode.lab.e2e.release;

import static dev.gpunode.lab.e2e.tools.Tools.SOURCE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.e2e.realcluster.Command;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.simulator.host.Preset;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The hardware acceptance script, on simulated hosts. */
@Scenario
class AcceptanceIT {
    @TempDir
    Path dir;

    @Test
    void onlyReadsUnlessItIsToldToChangeASpareNode(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER.hardware().withoutIommu());
        var job = pool.workloads().gpuPod(node);
        var script = script(pool, node);

        assertRefused(script.attempt("--change"), "is not spare", job.podName());
        assertRefused(script.attempt("--only=containers"), "--only is 'containers'");
        assertRefused(script.attempt("--mig"), "--mig needs a value");
        var result = script.attempt("--only=container,passthrough");

        assertThat(result.status()).as(result.toString()).isEqualTo(3);
        assertThat(results()).containsExactly("inventory PASSED", "container PLANNED", "passthrough BLOCKED");
        assertThat(read("passthrough.log")).contains("NoIommu");
        assertThat(Command.of("tar", "-tzf", report()).run()).contains("bundle.zip", "container.yaml");
        node.assertUntouched();
        job.assertUndisturbed();
        assertRefused(script.attempt(), "already exists");
    }

    @Test
    @Tag("long")
    void takesAHostWithItsOwnDriverThroughEachStageAndBack(NodePool pool) {
        var node = pool.node(Preset.MIG);
        var before = node.host().show();

        script(pool, node).run("--change", "--mig", "1g.10gb");

        assertPassed("container", "time-slicing", "mps", "mig", "split", "passthrough");
        var after = node.host().show();
        assertThat(after.writes()).isPositive();
        assertThat(after.drivers()).isEqualTo(before.drivers());
        assertThat(after.migMode()).isEqualTo(before.migMode());
        assertThat(after.services()).containsExactlyInAnyOrderElementsOf(before.services());
    }

    @Test
    @Tag("long")
    void upgradesAManagedDriverAndCreatesVgpus(NodePool pool) {
        var node = pool.node(Preset.MDEV);
        var before = node.host().show().drivers();

        script(pool, node)
                .with("--change", "--only=container,upgrade,vgpu", "--driver=580.126.20", "--upgrade-to=595.91.07")
                .run("--vgpu=L40-8Q", "--vgpu-manager=registry.example.com/vgpu-manager:580.105.06");

        assertPassed("container", "upgrade", "vgpu");
        assertThat(node.host().show().drivers()).isEqualTo(before);
    }

    @Test
    @Tag("long")
    void stopsAtAFailureAndStillRestoresTheNode(NodePool pool) {
        var node = pool.node(Preset.CLEAN);

        var result = script(pool, node)
                .attempt(
                        "--change",
                        "--only=container,upgrade,split",
                        "--driver=580.126.20",
                        "--upgrade-to=595.1-broken");

        assertThat(result.status()).as(result.toString()).isOne();
        assertThat(results())
                .containsExactly("inventory PASSED", "container PASSED", "upgrade FAILED", "restore PASSED");
        assertThat(read("upgrade.log")).contains("TransitionFailed");
        assertThat(node.host().show().driverVersion()).isNull();
    }

    private Command script(NodePool pool, TestNode node) {
        var path =
                NodePool.dist().resolve("bin") + ":" + pool.lab().kubectl().getParent() + ":" + System.getenv("PATH");
        return Command.of(SOURCE.resolve("scripts/acceptance.sh"), node.name(), "--timeout=180", "--output", report())
                .setting("PATH", path)
                .setting("KUBECONFIG", pool.lab().kubeconfig())
                .setting("KUBECACHEDIR", dir.resolve("cache"));
    }

    private Path report() {
        return dir.resolve("the report.tar.gz");
    }

    private String read(String file) {
        return Command.of("tar", "-xzOf", report()).run("gpunode-acceptance/" + file);
    }

    /** The stage and the result of each row of the report that was not skipped. */
    private List<String> results() {
        return read("report.md")
                .lines()
                .filter(line -> line.matches("\\| [a-z].*") && !line.contains("SKIPPED"))
                .map(line -> line.replaceAll("\\| (\\S+) \\| (\\S+) .*", "$1 $2"))
                .toList();
    }

    private void assertPassed(String... stages) {
        assertThat(String.join(" ", results()))
                .isEqualTo("inventory PASSED " + String.join(" PASSED ", stages) + " PASSED restore PASSED");
    }

    private static void assertRefused(Command.Result result, String... parts) {
        assertThat(result.status()).isEqualTo(2);
        assertThat(result.errors()).hasLineCount(1).contains(parts);
    }
}
