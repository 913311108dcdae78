package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.NodeStack.GPU;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeStack;
import dev.gpunode.lab.e2e.scenarios.harness.NodeView;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.e2e.scenarios.harness.TestPolicy;
import dev.gpunode.lab.simulator.host.Errno;
import dev.gpunode.lab.simulator.host.Preset;
import dev.gpunode.lab.simulator.host.Request;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The ConfigMaps, Secrets, GPUDirect modules and pod options of a managed driver. */
@Scenario
@Tag("long")
class DriverConfigurationIT {
    private static final String OLD = "570.195.03";
    private static final String NEW = "580.126.20";
    private static final String REPOSITORY = "/etc/apt/sources.list.d/site.list";
    private static final String TOKEN_KEY = "client_configuration_token.tok";
    private static final String TOKEN = "correct-horse-battery";
    private static final String NETWORK_DRIVER_READY = "/run/mellanox/drivers/.driver-ready";
    private static final List<String> GPU_DIRECT = List.of("nvidia_peermem", "nvidia_fs", "gdrdrv");

    @Test
    void aMissingConfigMapKeyOrSecretIsNamedAndCostsNoPod(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var policy = pool.policy("Container").set("driver.version", OLD).apply().awaitReady();
        var job = pool.workloads().gpuPod(node);
        var name = policy.name();
        int seen = node.history().size();

        policy.set("driver.certificates", Map.of("configMap", name, "keys", List.of("proxy.crt")))
                .set("driver.licensing.secret", name)
                .apply();
        policy.await(Reason.OPERAND_REJECTED, "ConfigMap gpunode-system/" + name + " does not exist");
        node.await(Reason.OPERAND_REJECTED, node.name(), name + " does not exist");
        pool.applyConfigMap(name, Map.of("other.crt", "other"));
        node.await(Reason.OPERAND_REJECTED, node.name(), "has no key proxy.crt");
        pool.applyConfigMap(name, Map.of("other.crt", "other", "proxy.crt", "certificate"));
        node.await(Reason.OPERAND_REJECTED, node.name(), "secret \"" + name + "\" not found");
        pool.applySecret(name, Map.of("gridd.conf", "FeatureType=1"));
        node.await(Reason.OPERAND_REJECTED, node.name(), "couldn't find key " + TOKEN_KEY);

        job.assertUndisturbed();
        assertThat(node.history().stream().skip(seen)).allMatch(NodeView::released, "released");
        pool.applySecret(name, Map.of("gridd.conf", "FeatureType=1", TOKEN_KEY, "token"));
        policy.awaitReady();
        assertThat(node.host().show().driverFiles())
                .isEqualTo(Map.of(
                        "/usr/local/share/ca-certificates/proxy.crt",
                        "certificate",
                        "/drivers/gridd.conf",
                        "FeatureType=1",
                        "/drivers/ClientConfigToken/" + TOKEN_KEY,
                        "token"));
    }

    @Test
    void anEditOfAConfigMapPassesTheGateAndABrokenOneRollsBackToTheOldContents(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var policy = pool.policy("Container");
        var name = policy.name();
        pool.applyConfigMap(name, Map.of("site.list", "deb first"));
        pool.applySecret(name, Map.of("gridd.conf", "FeatureType=1", TOKEN_KEY, TOKEN));
        var proxy = Map.of(
                "name", "HTTPS_PROXY", "valueFrom", Map.of("secretKeyRef", Map.of("name", name, "key", TOKEN_KEY)));
        policy.set("driver.version", OLD)
                .set("driver.repositories.configMap", name)
                .set("driver.licensing.secret", name)
                .set("driver.env", List.of(proxy))
                .apply()
                .awaitReady();
        policy.set("rollout.approval", "Manual").apply().awaitReady();
        var versions = policy.watch();

        editAndAwaitApproval(pool, node, policy, "deb second");
        throughout(() -> assertThat(node.host().show().driverFiles()).containsEntry(REPOSITORY, "deb first"));
        approve(policy).awaitReady();
        assertThat(node.host().show().driverFiles()).containsEntry(REPOSITORY, "deb second");

        editAndAwaitApproval(pool, node, policy, "deb broken");
        approve(policy);
        node.await(Reason.TRANSITION_FAILED, node.name());
        eventually(() -> assertThat(new NodeStack(pool, node).allocatable(GPU)).isEqualTo(2));
        assertThat(node.host().show().driverFiles())
                .containsEntry(REPOSITORY, "deb second")
                .containsValue(TOKEN);

        var client = pool.client();
        var stored = List.of(
                versions.all(),
                node.gpuNode(),
                node.history().stream().map(NodeView::node).toList(),
                node.pods(),
                pool.events(node.name()),
                pool.events(name),
                client.configMaps().inNamespace(Lab.NAMESPACE).list(),
                client.apps().controllerRevisions().inNamespace(Lab.NAMESPACE).list());
        var encoded = Base64.getEncoder().encodeToString(TOKEN.getBytes(StandardCharsets.UTF_8));
        assertThat(client.getKubernetesSerialization().asJson(stored))
                .contains(TOKEN_KEY)
                .doesNotContain(TOKEN, encoded);
        for (var file : List.of(
                pool.lab().operatorLog(),
                node.machine().agentLog(),
                node.host().root().resolve("var/lib/gpunode/state.json"))) {
            assertThat(file).content().doesNotContain(TOKEN, encoded);
        }
    }

    @Test
    void gpuDirectStartsAfterTheNetworkDriverAndIsUnloadedBeforeTheDriver(NodePool pool) {
        var node = pool.node(Preset.RDMA);
        var host = node.host().privileged();
        var policy = pool.policy("Container").set("driver.version", OLD).apply().awaitReady();
        var job = pool.workloads().gpuPod(node);

        List.of("rdma", "gds", "gdrcopy").forEach(module -> policy.set("driver." + module + ".enabled", true));
        policy.apply();
        node.await(Reason.NETWORK_DRIVER_MISSING, node.name());
        job.assertUndisturbed();
        host.write(NETWORK_DRIVER_READY, "");
        policy.awaitReady();
        assertThat(node.host().show().modules()).containsAll(GPU_DIRECT);
        assertThat(new NodeStack(pool, node).env("device-plugin")).contains("GDS_ENABLED=true", "GDRCOPY_ENABLED=true");

        int writes = node.writes();
        policy.set("driver.version", NEW).apply().awaitReady();
        var unloads = node.exchangesSince(writes).stream()
                .filter(exchange -> exchange.request() instanceof Request.UnloadModule)
                .toList();
        assertThat(unloads).allMatch(exchange -> exchange.result().equals(Optional.of(Errno.OK)));
        assertThat(unloads)
                .map(exchange -> ((Request.UnloadModule) exchange.request()).name())
                .containsAll(GPU_DIRECT)
                .endsWith("nvidia");
        assertThat(node.host().show().modules()).containsAll(GPU_DIRECT);

        node.machine().reboot();
        node.awaitAgent();
        throughout(() -> assertThat(host.isLoaded("nvidia")).isFalse());
        host.write(NETWORK_DRIVER_READY, "");
        eventually(() -> assertThat(node.host().show().modules()).containsAll(GPU_DIRECT));
        node.await(Reason.CONVERGED);
    }

    @Test
    void newPodOptionsReachTheDriversDaemonSetAndRestartNothing(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var stack = new NodeStack(pool, node);
        // No other test has this version, so none shares the DaemonSet.
        var policy = pool.policy("Container")
                .set("driver.version", "580.95.05")
                .set("driver.podLabels", Map.of("team", "a", "old", "x"))
                .apply()
                .awaitReady();
        var job = pool.workloads().gpuPod(node);
        var driver = stack.uid("driver");

        assertThat(stack.pod("driver").getMetadata().getLabels()).containsEntry("team", "a");

        policy.set("driver.podLabels", Map.of("team", "b"))
                .set("driver.podAnnotations.note", "$(text)")
                .set("driver.imagePullPolicy", "Always")
                .apply()
                .awaitReady();

        eventually(() -> {
            var template = stack.template("driver");
            assertThat(template.getMetadata().getLabels())
                    .containsEntry("team", "b")
                    .doesNotContainKey("old");
            assertThat(template.getMetadata().getAnnotations()).containsEntry("note", "$(text)");
            assertThat(template.getSpec().getContainers().get(0).getImagePullPolicy())
                    .isEqualTo("Always");
        });
        assertThat(stack.uid("driver")).isEqualTo(driver);
        assertThat(stack.restarts("driver")).isZero();
        job.assertUndisturbed();
    }

    private static void editAndAwaitApproval(NodePool pool, TestNode node, TestPolicy policy, String text) {
        pool.applyConfigMap(policy.name(), Map.of("site.list", text));
        node.await(Reason.AWAITING_APPROVAL, node.name());
        policy.await(Reason.AWAITING_APPROVAL);
    }

    private static TestPolicy approve(TestPolicy policy) {
        return policy.set("rollout.approvedRevision", policy.get().getStatus().revision())
                .apply();
    }
}
