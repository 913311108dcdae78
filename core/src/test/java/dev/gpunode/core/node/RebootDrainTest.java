package dev.gpunode.core.node;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.PodView;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** The drain of a whole node, before a journal or under one. */
class RebootDrainTest {
    private static final PodView WEB = withoutGpu("web", PodView.Kind.OTHER);

    private final TestNode node = new TestNode("n", TestNode.policy("1, reboots: Allowed"));
    private final TestOperator operator = new TestOperator(node);

    private static PodView withoutGpu(String name, PodView.Kind kind) {
        return TestPods.pod(name).use(PodView.Use.NONE).kind(kind).build();
    }

    /** The operator's cache has no pod without a device. */
    private Instant reconcile(PodView... pods) {
        operator.livePods = List.of(pods);
        return operator.reconcile();
    }

    private void grantReboot() {
        node.requesting(Purpose.REBOOT_ON_REQUEST).granted();
    }

    /** Drains the GPUs for a change, which then cannot go on without a reboot. */
    private void stickInTransition() {
        node.granted();
        reconcile();
        node.pause(true);
        node.requesting(Purpose.REBOOT_FOR_CHANGE).report =
                report -> report.blockers(List.of(StatusReason.of(Reason.REBOOT_REQUIRED, "Stuck.")));
    }

    private void addRebootToJournal() {
        var journal = node.member().node().journal().readable().orElseThrow();
        node.annotations.put(
                WellKnownKeys.JOURNAL, journal.withReboot("g1", node.bootId).write());
    }

    private boolean isClearedForReboot() {
        return node.spec.grant().cleared() && node.spec.grant().scope().reboots();
    }

    @Test
    void everyPodLeavesButThoseThatBelongToTheNode() {
        var daemon = withoutGpu("daemon", PodView.Kind.PER_NODE);
        grantReboot();
        var next = reconcile(WEB, TestPods.job("job"), daemon);
        assertThat(operator.evicted).containsExactly("web", "job");
        assertThat(isClearedForReboot()).isFalse();
        assertThat(next)
                .as("no event tells that a pod without a device has gone")
                .isEqualTo(operator.now.plusSeconds(1));

        reconcile(daemon);
        assertThat(isClearedForReboot()).isTrue();
    }

    @Test
    void theDisruptionBudgetOfAPodWithoutAGpuSparesAllPods() {
        grantReboot();
        operator.refusedInDryRun.put("web", "The disruption budget web needs 1 healthy pods");
        reconcile(WEB, TestPods.job("job"));

        assertThat(operator.evicted).isEmpty();
        assertThat(node.spec.grant()).isNull();
        assertThat(operator.ready()).contains("DrainBlocked", "budget web");
    }

    @Test
    void waitingForPodsToFinishAppliesOnlyToThoseWithDevices() {
        node.policy = TestNode.policy("1, pods: Wait");
        grantReboot();
        reconcile(WEB, TestPods.job("job"));
        assertThat(operator.evicted).isEmpty();

        reconcile(WEB);
        assertThat(operator.evicted).containsExactly("web");
    }

    @Test
    void aVmWithoutAGpuIsWaitedFor() {
        grantReboot();
        reconcile(WEB, withoutGpu("vm", PodView.Kind.VIRTUAL_MACHINE));

        assertThat(operator.evicted).isEmpty();
        assertThat(operator.ready()).startsWith("WaitingForVirtualMachines").contains("must reboot", "ns/vm");
    }

    @Test
    void aSystemPodThatComesBackIsEvictedOnce() {
        grantReboot();
        reconcile(TestPods.systemPod("dns-1"), WEB);
        reconcile(TestPods.systemPod("dns-2"), WEB);
        operator.now = operator.now.plusSeconds(10);
        reconcile(TestPods.systemPod("dns-2"), WEB);
        reconcile(TestPods.systemPod("dns-2"));

        assertThat(operator.evicted).containsExactly("dns-1", "web");
        assertThat(isClearedForReboot()).isTrue();
    }

    @Test
    void withdrawingTheRequestReleasesTheNode() {
        grantReboot();
        node.annotations.remove(WellKnownKeys.REBOOT);
        reconcile(WEB);

        assertThat(operator.evicted).isEmpty();
        assertThat(node.spec.grant()).isNull();
    }

    @ParameterizedTest
    @EnumSource(names = {"REBOOT_TO_REPAIR", "REBOOT_FOR_CHANGE", "RESET", "ROLLBACK"})
    void anAgentCannotAskForWhatThePolicyDoesNotAllow(Purpose purpose) {
        node.policy = TestNode.policy("1");
        node.requesting(purpose).granted();
        reconcile(WEB, TestPods.job("job"));

        assertThat(operator.evicted).isEmpty();
        assertThat(node.spec.grant()).isNull();
    }

    @Test
    void theRequestIsRemovedOnceTheNodeHasBootedAndItsJournalIsClosed() {
        grantReboot();
        reconcile();
        node.pause(true);
        node.bootId = "next";
        reconcile(WEB);
        assertThat(node.annotations).containsKey(WellKnownKeys.REBOOT);

        node.annotations.remove(WellKnownKeys.JOURNAL);
        reconcile(WEB);
        assertThat(node.annotations).isEmpty();
        assertThat(operator.evicted).isEmpty();
    }

    @Test
    void aNodeThatDoesNotComeBackIsNamedAndKeepsItsGrant() {
        grantReboot();
        reconcile();
        node.pause(true);
        addRebootToJournal();
        node.ready = false;
        operator.agentReady = false;
        reconcile();
        assertThat(operator.ready()).startsWith("Rebooting");

        operator.now = operator.now.plus(Duration.ofDays(1));
        reconcile();
        assertThat(operator.ready()).startsWith("AgentLost").contains("Node n has not come back");
        assertThat(node.spec.grant()).isNotNull();
        assertThat(node.member().node().taintedBy()).contains("g1");
    }

    @Test
    void aStuckTransitionIsDrainedUnderItsOwnGrant() {
        stickInTransition();
        reconcile(WEB);
        assertThat(operator.evicted).containsExactly("web");
        assertThat(isClearedForReboot()).isFalse();

        reconcile();
        assertThat(isClearedForReboot()).isTrue();
        assertThat(node.spec.grant().id()).isEqualTo("g1");
    }

    @Test
    void aBlockedDrainNeverReleasesAnOpenTransition() {
        stickInTransition();
        operator.refusedInDryRun.put("web", "The disruption budget web needs 1 healthy pods");
        operator.now = operator.now.plus(Duration.ofDays(1));

        assertThat(reconcile(WEB)).isAfter(operator.now);
        assertThat(node.member().node().taintedBy()).contains("g1");
        assertThat(operator.ready()).startsWith("RebootRequired").contains("budget web");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {"suspend: true | Suspended", "windows: [{start: '02:00', duration: 1h}] | OutsideWindow"})
    void theRebootOfAStuckTransitionWaitsForTheGate(String setting, String reason) {
        stickInTransition();
        node.policy = TestNode.policy("1, reboots: Allowed, " + setting);

        assertThat(reconcile(WEB)).isEqualTo(operator.now.plusSeconds(60));
        assertThat(operator.evicted).isEmpty();
        assertThat(operator.ready()).contains(reason);
    }

    @Test
    void theDrainEndsWhenTheRebootIsInTheJournal() {
        stickInTransition();
        reconcile();
        addRebootToJournal();
        operator.agentReady = false;
        operator.now = operator.now.plus(Duration.ofDays(1));

        assertThat(reconcile()).isNull();
    }
}
