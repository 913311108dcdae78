package dev.gpunode.core.node;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.GpuFeatures;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.GfdTargets;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.core.operand.DeployLabels;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class GpuLabelsTest {
    private static final String PRESENT = WellKnownKeys.GPU_PRESENT;
    private static final String PRODUCT = "nvidia.com/gpu.product";
    private static final String REPLICAS = "nvidia.com/gpu.replicas";
    private static final String NFD = "nfd.node.kubernetes.io/feature-labels";
    private static final Map<String, String> WHOLE = Map.of(PRODUCT, "L40S", REPLICAS, "1");
    private static final Map<String, String> SHARED = Map.of(PRODUCT, "L40S-SHARED", REPLICAS, "4");

    private final TestNode node =
            new TestNode("n", TestNode.policy("p", "workload: Container")).publishing(Reason.CONVERGED);
    private final TestOperator operator = new TestOperator(node);
    private ResolvedTarget applied = GfdTargets.containers(node.spec.assignment());
    private DeviceId model = GfdTargets.L40S;

    /** Reconciles the node after its agent has reported these labels. Returns how many patches that took. */
    private int report(Map<String, String> labels) {
        node.report = builder -> builder.applied(applied)
                .gpus(List.of(TestApi.gpu(GfdTargets.GPU, model, "nvidia", 1)))
                .features(labels == null ? null : new GpuFeatures(labels));
        operator.patches.clear();
        operator.reconcile();
        return operator.patches.size();
    }

    private void passThrough() {
        applied = TestNode.target(node.spec.assignment());
        report(null);
    }

    private void restore() {
        var assignment = Assignment.of(TestNode.deleted(TestNode.policy("p", "workload: Container, onLeave: Restore")))
                .orElseThrow();
        applied = ResolvedTarget.draft(assignment, List.of(), null);
        node.policy = null;
        node.spec = GpuNodeSpec.UNASSIGNED;
        report(null);
    }

    private static GpuNodePolicy selecting(String selector) {
        return PolicyFile.parse("""
                {apiVersion: gpunode.dev/v1alpha1, kind: GpuNodePolicy, metadata: {name: by-label, generation: 1},
                 spec: {nodeSelector: {%s}, workload: Container, priority: 1}}""".formatted(selector).getBytes(StandardCharsets.UTF_8));
    }

    @Test
    void oneWriteSetsTheLabelsAndOnlyAChangeCausesAnother() {
        assertThat(report(WHOLE)).isOne();
        assertThat(node.labels).containsAllEntriesOf(WHOLE).containsEntry(PRESENT, "true");
        assertThat(report(WHOLE)).isZero();

        assertThat(report(Map.of(PRODUCT, "L40S-SHARED"))).isOne();
        assertThat(node.labels).containsEntry(PRODUCT, "L40S-SHARED").doesNotContainKey(REPLICAS);
    }

    @Test
    void theLabelsOutlastAReportWithoutThemANewGpuNodeAndATransition() {
        report(WHOLE);

        assertThat(report(null)).isZero();
        node.reported = false;
        report(null);
        node.reported = true;
        node.pause(true);
        passThrough();

        assertThat(node.labels).containsAllEntriesOf(WHOLE);
    }

    @Test
    void theLabelsOutlastAnAgentWhoseFirstReportIsAnError() {
        report(WHOLE);

        node.report = builder ->
                builder.applied(null).blockers(List.of(StatusReason.of(Reason.HOST_UNREADABLE, "Input/output error")));
        operator.reconcile();

        assertThat(node.labels).containsAllEntriesOf(WHOLE);
    }

    @Test
    void passthroughKeepsOnlyThePresentLabel() {
        report(WHOLE);
        passThrough();

        assertThat(node.labels).containsKey(PRESENT).doesNotContainKeys(PRODUCT, REPLICAS);
    }

    @Test
    void aRestoredNodeKeepsNothingOfGpunode() {
        report(WHOLE);
        restore();

        assertThat(node.labels).containsOnlyKeys(TestNode.LABEL);
        assertThat(node.annotations).isEmpty();
        assertThat(node.hasGpuNode).isFalse();
    }

    @Test
    void aRestoredNodeIsPresentAgainForAPolicyThatLooksForIt() {
        node.labels.put("feature.node.kubernetes.io/pci-10de.present", "true");
        report(WHOLE);
        restore();
        assertThat(node.labels).doesNotContainKey(PRESENT);

        node.otherPolicies = List.of(selecting("matchLabels: {nvidia.com/gpu.present: 'true'}"));
        report(null);

        assertThat(node.spec.policy()).isEqualTo("by-label");
    }

    @ParameterizedTest
    @CsvSource({"gpu, true", "no-gpu, false"})
    void aDiscoveredGpuBringsTheLabelAndTheAgent(String result, boolean expected) {
        node.labels.clear();
        node.policy = null;
        node.spec = GpuNodeSpec.UNASSIGNED;
        node.hasGpuNode = false;
        node.reported = false;
        node.annotations.put(WellKnownKeys.DISCOVERY, result);

        operator.reconcile();

        assertThat(node.labels)
                .isEqualTo(expected ? Map.of(PRESENT, "true", WellKnownKeys.AGENT_LABEL, "true") : Map.of());
    }

    @Test
    void aDiscoveredNodeStaysPresentAfterARestore() {
        node.annotations.put(WellKnownKeys.DISCOVERY, "gpu");
        report(WHOLE);
        restore();

        assertThat(node.labels).containsKeys(PRESENT, WellKnownKeys.AGENT_LABEL).doesNotContainKey(PRODUCT);
    }

    @Test
    void aLabelThatSomeoneElseSetOrChangedIsNeverTouched() {
        node.labels.putAll(Map.of(PRODUCT, "L40S", PRESENT, "false"));
        report(WHOLE);
        node.labels.put(REPLICAS, "mine");
        var theirs = Map.of(PRODUCT, "L40S", PRESENT, "false", REPLICAS, "mine");

        assertThat(report(SHARED)).isZero();
        restore();
        node.apply(OwnLabels.removeFrom(node.member().node(), NodeChange.NONE));

        assertThat(node.labels).containsAllEntriesOf(theirs);
    }

    @Test
    void aForgedReportOrRecordReachesNoOtherLabel() {
        report(Map.of(
                PRODUCT,
                "not valid",
                "pool",
                "secret",
                TestNode.LABEL,
                "false",
                "nvidia.com/mig.config",
                "all-disabled"));
        assertThat(node.labels)
                .containsOnlyKeys(WellKnownKeys.AGENT_LABEL, TestNode.LABEL, PRESENT)
                .containsEntry(TestNode.LABEL, "custom");

        node.apply(new OwnLabels(Map.of(TestNode.LABEL, "custom"), List.of()).storeWith(NodeChange.NONE));
        node.apply(OwnLabels.removeFrom(node.member().node(), NodeChange.NONE));
        assertThat(node.labels).containsKey(TestNode.LABEL);
    }

    @Test
    void aRecordOfALaterReleaseStopsAllChanges() {
        report(WHOLE);
        node.annotations.put(WellKnownKeys.LABELS, "{\"formatVersion\":99}");

        assertThat(report(Map.of("nvidia.com/gpu.count", "1"))).isZero();
    }

    @Test
    void theFirstFormatOfTheRecordIsRead() {
        node.labels.put(PRODUCT, "L40S");
        node.annotations.put(WellKnownKeys.LABELS, """
                {"formatVersion":1,"labels":{"nvidia.com/gpu.product":"L40S"},"models":["10de:26b9"]}""");

        report(SHARED);

        assertThat(node.labels).containsAllEntriesOf(SHARED);
    }

    @ParameterizedTest
    @ValueSource(strings = {NFD, "blue." + NFD})
    void whereNfdRunsOnlyThePresentLabelIsAdded(String annotation) {
        node.annotations.put(annotation, "cpu-model.id,pci-10de.present");

        report(WHOLE);

        assertThat(node.labels).containsKey(PRESENT).doesNotContainKeys(PRODUCT, REPLICAS);
    }

    @Test
    void nfdTakesOverTheLabelsThatItLists() {
        report(WHOLE);
        node.annotations.put(NFD, "cpu-model.id," + PRODUCT);

        passThrough();

        assertThat(node.labels).containsEntry(PRODUCT, "L40S").doesNotContainKey(REPLICAS);
    }

    @ParameterizedTest
    @CsvSource({"operator-validator, true", "sandbox-validator, true", "device-plugin, false"})
    void anUninstallLeavesThePresentLabelToGpuOperator(String deployed, boolean kept) {
        report(WHOLE);
        node.labels.put(DeployLabels.PREFIX + deployed, "true");

        node.apply(OwnLabels.removeFrom(node.member().node(), NodeChange.NONE));

        assertThat(node.labels.containsKey(PRESENT)).isEqualTo(kept);
        assertThat(node.labels).doesNotContainKeys(PRODUCT, REPLICAS);
        assertThat(node.annotations).isEmpty();
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "matchLabels: {nvidia.com/gpu.product: L40S} | L40S | L40S",
                "matchExpressions: [{key: nvidia.com/gpu.product, operator: In, values: [L40S, L40S-SHARED]}] | L40S-SHARED | L40S-SHARED",
                "matchExpressions: [{key: nvidia.com/gpu.product, operator: NotIn, values: [L40S]}] | L40S | L40S",
                "matchExpressions: [{key: nvidia.com/gpu.product, operator: Exists}] | L40S-SHARED | L40S-SHARED",
                "matchExpressions: [{key: nvidia.com/gpu.product, operator: DoesNotExist}] | L40S-SHARED | L40S-SHARED",
                "matchLabels: {nvidia.com/gpu.product: H100} | L40S-SHARED |",
                "matchLabels: {nvidia.com/gpu.product: L40S, pool: other} | L40S-SHARED |"
            })
    void theEffectsOfAPolicyNeverMoveTheNodeToAnother(String selector, String whenShared, String whenPassedThrough) {
        node.otherPolicies = List.of(selecting(selector));
        report(WHOLE);
        var chosen = node.spec.policy();

        report(SHARED);
        assertThat(node.labels).containsEntry(PRODUCT, whenShared).containsEntry(REPLICAS, "4");
        passThrough();

        assertThat(node.labels.get(PRODUCT)).isEqualTo(whenPassedThrough);
        assertThat(node.spec.policy()).isEqualTo(chosen);
    }

    @Test
    void aHeldLabelIsReportedAndIsReleasedWithItsPolicy() {
        node.otherPolicies = List.of(selecting("matchLabels: {nvidia.com/gpu.product: L40S}"));
        report(WHOLE);
        report(SHARED);
        assertThat(operator.ready())
                .startsWith("Converged")
                .contains("Label " + PRODUCT + " keeps its earlier value", "policy by-label depends");
        assertThat(report(SHARED)).isZero();

        node.otherPolicies = List.of();
        report(SHARED);

        assertThat(node.labels).containsAllEntriesOf(SHARED);
        assertThat(operator.ready()).doesNotContain("earlier value");
    }

    @Test
    void noLabelIsHeldForGpusThatHaveBeenReplaced() {
        node.otherPolicies = List.of(selecting("matchLabels: {nvidia.com/gpu.product: L40S}"));
        report(WHOLE);

        model = DeviceId.parse("2330");
        report(Map.of(PRODUCT, "H100"));

        assertThat(node.labels).containsEntry(PRODUCT, "H100");
    }
}
