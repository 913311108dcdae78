package dev.gpunode.core.discovery;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.NodeView;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The queue with a cluster whose watches deliver each write at once. */
class DiscoveryQueueTest {
    private static final Map<String, String> LINUX = Map.of("kubernetes.io/os", "linux");

    private final Map<String, NodeView> nodes = new TreeMap<>();
    private final Map<String, DiscoveryPod> pods = new TreeMap<>();
    private final List<String> requests = new ArrayList<>();
    private final List<String> warnings = new ArrayList<>();
    private DiscoveryQueue queue = new DiscoveryQueue(true);
    private Instant now = TestNode.NOW;
    private boolean refusesPods;
    private boolean deliversResults = true;

    private boolean put(
            String name,
            String uid,
            String version,
            Map<String, String> labels,
            Map<String, String> annotations,
            boolean ready) {
        nodes.put(
                name,
                new NodeView(
                        name,
                        uid,
                        version,
                        labels,
                        annotations,
                        List.of(),
                        "boot",
                        ready,
                        "",
                        Map.of(),
                        List.of(),
                        Map.of(),
                        Map.of(),
                        null,
                        new DraPool.Unread()));
        return queue.putNode(name, nodes.get(name));
    }

    private void join(String name) {
        put(name, name, "1", LINUX, Map.of(), true);
    }

    private void join(int count) {
        IntStream.range(0, count).forEach(i -> join("n" + i));
    }

    private void put(DiscoveryPod pod) {
        pods.put(pod.node(), pod);
        queue.putPod(pod.name(), pod);
    }

    private void finish(String node, DiscoveryResult result) {
        var pod = pods.get(node);
        put(new DiscoveryPod(pod.name(), pod.uid(), node, true, result, "Failed: OutOfpods"));
    }

    private void restart(boolean enabled) {
        queue = new DiscoveryQueue(enabled);
        nodes.forEach(queue::putNode);
        pods.values().forEach(pod -> queue.putPod(pod.name(), pod));
    }

    /** Returns the time of the next action. */
    private Instant catchUp() {
        var action = queue.next(now, node -> node.labels().containsKey("pool"));
        if (action instanceof DiscoveryAction.Wait wait) {
            return wait.until();
        }
        carryOut(action);
        assertThat(pods).hasSizeLessThanOrEqualTo(DiscoveryQueue.MAX_PODS);
        return catchUp();
    }

    private void carryOut(DiscoveryAction action) {
        if (action instanceof DiscoveryAction.CreatePod create) {
            var node = create.node();
            requests.add("create " + node.name());
            if (refusesPods) {
                queue.fail(node, "Quota.", now).ifPresent(this::carryOut);
            } else {
                put(new DiscoveryPod(
                        DiscoveryPod.nameFor(node), "u" + requests.size(), node.name(), false, null, "Pending"));
            }
        } else if (action instanceof DiscoveryAction.StoreResult store) {
            var node = store.node();
            var text = store.result()
                    .asAnnotation()
                    .annotations()
                    .get(WellKnownKeys.DISCOVERY)
                    .orElseThrow();
            requests.add("store " + node.name() + " " + text);
            if (deliversResults) {
                put(node.name(), node.uid(), "9", node.labels(), Map.of(WellKnownKeys.DISCOVERY, text), true);
            }
        } else if (action instanceof DiscoveryAction.DeletePod delete) {
            requests.add("delete " + delete.pod().node());
            queue.putPod(pods.remove(delete.pod().node()).name(), null);
        } else {
            warnings.add(((DiscoveryAction.Warn) action).text());
        }
    }

    private void pass(Duration time) {
        var end = now.plus(time);
        for (var next = catchUp(); next != null && !next.isAfter(end); next = catchUp()) {
            now = next;
        }
        now = end;
    }

    @Test
    void eachNodeIsSearchedOnceAndThenNothingIsDue() {
        join(23);
        for (catchUp(); !pods.isEmpty(); catchUp()) {
            List.copyOf(pods.keySet())
                    .forEach(node -> finish(node, node.equals("n7") ? DiscoveryResult.GPU : DiscoveryResult.NO_GPU));
        }
        restart(true);

        assertThat(catchUp()).isNull();
        assertThat(requests).hasSize(3 * 23).doesNotHaveDuplicates().contains("store n7 gpu", "store n8 no-gpu");
        assertThat(put("n1", "n1", "10", LINUX, nodes.get("n1").annotations(), true))
                .isFalse();
    }

    @ParameterizedTest
    @CsvSource({
        "kubernetes.io/os, windows, false",
        "gpunode.dev/agent, true, false",
        "nvidia.com/gpu.present, false, false",
        "feature.node.kubernetes.io/pci-10de.present, true, false",
        "feature.node.kubernetes.io/pci-0300_1d0f.present, true, false",
        "type, virtual-kubelet, false",
        "eks.amazonaws.com/compute-type, fargate, false",
        "pool, selected, false",
        "feature.node.kubernetes.io/pci-0302_10de_26b9.present, true, true",
        "feature.node.kubernetes.io/cpu-model.id, 1, true"
    })
    void aNodeWhoseAnswerIsKnownGetsNoPod(String key, String value, boolean searched) {
        var labels = new HashMap<>(LINUX);
        labels.put(key, value);
        put("n", "n", "1", labels, Map.of(), true);

        catchUp();

        assertThat(pods.containsKey("n")).isEqualTo(searched);
    }

    @Test
    void aNodeWaitsUntilItIsReadyAndItsHeartbeatsWakeNobody() {
        put("n", "n", "1", LINUX, Map.of(), false);
        assertThat(catchUp()).isNull();
        assertThat(put("n", "n", "2", LINUX, Map.of(), false)).isFalse();
        assertThat(requests).isEmpty();

        assertThat(put("n", "n", "3", LINUX, Map.of(), true)).isTrue();
        catchUp();
        assertThat(requests).containsExactly("create n");
    }

    @Test
    void stuckPodsGiveWayToTheNewestNode() {
        join(50);
        catchUp();
        join("new");

        pass(DiscoveryQueue.POD_TIMEOUT.plusSeconds(5));

        assertThat(pods).containsKey("new").doesNotContainKey("n49");
        assertThat(warnings)
                .hasSize(5)
                .first()
                .asString()
                .contains("node n49", "no result within 2 minutes", "Pending");
    }

    @Test
    void aNodeThatAlwaysFailsIsTriedLessAndLessOften() {
        join("n");
        catchUp();
        finish("n", null);
        catchUp();
        assertThat(pods).isEmpty();
        assertThat(warnings).singleElement().asString().contains("in 1 minute", "OutOfpods");

        pass(Duration.ofDays(1));
        requests.clear();
        pass(Duration.ofDays(10));

        assertThat(requests).filteredOn("create n"::equals).hasSizeBetween(9, 10);
    }

    @Test
    void aRefusalOfEveryPodSlowsTheWholeSearchUntilOneSucceeds() {
        refusesPods = true;
        join(1000);
        pass(Duration.ofHours(1));
        assertThat(requests).hasSizeBetween(10, 60);

        refusesPods = false;
        now = catchUp();
        catchUp();
        List.copyOf(pods.keySet()).forEach(node -> finish(node, DiscoveryResult.NO_GPU));
        refusesPods = true;

        assertThat(catchUp()).isEqualTo(now.plusSeconds(5));
    }

    @Test
    void aPodThatSomeoneDeletesIsNotReplacedAtOnce() {
        join("n");
        catchUp();
        queue.putPod(pods.remove("n").name(), null);

        pass(DiscoveryQueue.POD_TIMEOUT);

        assertThat(requests).containsExactly("create n");
        assertThat(warnings).singleElement().asString().contains("It is gone");
    }

    @Test
    void aNewLeaderUsesThePodsThatItFinds() {
        join("n");
        catchUp();
        finish("n", DiscoveryResult.GPU);
        restart(true);

        catchUp();

        assertThat(requests).containsExactly("create n", "store n gpu", "delete n");
    }

    @Test
    void thePodStaysUntilTheWatchShowsTheResult() {
        deliversResults = false;
        join("n");
        catchUp();
        finish("n", DiscoveryResult.GPU);
        catchUp();
        assertThat(requests).containsExactly("create n", "store n gpu");

        deliversResults = true;
        put("n", "n", "2", LINUX, Map.of(), true);
        catchUp();

        assertThat(requests).containsExactly("create n", "store n gpu", "store n gpu", "delete n");
    }

    @Test
    void aNewNodeOfTheSameNameDoesNotGetTheOldResult() {
        join("n");
        catchUp();
        finish("n", DiscoveryResult.NO_GPU);
        put("n", "another", "2", LINUX, Map.of(), true);

        catchUp();

        assertThat(requests).containsExactly("create n", "delete n", "create n");
    }

    @Test
    void turningDiscoveryOffOnlyRemovesItsPods() {
        join(9);
        catchUp();
        requests.clear();
        restart(false);

        assertThat(catchUp()).isNull();
        assertThat(requests).hasSize(5).allMatch(request -> request.startsWith("delete"));
    }

    @Test
    void aPodThatCannotBeDeletedBlocksOnlyItsOwnNode() {
        join("n");
        catchUp();
        finish("n", null);
        assertThat(queue.next(now, node -> false)).isInstanceOf(DiscoveryAction.Warn.class);
        assertThat(queue.next(now, node -> false)).isInstanceOf(DiscoveryAction.DeletePod.class);
        requests.clear();
        join("other");

        pass(Duration.ofSeconds(90));

        assertThat(requests).containsExactly("create other");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "{} | false | | Pending",
                "{phase: Failed, reason: OutOfpods} | true | | Failed: OutOfpods",
                "{phase: Pending, containerStatuses: [{state: {waiting: {reason: ErrImagePull, message: denied}}}]} | false | | Pending: ErrImagePull: denied",
                "{phase: Succeeded, containerStatuses: [{state: {terminated: {exitCode: 0, message: \"gpu\\n\"}}}]} | true | GPU | Succeeded: gpu",
                "{phase: Succeeded, containerStatuses: [{state: {terminated: {exitCode: 0}}}]} | true | | Succeeded",
                "{phase: Failed, containerStatuses: [{state: {terminated: {exitCode: 1, message: no-gpu}}}]} | true | | Failed: no-gpu"
            })
    void onlyASuccessfulPodHasAResult(String status, boolean finished, DiscoveryResult result, String state) {
        var yaml =
                "metadata: {name: p, uid: u, labels: {app.kubernetes.io/name: gpunode-discovery}}\nspec: {nodeName: n}\nstatus: ";
        var pod = new KubernetesSerialization().unmarshal(yaml + status, Pod.class);

        assertThat(DiscoveryPod.of(pod)).contains(new DiscoveryPod("p", "u", "n", finished, result, state));
        pod.getMetadata().getLabels().clear();
        assertThat(DiscoveryPod.of(pod)).isEmpty();
    }
}
