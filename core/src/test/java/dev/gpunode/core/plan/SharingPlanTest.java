package dev.gpunode.core.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.nvidia.MigInstance;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.state.Intent;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a change of sharing evicts, and when a node that shares its GPUs is ready. */
class SharingPlanTest extends PlanFixture {
    private static final String SLICED = "sharing: {strategy: TimeSlicing, replicas: 4}";
    private static final String MPS = "sharing: {strategy: Mps, replicas: 4}";

    @BeforeEach
    void twoGpus() {
        twoGpusOnHostDriver();
    }

    /** Adds a pod for each word, named after it. "1" holds GPU 1, and "1.3" holds replica 3 of that GPU. */
    private void addPods(String replicas) {
        for (var replica : replicas.split(" ")) {
            addPod(replica, PodView.Use.GPU_POD, "nvidia.com/gpu=GPU-" + replica.replace(".", "::"));
        }
    }

    private void inMigMode(String address, String profile) {
        var instances = List.of(
                new MigInstance(1, profile, 0, List.of(profile)), new MigInstance(2, profile, 1, List.of(profile)));
        host.mig.put(
                PciAddress.parse(address),
                new Mig.Capable(true, true, MigProfile.knownFor(DeviceId.parse(H100)), instances, Set.of()));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            sharing: {strategy: TimeSlicing, replicas: 8}               | 0.0 0.3 1.3             |
            sharing: {strategy: TimeSlicing, replicas: 2}               | 0.0 0.3 1.2 1.3         |
            sharing: {strategy: TimeSlicing, replicas: 2}               | 0.0 0.1 0.3 1.0 1.1 1.2 | 0.3 1.2
            sharing: {strategy: TimeSlicing, replicas: 4, rename: true} | 0.0 1.0                 | 0.0 1.0
            migStrategy: Mixed                                          | 0.0                     | 0.0
            sharing: {strategy: Mps, replicas: 4}                       | 0.0 1.0                 | 0.0 1.0
            """)
    void aChangeEvictsOnlyWhatItMust(String policy, String held, String evicted) {
        run(SLICED);
        addPods(held);

        assertThat(String.join(" ", evictedBy(policy))).isEqualTo(evicted == null ? "" : evicted);
        assertThat(transition(policy).scope().podsAtRisk()).isEmpty();
    }

    @Test
    void turningTimeSlicingOnEvictsNothing() {
        run("");
        addPods("0 1");

        assertThat(evictedBy(SLICED)).isEmpty();
    }

    @Test
    void aGpuThatLeavesLosesEveryPodThatSharesIt() {
        run(SLICED);
        addPods("0.0 1.0 1.1 1.3");

        assertThat(evictedBy(TAKE_OVER + SLICED + SECOND_FOR_VMS)).containsExactly("1.0", "1.1", "1.3");
    }

    @ParameterizedTest
    @CsvSource({"7, false", "4, false", "2, false", "16, false", "8, true"})
    void readinessExpectsExactlyTheDevicesTimesTheReplicas(long advertised, boolean ready) {
        run(SLICED);

        assertThat(readiness()
                        .unavailableReason(Map.of("nvidia.com/gpu", advertised))
                        .isEmpty())
                .isEqualTo(ready);
    }

    @Test
    void migInstancesAreSharedUnderTheirOwnNames() {
        inMigMode(SECOND, "1g.10gb+me");
        run("sharing: {strategy: TimeSlicing, replicas: 3, rename: true, resources: {nvidia.com/gpu: 1}}");

        assertThat(readiness().unavailableReason(Map.of("nvidia.com/gpu", 1L, "nvidia.com/mig-1g.10gb.me.shared", 6L)))
                .isEmpty();
        assertOnly(
                readiness().unavailableReason(Map.of("nvidia.com/gpu", 7L)).stream()
                        .toList(),
                Reason.NOT_ADVERTISED,
                "6x nvidia.com/mig-1g.10gb.me.shared");
    }

    @Test
    void theMpsDaemonStartsAfterTheValidatorAndBeforeThePlugin() {
        run("");

        assertThat(transition(MPS).steps())
                .map(step -> step.action() + " " + step.subject().split(" ")[0])
                .containsSubsequence(
                        "Deploy mps-control-daemon", "AwaitReady mps-control-daemon", "Deploy device-plugin");
        run(MPS);
        assertThat(readiness().markers()).containsKey("mps-ready");
        setPod(OperandKind.MPS_CONTROL_DAEMON, false, 0, null);
        assertThat(readiness().markers()).doesNotContainKey("mps-ready");
        assertOnly(
                readiness().unavailableReason(Map.of("nvidia.com/gpu", 8L)).stream()
                        .toList(),
                Reason.OPERAND_NOT_READY,
                "mps-control-daemon");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            sharing: {strategy: Mps, replicas: 8}                                    | true
            sharing: {strategy: TimeSlicing, replicas: 4}                            | true
            sharing: {strategy: Mps, replicas: 4, failRequestsGreaterThanOne: false} | false
            """)
    void theClientsOfMpsLeaveOnlyWhenItsDaemonIsReplaced(String policy, boolean leave) {
        run(MPS);
        host.markers.put("mps-ready", "");
        addPods("0.0 1.1");

        assertThat(evictedBy(policy)).hasSize(leave ? 2 : 0);
        assertThat(transition(policy).scope().podsAtRisk()).hasSize(leave ? 2 : 0);
    }

    @Test
    void aReapplyStopsARunningMpsDaemonOnlyUnderAGrant() {
        run(TAKE_OVER + MPS + SECOND_FOR_VMS);
        addPods("0.0");
        host.bind(SECOND, "nvidia");
        assertThat(GrantRequirement.of(Intent.REAPPLY, transition(planner().toReapply(past.applied())), WHERE, false)
                        .isNeeded())
                .isFalse();

        host.markers.put("mps-ready", "");
        assertThat(GrantRequirement.of(Intent.REAPPLY, transition(planner().toReapply(past.applied())), WHERE, false)
                        .isNeeded())
                .isTrue();
    }

    @Test
    void mpsIsRefusedWhereItCannotWork() {
        inMigMode(SECOND, "1g.10gb");
        assertOnly(plan(MPS).blockers(), Reason.UNSUPPORTED_SETTING, SECOND, "MIG mode");
        assertThat(plan(MPS + "\nmig: {}").blockers()).isEmpty();

        host.mig.clear();
        host.gpu(GPU, "10de:1db4", "nvidia");
        assertOnly(plan("sharing: {strategy: Mps, replicas: 17}").blockers(), Reason.UNSUPPORTED_SETTING, "at most 16");
    }
}
