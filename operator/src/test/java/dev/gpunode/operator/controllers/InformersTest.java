package dev.gpunode.operator.controllers;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.TestNode;
import dev.gpunode.operator.MockApi;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.informers.cache.ItemStore;
import io.javaoperatorsdk.operator.processing.event.ResourceID;
import java.time.Clock;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class InformersTest {
    private static final String GPU =
            "{nodeName: n, containers: [{name: c, resources: {limits: {nvidia.com/gpu: 1}}}]}";
    private static final String NODE = """
            metadata: {name: n, resourceVersion: "1", labels: {pool: a}, annotations: {other: x, gpunode.dev/hold: "true"}}
            status:
              allocatable: {cpu: 1, nvidia.com/gpu: 2}
              conditions: [{type: DiskPressure, status: "False"}, {type: Ready, status: "True", lastHeartbeatTime: a}]
            """;

    @RegisterExtension
    final MockApi api = MockApi.scripted();

    private final AgentSettings settings = new AgentSettings("ns", "image", "Never", List.of(), null, "/", Map.of());
    private final Informers informers = new Informers(
            new AgentDaemonSet(api.client, settings), new GpuDiscovery(api.client, settings, true, Clock.systemUTC()));

    private <T> T parse(String yaml, Class<T> type) {
        return api.client.getKubernetesSerialization().unmarshal(yaml, type);
    }

    private static <R extends HasMetadata> R put(ItemStore<R> store, R resource) {
        store.put(store.getKey(resource), resource);
        return store.get(store.getKey(resource));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "default | job           | " + GPU + " | true",
                "ns      | gpunode-agent | {nodeName: n} | true",
                "default | gpunode-agent | {nodeName: n} | false",
                "default | web           | {nodeName: n} | false",
                "ns      | gpunode-agent | {} | false"
            })
    void onlyAgentsAndGpuPodsTriggerTheirNode(String namespace, String app, String spec, boolean triggers) {
        var pod = parse(
                "metadata: {namespace: %s, name: p, uid: u, labels: {app.kubernetes.io/name: %s}, annotations: {big: x}}\nspec: %s"
                        .formatted(namespace, app, spec),
                Pod.class);
        var store = informers.podStore();

        assertThat(informers.concernsItsNode(pod)).isEqualTo(triggers);

        var stored = put(store, pod);

        assertThat(stored).as("the pod of the informer's queued event").isSameAs(pod);
        assertThat(Informers.nodeOf(stored)).isEqualTo(triggers ? Set.of(new ResourceID("n")) : Set.of());
        assertThat(stored.getMetadata().getAnnotations()).isEmpty();
        assertThat(informers.cache().pods("n")).hasSize(triggers ? 1 : 0);
        store.remove(namespace + "/p");
        assertThat(informers.cache().pods("n")).isEmpty();
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "lastHeartbeatTime: a | lastHeartbeatTime: b | false",
                "other: x             | other: y             | false",
                "cpu: 1               | cpu: 2               | false",
                "pool: a              | pool: b              | true",
                "gpu: 2               | gpu: 1               | true",
                "status: \"True\"     | status: Unknown      | true"
            })
    void aNodeIsReconciledOnlyIfADecisionReadsWhatChanged(String from, String to, boolean triggers) {
        var store = informers.nodeStore();

        var before = put(store, parse(NODE, Node.class));
        var after = put(store, parse(NODE.replace(from, to).replace("\"1\"", "\"2\""), Node.class));

        assertThat(Informers.isMoreThanHeartbeat(after, before)).isEqualTo(triggers);
        assertThat(informers.cache().node("n").orElseThrow().annotations()).containsOnlyKeys(WellKnownKeys.HOLD);
    }

    @Test
    void aNodeThatAFinalizerHoldsIsStillReconciled() {
        var node = parse(NODE, Node.class);
        node.getMetadata().setDeletionTimestamp(TestNode.NOW.toString());

        assertThat(put(informers.nodeStore(), node).isMarkedForDeletion()).isFalse();
    }

    @Test
    void theSdkAddsTheFinalizerUnlessTheUninstallHookHasReleasedThePolicy() {
        var policy = TestNode.policy("1");
        assertThat(put(informers.policyStore(), policy).getFinalizers()).isEmpty();

        policy.getMetadata().setAnnotations(Map.of(WellKnownKeys.UNINSTALLING, "true"));

        assertThat(put(informers.policyStore(), policy).getFinalizers()).containsExactly(WellKnownKeys.FINALIZER);
        assertThat(informers.cache().policy("p").orElseThrow().getFinalizers()).isEmpty();
    }

    @Test
    void nodesShareTheirListsOfGpuLabelsAndKeepOnlyNvidiasPartOfNfds() {
        var nfd = "nfd.node.kubernetes.io/feature-labels";
        var yaml = NODE.replace(
                "other: x",
                "gpunode.dev/labels: own, " + nfd + ": 'cpu-model.id,nvidia.com/gpu.count,pci-10de.present'");
        var first = put(informers.nodeStore(), parse(yaml, Node.class))
                .getMetadata()
                .getAnnotations();
        var second = put(informers.nodeStore(), parse(yaml, Node.class))
                .getMetadata()
                .getAnnotations();

        assertThat(first.get(nfd)).isEqualTo("nvidia.com/gpu.count").isSameAs(second.get(nfd));
        assertThat(first.get(WellKnownKeys.LABELS)).isEqualTo("own").isSameAs(second.get(WellKnownKeys.LABELS));
    }
}
