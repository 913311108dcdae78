package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.api.policy.ConfigMapCopy;
import dev.gpunode.api.policy.ConfigMapReference;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.policy.ConfigMapDigest;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.Workloads;
import dev.gpunode.operator.cluster.Fabric8ClusterClient;
import dev.gpunode.operator.operands.Access;
import dev.gpunode.operator.operands.ImageRegistryOverride;
import dev.gpunode.operator.operands.OperandPods;
import dev.gpunode.operator.reconcile.ClusterClient;
import dev.gpunode.operator.reconcile.OperandDaemonSet;
import io.fabric8.kubernetes.api.model.ConfigMapBuilder;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.Taint;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import java.time.Clock;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** The same requests go to the real API server and to {@link MemoryCluster}, and every answer must be the same. */
@Scenario
@Isolated("it stops the operator, which would write the same objects")
class ClusterContractIT {
    private static final String NAME = "contract";
    private static final int REQUESTS = 300;

    private final MemoryCluster store = new MemoryCluster(Clock.systemUTC());
    private final ClusterClient memory = new OperatorClient(store, new Pulls(null), ApiConnection.PERFECT);

    @Test
    void theMemoryClusterAnswersAsTheApiServerDoes(NodePool world) {
        world.afterwards(() -> {
            world.lab().startOperator();
            world.lab().awaitOperator();
        });
        world.lab().stopOperator();

        var real = new Fabric8ClusterClient(world.client(), world.client(), OperatorClient.PODS, Clock.systemUTC());
        var node = world.create("apiVersion: v1\nkind: Node\nmetadata: {name: " + NAME + "}");
        store.createNode(NAME, Map.of(), "", "");
        // The node controller takes away the taint that a new Node is given.
        eventually(() -> assertThat(real.node(NAME).orElseThrow().taints()).isEmpty());

        var answers = randomRequests(real);
        var ours = randomRequests(memory);
        IntStream.range(0, REQUESTS)
                .forEach(i -> assertThat(ours.get(i)).as("answer %d", i).isEqualTo(answers.get(i)));
        assertThat(String.join("\n", answers))
                .contains(
                        "patch: 409",
                        "spec: 409",
                        "status: 409",
                        "status: 404",
                        "delete: 409",
                        "patch: same",
                        "spec: same",
                        "status: same");

        policies(world, real);
        evictions(world, real);
        daemonSets(world);
        configMaps(world);
        var last = List.of(real.node(NAME).orElseThrow(), memory.node(NAME).orElseThrow());
        world.client().resource(node).delete();
        store.deleteNode(NAME);
        assertThat(answer(() -> real.patch(last.get(0), NodeChange.NONE)))
                .isEqualTo(answer(() -> memory.patch(last.get(1), NodeChange.NONE)))
                .isEqualTo("404");
    }

    /** Each request rests on one of the last few versions that were read. */
    private static List<String> randomRequests(ClusterClient cluster) {
        var dice = new Timeline(1, null);
        var nodes = new ArrayList<NodeView>();
        var gpuNodes = new ArrayList<GpuNode>();
        var answers = new ArrayList<String>();
        for (int i = 0; i < REQUESTS; i++) {
            nodes.add(0, cluster.node(NAME).orElseThrow());
            gpuNodes.add(0, cluster.gpuNode(NAME));
            int age = dice.oneIn(3) ? (int) dice.between(0, Math.min(i, 6)) : 0;
            var node = nodes.get(age);
            var gpuNode = gpuNodes.get(age);
            var value = dice.pick(Arrays.asList("a", "", null));
            int kind = (int) dice.between(0, 9);
            if (kind < 3) {
                var change = dice.pick(List.of(
                        NodeChange.NONE.label("contract/one", value),
                        NodeChange.NONE.label("contract/two", value).annotate("contract/note", value),
                        NodeChange.NONE.withTaints(
                                value == null
                                        ? List.of()
                                        : List.of(new Taint("NoSchedule", "contract/taint", null, value + "x")))));
                answers.add("patch: " + answer(() -> describe(node, cluster.patch(node, change))));
            } else if (kind < 6 || gpuNode == null) {
                var spec = GpuNodeSpec.assigned(value, null);
                answers.add("spec: " + answer(() -> describe(gpuNode, cluster.writeSpec(node, gpuNode, spec))));
            } else if (kind < 9) {
                var status = new GpuNodeStatus(dice.between(0, 1), List.of(), null, null, null);
                answers.add("status: " + answer(() -> describe(gpuNode, cluster.writeStatus(gpuNode, status))));
            } else {
                answers.add("delete: "
                        + answer(() -> {
                            cluster.delete(gpuNode);
                            return cluster.gpuNode(NAME) == null;
                        }));
            }
        }
        return answers;
    }

    private void policies(NodePool world, ClusterClient real) {
        var policy = world.policy("Passthrough").apply();
        store.apply(policy.name(), policy.get().getSpec());
        var onServer = lifeOfAPolicy(real, policy::get, policy::delete);
        assertThat(lifeOfAPolicy(
                        memory, () -> store.policies.get(policy.name()), () -> store.deletePolicy(policy.name())))
                .isEqualTo(onServer)
                .contains("409", "404");
    }

    private static List<String> lifeOfAPolicy(ClusterClient cluster, Supplier<GpuNodePolicy> read, Runnable delete) {
        var first = read.get();
        return Stream.<Runnable>of(
                        () -> cluster.writeFinalizers(first, List.of(WellKnownKeys.FINALIZER)),
                        () -> cluster.writeFinalizers(first, List.of()),
                        () -> cluster.writeStatus(first, first.getStatus()),
                        () -> cluster.writeStatus(read.get(), first.getStatus()),
                        delete,
                        () -> cluster.writeFinalizers(read.get(), List.of()),
                        () -> cluster.writeStatus(first, first.getStatus()))
                .map(request -> answer(() -> {
                    request.run();
                    return Optional.ofNullable(read.get())
                            .map(now -> List.of(
                                    now.getMetadata().getGeneration(), now.getFinalizers(), now.isMarkedForDeletion()));
                }))
                .toList();
    }

    /** A delete that is slow to arrive must not take a DaemonSet that has found a node meanwhile. */
    private void daemonSets(NodePool world) {
        var real = new Fabric8ClusterClient(
                world.client(),
                world.client(),
                new OperandPods("default", new ImageRegistryOverride("", List.of())),
                Clock.systemUTC());
        var created = world.create("""
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: contract, namespace: default, labels: {operand.gpunode.dev/driver: r}}
spec:
  selector: {matchLabels: {app: contract}}
  template:
    metadata: {labels: {app: contract}}
    spec: {nodeSelector: {pool: nowhere}, containers: [{name: c, image: c}]}
""");
        var first = new OperandDaemonSet(
                NAME,
                created.getMetadata().getResourceVersion(),
                OperandKind.DRIVER,
                "r",
                "",
                false,
                false,
                Access.NONE,
                List.of());
        eventually(() -> assertThat(real.operandSet(NAME))
                .hasValueSatisfying(set -> assertThat(set.empty()).isTrue()));
        store.createOperandSet(first, null);
        var ours = store.operandSets.get(NAME);
        store.setEmpty(ours, true);

        assertThat(deletions(memory, ours)).isEqualTo(deletions(real, first)).containsExactly("409", "deleted");
    }

    private static List<String> deletions(ClusterClient cluster, OperandDaemonSet stale) {
        return Stream.of(stale, cluster.operandSet(NAME).orElseThrow())
                .map(set -> answer(() -> {
                    cluster.delete(set);
                    return "deleted";
                }))
                .toList();
    }

    /** A copy is made only of the contents that it is named for, has only the wanted keys, and can be made and deleted twice. */
    private void configMaps(NodePool world) {
        var namespace = OperatorClient.PODS.namespace();
        world.create("apiVersion: v1\nkind: Namespace\nmetadata: {name: " + namespace + "}");
        var real = new Fabric8ClusterClient(world.client(), world.client(), OperatorClient.PODS, Clock.systemUTC());
        var onServer = world.client().configMaps().inNamespace(namespace);
        BiConsumer<String, Map<String, String>> apply = (name, data) -> onServer.resource(new ConfigMapBuilder()
                        .withNewMetadata()
                        .withName(name)
                        .endMetadata()
                        .withData(data)
                        .build())
                .serverSideApply();

        var answers = lifeOfACopy(
                real,
                apply,
                name -> Optional.ofNullable(onServer.withName(name).get()).map(ConfigMapDigest::of));

        assertThat(lifeOfACopy(
                        memory,
                        store.configMaps::apply,
                        name -> Optional.ofNullable(store.configMaps.byName.get(name))
                                .map(MemoryConfigMaps.Stored::digest)))
                .isEqualTo(answers);
        assertThat(answers).filteredOn(Boolean.class::isInstance).containsExactly(false, true, true, false, true);
    }

    private static List<Object> lifeOfACopy(
            ClusterClient cluster,
            BiConsumer<String, Map<String, String>> apply,
            Function<String, Optional<ConfigMapDigest>> read) {
        var namespace = OperatorClient.PODS.namespace();
        var first = new MemoryConfigMaps.Stored(NAME, Map.of("used", "first", "other", "text"), false);
        var wanted = ConfigMapDigest.copyFor(
                new ConfigMapReference(NAME, List.of("used"), false, true), first.digest(), namespace);
        var empty = ConfigMapDigest.copyFor(new ConfigMapReference("absent", List.of(), true, false), null, namespace);
        var answers = new ArrayList<Object>();
        Consumer<ConfigMapCopy> copy = it -> answers.addAll(List.of(cluster.copyConfigMap(it), read.apply(it.copy())));

        copy.accept(wanted);
        apply.accept(NAME, first.data());
        copy.accept(wanted);
        copy.accept(wanted);
        cluster.deleteConfigMap(wanted.copy());
        cluster.deleteConfigMap(wanted.copy());
        apply.accept(NAME, Map.of("used", "second"));
        copy.accept(wanted);
        copy.accept(empty);
        return answers;
    }

    private void evictions(NodePool world, ClusterClient real) {
        var app = new Workloads.App(world, NAME);
        var pod = (Pod) world.create("""
                apiVersion: v1
                kind: Pod
                metadata: {name: %1$s, namespace: default, labels: {app: %1$s}}
                spec: {nodeName: %1$s, containers: [{name: main, image: main}]}
                """.formatted(NAME));
        world.afterwards(() -> world.client().resource(pod).withGracePeriod(0).delete());
        world.client()
                .resource(pod)
                .subresource("status")
                .patch(
                        PatchContext.of(PatchType.JSON_MERGE),
                        "{\"status\": {\"phase\": \"Running\", \"conditions\": [{\"type\": \"Ready\", \"status\": \"True\"}]}}");
        var facts = real.pods(NAME).get(0);
        store.putPod(NAME, facts, false);
        var namesake = another(facts, facts.name(), "another");
        var gone = another(facts, "gone", "gone");
        BiConsumer<PodView, String> expect = (evicted, outcome) -> {
            for (var cluster : List.of(real, memory)) {
                var before = cluster.pods(NAME);
                var foreseen = cluster.dryRunEvictions(NAME, List.of(evicted)).containsKey(evicted.uid());
                assertThat(cluster.pods(NAME)).as("after a dry run").isEqualTo(before);
                var refused = cluster.evict(NAME, List.of(evicted)).containsKey(evicted.uid());
                assertThat(refused).isEqualTo(foreseen);
                assertThat((refused ? "refused, " : "")
                                + (cluster.pods(NAME).get(0).terminating() ? "terminating" : "running"))
                        .isEqualTo(outcome);
            }
        };

        expect.accept(gone, "running");
        expect.accept(namesake, "running");
        var budget = world.workloads().protect(app);
        store.guarded.add(NAME);
        expect.accept(facts, "refused, running");
        world.client().resource(budget).delete();
        store.guarded.clear();
        expect.accept(facts, "terminating");
        expect.accept(facts, "terminating");
    }

    private static PodView another(PodView like, String name, String uid) {
        return new PodView(
                like.namespace(),
                name,
                uid,
                uid,
                like.use(),
                like.requests(),
                Set.of(),
                false,
                false,
                List.of(),
                null,
                Map.of(),
                like.eviction(),
                PodView.Kind.OTHER);
    }

    private static String describe(NodeView before, NodeView after) {
        var ours = Stream.of(after.labels(), after.annotations())
                .flatMap(map -> new TreeMap<>(map).entrySet().stream())
                .filter(entry -> entry.getKey().startsWith(NAME));
        return (before.resourceVersion().equals(after.resourceVersion()) ? "same " : "new ")
                + ours.toList()
                + after.taints();
    }

    private static String describe(GpuNode before, GpuNode after) {
        boolean same = before != null
                && before.getMetadata()
                        .getResourceVersion()
                        .equals(after.getMetadata().getResourceVersion());
        return (same ? "same " : "new ") + after.getMetadata().getGeneration() + " " + after.getSpec() + " "
                + after.getStatus();
    }

    private static String answer(Supplier<?> request) {
        try {
            return String.valueOf(request.get());
        } catch (KubernetesClientException refusal) {
            return String.valueOf(refusal.getCode());
        }
    }
}
