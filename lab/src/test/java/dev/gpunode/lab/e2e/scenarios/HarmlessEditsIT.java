package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.NodeStack.GPU;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeStack;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.simulator.host.Preset;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Scenario
@Tag("long")
class HarmlessEditsIT {
    private static final String VERSION = "575.57.08";

    @Test
    void tolerationsPullSecretsAndUnmanagedTakeNothingAwayEvenAcrossAReboot(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var stack = new NodeStack(pool, node);
        var policy = pool.policy("Container")
                .set("driver.version", VERSION)
                .set("driver.env", proxy("first-password"))
                .apply()
                .awaitReady();
        var job = pool.workloads().gpuPod(node);
        var pods = uids(stack);

        policy.set("tolerations", List.of(Map.of("key", "team", "operator", "Exists")))
                .set("driver.imagePullSecrets", List.of("registry"))
                .apply()
                .awaitReady();
        eventually(() -> {
            assertThat(stack.template("toolkit").getSpec().getTolerations())
                    .extracting("key")
                    .contains("team");
            assertThat(stack.template("driver").getSpec().getImagePullSecrets())
                    .extracting("name")
                    .contains("registry");
        });
        policy.workload("Unmanaged")
                .unset("driver")
                .unset("tolerations")
                .apply()
                .awaitReady();
        job.assertUndisturbed();
        assertThat(uids(stack)).isEqualTo(pods);

        node.machine().reboot();
        eventually(() -> {
            assertThat(node.host().show().driverVersion()).isEqualTo(VERSION);
            assertThat(stack.allocatable(GPU)).isEqualTo(2);
            node.assertReason(Reason.CONVERGED);
        });
        job.awaitRunning();
        assertThat(stack.env("driver")).contains("PROXY=first-password");
        assertThat(node.history()).allMatch(view -> view.taint().isEmpty(), "never granted a disruption");
    }

    @Test
    void aRollbackRestoresEnvValuesThatNeitherTheNodeNorTheStateFileHolds(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var stack = new NodeStack(pool, node);
        var policy = pool.policy("Container")
                .set("driver.version", VERSION)
                .set("driver.env", proxy("second-password"))
                .apply()
                .awaitReady();

        policy.set("driver.version", "601.10-broken")
                .set("driver.env", proxy("third-password"))
                .apply();

        node.await(Reason.TRANSITION_FAILED, "601.10-broken");
        eventually(() -> {
            assertThat(stack.allocatable(GPU)).isEqualTo(2);
            assertThat(stack.env("driver")).contains("PROXY=second-password");
        });
        assertThat(node.history())
                .noneMatch(view -> view.annotations().toString().contains("-password"));
        assertThat(node.host().root().resolve("var/lib/gpunode/state.json"))
                .content()
                .contains("PROXY")
                .doesNotContain("-password");
    }

    private static List<Map<String, String>> proxy(String value) {
        return List.of(Map.of("name", "PROXY", "value", value));
    }

    private static List<String> uids(NodeStack stack) {
        return stack.pods().keySet().stream().map(stack::uid).toList();
    }
}
