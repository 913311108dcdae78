package dev.gpunode.operator.reconcile;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.RevisionAliases;
import dev.gpunode.core.prepare.TrustedSettings;
import dev.gpunode.operator.operands.ImageRegistryOverride;
import dev.gpunode.operator.operands.OperandPods;
import io.fabric8.kubernetes.api.model.EnvVar;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.Toleration;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import io.fabric8.kubernetes.api.model.apps.DaemonSetBuilder;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;

/** Each node runs one operand, the sandbox device plugin. */
class OperandDaemonSetsTest {
    private static final String PASSWORD = "sandboxDevicePlugin: {env: [{name: PROXY, value: hunter2}]}";

    private final OperandPods pods = new OperandPods("ns", new ImageRegistryOverride("", List.of()));
    private final FleetCache cache = Caches.silent();
    private final Map<String, DaemonSet> stored = new TreeMap<>();
    private final List<Object> evicted = new ArrayList<>();
    private List<PodView> running = List.of();
    private List<StatusReason> blockers = List.of();
    private final List<GpuNodePolicySpec> written = new ArrayList<>();
    private int writes;

    private final ClusterClient cluster = (ClusterClient) Proxy.newProxyInstance(
            getClass().getClassLoader(),
            new Class<?>[] {ClusterClient.class},
            (proxy, method, arguments) -> switch (method.getName()) {
                case "operandSet" ->
                    Optional.ofNullable(stored.get((String) arguments[0])).flatMap(OperandDaemonSet::of);
                case "createOperandSet" -> store(pods.daemonSet((Operand) arguments[0]));
                case "updateOperandSet" ->
                    store(pods.withPresentPulls(
                            stored.get(OperandPods.nameOf((Operand) arguments[0])), (Operand) arguments[0]));
                case "pods" -> running;
                case "evict" -> {
                    evicted.addAll((List<?>) arguments[1]);
                    yield Map.of();
                }

                default -> throw new AssertionError(method);
            });

    private OperandDaemonSets sets =
            new OperandDaemonSets(cache, cluster, pods, List::of, new TrustedSettings(() -> written));

    private DaemonSet store(DaemonSet set) {
        writes++;
        stored.put(set.getMetadata().getName(), set);
        var lean = new DaemonSetBuilder(set).build();
        lean.getSpec().getTemplate().getSpec().getContainers().forEach(container -> container.setEnv(List.of()));
        cache.putOperandSet(
                set.getMetadata().getName(), OperandDaemonSet.of(lean).orElseThrow());
        return set;
    }

    private Assignment assignment(String settings) {
        var spec = TestNode.policy("p", "workload: Passthrough, " + settings).getSpec();
        written.add(spec);
        return Assignment.of("p", spec);
    }

    private void node(String name, String settings) {
        node(name, settings, settings);
    }

    private void node(String name, String applied, String assigned) {
        var card = ResolvedTarget.Card.fromPolicy(
                PciAddress.parse("41:00.0"), DeviceId.parse("2330"), Workload.PASSTHROUGH, List.of());
        var target = RevisionAliases.inherit(ResolvedTarget.draft(assignment(applied), List.of(card), null), null);
        var report = TestApi.report()
                .converged(true)
                .applied(target)
                .blockers(blockers)
                .build();
        var member = new TestNode(name, TestNode.policy("1")).member();
        var gpuNode = member.gpuNode();
        cache.putNode(name, member.node());
        cache.putGpuNode(
                name,
                gpuNode.with(
                        GpuNodeSpec.assigned("p", assignment(assigned)),
                        gpuNode.getStatus().withReport(report)));
        passOverTheFleet();
    }

    private void passOverTheFleet() {
        cache.fleet().forEach(member -> member.operands().forEach(operand -> sets.ensure(member, operand)));
    }

    private PodSpec pod() {
        assertThat(stored).hasSize(1);
        return stored.values().iterator().next().getSpec().getTemplate().getSpec();
    }

    private void deleteTheDaemonSet() {
        stored.keySet().forEach(name -> cache.putOperandSet(name, null));
        stored.clear();
    }

    @Test
    void aSharedDaemonSetHasWhatAnyOfItsNodesAsksForAndNoMore() {
        node("a", "tolerations: [{key: red, operator: Exists}]");
        node("b", "startupTaint: blue, sandboxDevicePlugin: {imagePullSecrets: [key]}");
        assertThat(pod().getTolerations()).extracting(Toleration::getKey).contains("red", "blue");
        assertThat(pod().getImagePullSecrets()).extracting("name").containsExactly("key");

        sets = new OperandDaemonSets(cache, cluster, pods, List::of, new TrustedSettings(() -> written));
        passOverTheFleet();
        passOverTheFleet();
        assertThat(writes).isEqualTo(2);

        node("b", "priority: 1");
        assertThat(pod().getTolerations())
                .extracting(Toleration::getKey)
                .contains("red")
                .doesNotContain("blue");
        assertThat(pod().getImagePullSecrets()).isEmpty();
    }

    @Test
    void aDaemonSetOfAnEarlierReleaseComesToTolerateNoSchedule() {
        node("a", "priority: 1");
        var earlier = stored.values().iterator().next();
        earlier.getMetadata().getAnnotations().keySet().retainAll(List.of(OperandPods.PULLS));
        pod().getTolerations().removeIf(toleration -> toleration.getKey() == null);
        store(earlier);

        passOverTheFleet();

        assertThat(pod().getTolerations()).contains(new Toleration("NoSchedule", null, "Exists", null, null));
    }

    @Test
    void aDeletedDaemonSetComesBackWithItsValuesAfterThePolicyHasMovedOn() {
        node("a", PASSWORD);
        sets = new OperandDaemonSets(cache, cluster, pods, List::of, new TrustedSettings(() -> written));
        node("a", PASSWORD, PASSWORD.replace("hunter2", "hunter3"));
        deleteTheDaemonSet();

        passOverTheFleet();

        assertThat(pod().getContainers().get(0).getEnv()).contains(new EnvVar("PROXY", "hunter2", null));
    }

    @Test
    void aDaemonSetThatTheOperatorHasDeletedIsCreatedAgainWhileTheCacheStillShowsIt() {
        node("a", "priority: 1");
        stored.keySet().forEach(sets::forget);
        stored.clear();

        passOverTheFleet();

        assertThat(stored).hasSize(1);
    }

    @Test
    void aDrainedNodeWhoseJournalIsNotCachedYetKeepsTheDaemonSets() {
        node("a", "priority: 1");
        var set = cache.operandSet(stored.keySet().iterator().next()).orElseThrow();
        var node = new TestNode("b", TestNode.policy("1"));
        var request = node.member().request().orElseThrow();
        node.report = report -> report.request(null);
        assertThat(set.isUsedBy(node.member())).isFalse();

        node.spec =
                node.spec.withGrant(Grant.issue("g", "p", request, TestNode.NOW).asCleared(request, TestNode.NOW));

        assertThat(set.isUsedBy(node.member())).isTrue();
    }

    @Test
    void onlyAPodThatCannotPullAndLacksTheNewSecretIsReplaced() {
        node("a", "priority: 1");
        var operand = cache.fleet().get(0).operands().get(0);
        running = List.of(
                podOf(operand, "ImagePullBackOff"), podOf(operand, null), podOf(operand, "ErrImagePull", "key"));
        blockers = List.of(StatusReason.of(
                Reason.OPERAND_NOT_READY,
                "(" + operand.image() + ") is not ready: ImagePullBackOff",
                Remedy.inspectPod("ns", OperandPods.nameOf(operand) + "-x")));

        node("a", "sandboxDevicePlugin: {imagePullSecrets: [key]}");

        assertThat(evicted).containsExactly(running.get(0));
    }

    private static PodView podOf(Operand operand, String waiting, String... secrets) {
        var state = new OperandPod(
                operand.kind(),
                operand.revision(),
                waiting == null,
                0,
                waiting,
                TestNode.NOW,
                null,
                null,
                List.of(secrets));
        return TestPods.pod("pod")
                .use(PodView.Use.NONE)
                .unevictable()
                .operand(state)
                .build();
    }

    @Test
    void noDaemonSetIsCreatedIfTheAppliedValueOfAVariableIsUnknown() {
        node("a", PASSWORD, PASSWORD.replace("hunter2", "hunter3"));

        assertThat(stored).isEmpty();
    }

    @Test
    void referencesReachTheContainer() {
        node(
                "a",
                "sandboxDevicePlugin: {env: [{name: PROXY, valueFrom: {secretKeyRef: {name: proxy, key: url}}}], envFrom: [{configMapRef: {name: site}, prefix: S_}]}");
        var main = pod().getContainers().get(0);

        assertThat(main.getEnv())
                .filteredOn("name", "PROXY")
                .extracting("value", "valueFrom.secretKeyRef.key")
                .containsExactly(tuple(null, "url"));
        assertThat(main.getEnvFrom()).extracting("configMapRef.name").containsExactly("site");
    }
}
