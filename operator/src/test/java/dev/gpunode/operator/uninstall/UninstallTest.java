package dev.gpunode.operator.uninstall;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.TestNode;
import dev.gpunode.operator.MockApi;
import dev.gpunode.operator.controllers.GpuNodeOperator;
import io.fabric8.kubernetes.api.model.coordination.v1.Lease;
import io.fabric8.kubernetes.client.dsl.Resource;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class UninstallTest {
    @RegisterExtension
    final MockApi api = MockApi.storing();

    private final List<String> output = new ArrayList<>();

    private List<String> uninstall() throws InterruptedException {
        try (var hold = hold()) {
            return new Uninstall(api.client, "ns", Instant.EPOCH, output::add).run(hold);
        }
    }

    private LeaseHold hold() {
        return new LeaseHold(api.client, "ns", Duration.ZERO);
    }

    private Resource<Lease> lease() {
        return api.client.leases().inNamespace("ns").withName(GpuNodeOperator.LEASE);
    }

    private Resource<GpuNodePolicy> policy() {
        return api.client.resources(GpuNodePolicy.class).withName("p");
    }

    private void annotatedPolicy(String reason, String... finalizers) {
        var policy = TestNode.policy("1");
        policy.getMetadata().setAnnotations(Map.of(WellKnownKeys.UNINSTALLING, "true"));
        policy.getMetadata().setFinalizers(List.of(finalizers));
        api.client.resource(policy).create();
        var status =
                "{\"status\": {\"conditions\": [{\"type\": \"Ready\", \"status\": \"False\", \"reason\": \"%s\", \"message\": \"Node n is busy.\"}]}}";
        policy().subresource("status").patch(PatchContext.of(PatchType.JSON_MERGE), status.formatted(reason));
    }

    private void daemonSet(String name, String revision) {
        api.create("""
                apiVersion: apps/v1
                kind: DaemonSet
                metadata:
                  name: %s
                  namespace: ns
                  labels: {app.kubernetes.io/managed-by: gpunode-operator, operand.gpunode.dev/driver: %s}
                """.formatted(name, revision));
    }

    @Test
    void nothingIsRemovedUntilTheOperatorHasAnswered() throws InterruptedException {
        api.client.resource(TestNode.policy("1")).create();

        assertThat(uninstall()).singleElement().asString().contains("Policy p", "has not answered");
        assertThat(policy().get().leaving()).isTrue();
        assertThat(api.requests()).noneMatch(request -> request.startsWith("DELETE"));
    }

    @ParameterizedTest
    @CsvSource({"Leaving, Node n is busy.", "Left, has not answered"})
    void aPolicyBlocksUntilItsFinalizerIsGone(String reason, String message) throws InterruptedException {
        annotatedPolicy(reason, WellKnownKeys.FINALIZER);

        assertThat(uninstall()).singleElement().asString().contains(message);
        assertThat(lease().get()).isNull();
    }

    @Test
    void everythingIsRemovedExceptTheOperandsThatANodeKeeps() throws InterruptedException {
        annotatedPolicy("Left");
        api.create("""
                apiVersion: v1
                kind: Node
                metadata: {name: n, labels: {gpunode.dev/agent: "true", operand.gpunode.dev/driver: r1}}
                """);
        api.cluster().writeSpec(api.cluster().node("n").orElseThrow(), null, GpuNodeSpec.UNASSIGNED);
        daemonSet("kept", "r1");
        daemonSet("unused", "r2");

        assertThat(uninstall()).isEmpty();

        assertThat(api.client.apps().daemonSets().inNamespace("ns").list().getItems())
                .extracting("metadata.name")
                .containsExactly("kept");
        assertThat(api.cluster().gpuNode("n")).isNull();
        var labels = api.cluster().node("n").orElseThrow().labels();
        assertThat(labels.get(WellKnownKeys.AGENT_LABEL)).isNull();
        assertThat(labels).containsEntry("operand.gpunode.dev/driver", "r1");
        assertThat(policy().get().getMetadata().getAnnotations().get(WellKnownKeys.UNINSTALLING))
                .isNull();
        assertThat(String.join("\n", output)).contains("No agent was running on n", "DaemonSet kept");
        assertThat(lease().get().getSpec().getRenewTime().toInstant())
                .isAfter(Instant.now().plusSeconds(60));
    }

    @ParameterizedTest
    @CsvSource({"dra-driver, true", "device-plugin, false"})
    void whatDraNeedsStaysOnlyWithAKeptDraDriver(String operand, boolean stays) throws InterruptedException {
        var label = "operand.gpunode.dev/" + operand + ": r1";
        var ours = "app.kubernetes.io/managed-by: gpunode-operator";
        api.create("apiVersion: v1\nkind: Node\nmetadata: {name: n, labels: {%s}}".formatted(label));
        api.create("apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: gpunode-dra-driver, namespace: ns}");
        api.create("apiVersion: apps/v1\nkind: DaemonSet\nmetadata: {name: kept, namespace: ns, labels: {%s, %s}}"
                .formatted(ours, label));

        assertThat(uninstall()).isEmpty();

        assertThat(api.client.serviceAccounts().inNamespace("ns").list().getItems())
                .hasSize(stays ? 1 : 0);
        assertThat(api.requests().stream().anyMatch(request -> request.contains("/resourceclaimtemplates/")))
                .isEqualTo(!stays);
    }

    @Test
    void aFailedUninstallGivesTheLeaseBack() throws InterruptedException {
        try (var hold = hold()) {
            hold.acquire();
            assertThat(lease().get().getSpec().getHolderIdentity()).isEqualTo("gpunode-leave");
        }

        assertThat(lease().get()).isNull();
    }

    @Test
    void aLeaseThatTheOperatorTookBackStopsTheUninstall() throws InterruptedException {
        try (var hold = hold()) {
            hold.acquire();
            var taken = lease().get();
            taken.getSpec().setHolderIdentity("operator");
            api.client.resource(taken).update();

            assertThatThrownBy(hold::confirm).hasMessageContaining("took its lease back");
        }

        assertThat(lease().get()).isNotNull();
    }

    @Test
    void theGpuLabelsOfGpunodeAndAllTracesOfDiscoveryAreRemoved() throws InterruptedException {
        api.create("""
                apiVersion: v1
                kind: Node
                metadata:
                  name: gpu
                  labels: {nvidia.com/gpu.present: "true", nvidia.com/gpu.family: theirs}
                  annotations:
                    gpunode.dev/labels: '{"formatVersion":1,"labels":{"nvidia.com/gpu.present":"true","nvidia.com/gpu.family":"hopper"},"models":[]}'
                """);
        api.create("apiVersion: v1\nkind: Node\nmetadata: {name: cpu, annotations: {gpunode.dev/discovery: no-gpu}}");
        api.create(
                "apiVersion: v1\nkind: Pod\nmetadata: {name: d, namespace: ns, labels: {app.kubernetes.io/name: gpunode-discovery}}");

        assertThat(uninstall()).isEmpty();

        var gpu = api.cluster().node("gpu").orElseThrow();
        assertThat(gpu.labels().get(WellKnownKeys.GPU_PRESENT)).isNull();
        assertThat(gpu.labels()).containsEntry("nvidia.com/gpu.family", "theirs");
        assertThat(gpu.annotations().get(WellKnownKeys.LABELS)).isNull();
        assertThat(api.cluster().node("cpu").orElseThrow().annotations().get(WellKnownKeys.DISCOVERY))
                .isNull();
        assertThat(api.client.pods().inNamespace("ns").list().getItems()).isEmpty();
    }
}
