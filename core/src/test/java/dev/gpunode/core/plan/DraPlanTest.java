package dev.gpunode.core.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.nvidia.MigInstance;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The refusals, the scope of a drain and the readiness of a node that uses DRA. */
class DraPlanTest extends PlanFixture {
    private static final String DRA = "allocation: Dra\n";
    private static final DraPool.Device FIRST = gpu("gpu-1", GPU, "580.82.7");
    private static final DraPool.Device LAST = gpu("gpu-0", SECOND, "580.82.7");

    @BeforeEach
    void capableNode() {
        twoGpusOnHostDriver().driverVersion = "580.82.07";
        host.drivers.add("vfio-pci");
        runtime = "containerd://2.1.0";
        pool = new DraPool.Published(false, List.of());
    }

    private static DraPool.Device gpu(String name, String address, String version) {
        return new DraPool.Device(name, false, "", "", PciAddress.parse(address), version);
    }

    private static DraPool.Device instance(String uuid) {
        return new DraPool.Device("mig", true, uuid, "GPU-0", null, "");
    }

    private void runDra(DraPool.Device... devices) {
        run(DRA);
        pool = new DraPool.Published(true, List.of(devices));
    }

    private static PodView foreign(OperandKind kind) {
        return TestPods.pod("theirs")
                .use(PodView.Use.NONE)
                .gates(Set.of(kind.deployLabel()))
                .build();
    }

    static Stream<Arguments> refusal() {
        return Stream.of(
                row("no API", n -> n.pool = new DraPool.NoApi(), "", Reason.DRA_UNAVAILABLE, "Kubernetes 1.34"),
                row(
                        "no permission",
                        n -> n.pool = new DraPool.Unreadable("Forbidden"),
                        "",
                        Reason.DRA_UNAVAILABLE,
                        "Forbidden"),
                row(
                        "an old host driver",
                        n -> n.host.driverVersion = "575.57.08",
                        "",
                        Reason.DRIVER_TOO_OLD,
                        "has 575.57.08"),
                row(
                        "an old managed driver",
                        n -> {
                            n.host.driverRoot = null;
                            n.host.driverVersion = null;
                            n.host.bind(GPU, null).bind(SECOND, null).modules.clear();
                            n.host.drivers.clear();
                        },
                        "driver: {source: Managed, version: 570.172.08}",
                        Reason.DRIVER_TOO_OLD,
                        "would get 570.172.08"),
                row(
                        "a runtime before CDI",
                        n -> n.runtime = "containerd://1.6.20",
                        "",
                        Reason.CDI_UNAVAILABLE,
                        "containerd 2"),
                row(
                        "a runtime with CDI off",
                        n -> n.runtime = "containerd://1.7.22",
                        "",
                        Reason.CDI_UNAVAILABLE,
                        "enable_cdi"),
                row(
                        "another DRA driver",
                        n -> n.pods.add(foreign(OperandKind.DRA_DRIVER)),
                        "",
                        Reason.CONFLICTING_MANAGER,
                        "ns/theirs"),
                row(
                        "another device plugin",
                        n -> n.pods.add(foreign(OperandKind.DEVICE_PLUGIN)),
                        "",
                        Reason.CONFLICTING_MANAGER,
                        "ns/theirs"),
                row(
                        "a device plugin without a label",
                        n -> n.advertised = Map.of("nvidia.com/gpu", 2L),
                        "",
                        Reason.CONFLICTING_MANAGER,
                        "Another device plugin"));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource
    void refusal(Consumer<PlanFixture> setUp, String settings, Reason reason, String words) {
        setUp.accept(this);

        assertOnly(plan(DRA + settings).blockers(), reason, words);
    }

    @Test
    void aNodeThatUsesDraIsNotRefusedItsOwnRevision() {
        runDra();
        pool = new DraPool.Unreadable("Timeout");

        assertThat(plan(DRA)).isInstanceOf(Plan.InPlace.class);
    }

    @Test
    void aTargetHasOneProvider() {
        assertThat(Operand.allOf(target(DRA)))
                .map(Operand::kind)
                .contains(OperandKind.DRA_DRIVER, OperandKind.CLAIM_CHECK)
                .doesNotContain(OperandKind.DEVICE_PLUGIN);
        assertThat(Operand.allOf(target("draDriver: {version: v0.6.0}")))
                .map(Operand::kind)
                .contains(OperandKind.DEVICE_PLUGIN)
                .doesNotContain(OperandKind.DRA_DRIVER, OperandKind.CLAIM_CHECK);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theSwitchToDraDrainsThePodsOfThePluginEvenIfThatHasGone(boolean gone) {
        run("");
        advertised = Map.of("nvidia.com/gpu", 2L);
        addPod("job", PodView.Use.GPU_POD, "nvidia.com/gpu=GPU-1");
        if (gone) {
            labels.remove(OperandKind.DEVICE_PLUGIN.revisionLabel());
            pods.removeIf(pod -> pod.runs(OperandKind.DEVICE_PLUGIN));
        }

        assertThat(evictedBy(DRA)).containsExactly("job");
        assertThat(transition(DRA).scope().podsAtRisk()).map(PodView::name).containsExactly("job");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theSwitchBackDrainsThePodsWithClaimsEvenIfTheDriverHasGone(boolean gone) {
        runDra(FIRST, LAST);
        pods.add(TestPods.claiming("job", "gpu-0").build());
        if (gone) {
            labels.remove(OperandKind.DRA_DRIVER.revisionLabel());
            pods.removeIf(pod -> pod.runs(OperandKind.DRA_DRIVER));
            pool = new DraPool.Published(false, List.of());
        }

        assertThat(evictedBy("")).containsExactly("job");
        assertThat(transition("").scope().podsAtRisk()).map(PodView::name).containsExactly("job");
    }

    @Test
    void aNodeThatLeavesDraDrainsThePodsWithClaimsEvenIfTheirGpusHaveNoDriver() {
        host.bind(GPU, null).bind(SECOND, null);
        runDra();
        host.bind(GPU, null).bind(SECOND, null);
        var job = TestPods.claiming("job", "gpu-0").build();
        pods.add(job);
        var scope = transition(planner().toReach(restoring(DRA))).scope();

        assertThat(job.isInScopeOf(scope.request("r"))).isTrue();
        assertThat(scope.podsAtRisk()).containsExactly(job);
    }

    @Test
    void aNewVersionOfTheDraDriverEvictsNothing() {
        runDra(FIRST, LAST);
        pods.add(TestPods.claiming("job", "gpu-0").build());

        assertThat(evictedBy(DRA + "draDriver: {version: v0.6.0}")).isEmpty();
    }

    @Test
    void onlyAPodWhoseClaimsAreAllOnOtherGpusIsSpared() {
        runDra(FIRST, LAST);
        pods.addAll(List.of(
                TestPods.claiming("first", "gpu-1").build(),
                TestPods.claiming("second", "gpu-0").build(),
                TestPods.claiming("both", "gpu-0", "gpu-1").build(),
                TestPods.claiming("unpublished", "gpu-1", "gpu-7").build(),
                TestPods.claiming("unread").build(),
                TestPods.pod("nic").use(PodView.Use.NONE).build()));

        assertThat(evictedBy(DRA + TAKE_OVER + SECOND_FOR_VMS))
                .containsExactly("second", "both", "unpublished", "unread");
    }

    @Test
    void aMigInstanceIsMatchedWithItsParent() {
        runDra(instance("MIG-a"), LAST);
        pods.addAll(List.of(
                TestPods.claiming("slice", "mig").build(),
                TestPods.claiming("whole", "gpu-0").build()));
        var scope =
                transition(planner().toReset(past.applied(), List.of(ADDRESS))).scope();

        assertThat(scope.podsAtRisk()).map(PodView::name).containsExactly("slice");
        assertThat(scope.request("r").spared()).containsExactly("whole");
    }

    @Test
    void noClaimIsSparedWhileTheSlicesCannotBeRead() {
        runDra();
        pool = new DraPool.Unreadable("Timeout");
        pods.add(TestPods.claiming("job", "gpu-0").build());
        var request = transition(planner().toReset(past.applied(), List.of(ADDRESS)))
                .scope()
                .request("r");

        assertThat(pods)
                .filteredOn(pod -> pod.isInScopeOf(request))
                .map(PodView::name)
                .containsExactly("job");
    }

    static Stream<Arguments> unreadyPool() {
        var inMigMode = new Mig.Capable(
                true,
                true,
                List.of(),
                List.of(new MigInstance(0, "7g.80gb", 0, List.of("7g.80gb"))),
                Set.of("MIG-new"));
        Consumer<PlanFixture> mig = n -> n.host.mig.put(ADDRESS, inMigMode);
        return Stream.of(
                row(
                        "an incomplete pool",
                        n -> n.pool = new DraPool.Published(false, n.pool.devices()),
                        List.of(FIRST, LAST),
                        "no complete pool"),
                row("a missing GPU", n -> {}, List.of(FIRST), "1 of the 2 devices"),
                row("one GPU twice", n -> {}, List.of(FIRST, gpu("gpu-9", GPU, "")), "1 of the 2 devices"),
                row(
                        "an earlier driver",
                        n -> {},
                        List.of(FIRST, gpu("gpu-0", SECOND, "580.65.6")),
                        "still publishes device gpu-0"),
                row(
                        "a GPU that has gone",
                        n -> {},
                        List.of(FIRST, LAST, gpu("gpu-2", "0000:c1:00.0", "")),
                        "still publishes device gpu-2"),
                row("a whole GPU that is in MIG mode now", mig, List.of(FIRST, LAST), "still publishes device gpu-1"),
                row("an earlier MIG instance", mig, List.of(instance("MIG-old"), LAST), "still publishes device mig"));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource
    void unreadyPool(Consumer<PlanFixture> setUp, List<DraPool.Device> devices, String words) {
        runDra(devices.toArray(DraPool.Device[]::new));
        setUp.accept(this);

        assertOnly(readiness().unavailableReason(Map.of()).stream().toList(), Reason.NOT_ADVERTISED, words);
    }

    @Test
    void aCurrentPoolIsReadyOnlyWhileItsDriverIs() {
        runDra(FIRST, LAST);
        assertThat(readiness().unavailableReason(Map.of())).isEmpty();

        setPod(OperandKind.DRA_DRIVER, false, 1, null);
        assertOnly(readiness().unavailableReason(Map.of()).stream().toList(), Reason.OPERAND_NOT_READY, "dra-driver");
    }

    @Test
    void theDraDriverMayNotStartBesideAnyDevicePlugin() {
        runDra();
        assertThat(readiness().markers()).containsKey("dra-ready");

        pods.add(foreign(OperandKind.DEVICE_PLUGIN));
        assertThat(readiness().markers()).doesNotContainKey("dra-ready");
    }
}
