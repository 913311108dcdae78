package dev.gpunode.core.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.host.DriverContainer.Running;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.nvidia.MigInstance;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.VgpuType;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.state.LastAppliedState;
import dev.gpunode.core.plan.step.GpuDisruption;
import dev.gpunode.core.plan.step.GpuDisruption.Impact;
import dev.gpunode.core.plan.step.Step;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** The steps, disruption and refusals for MIG instances and vGPUs. */
class PartitionPlanTest extends PlanFixture {
    private static final String VF = "0000:41:00.4";
    private static final List<MigProfile> PROFILES = MigProfile.knownFor(DeviceId.parse(H100));
    private static final List<VgpuType> TYPES = List.of(
            new VgpuType("NVIDIA H100-8C", "8", 10, null),
            new VgpuType("NVIDIA H100-16C", "16", 5, null),
            new VgpuType("NVIDIA H100-1-10C", "110", 7, new VgpuType.Backing(19, 1)));
    private static final MigInstance SMALL = new MigInstance(7, "1g.10gb", 0, List.of("1g.10gb"));
    private static final Mig OFF = new Mig.Capable(false, false, List.of(), List.of(), Set.of());
    private static final Mig UNREADABLE = new Mig.Unreadable("no answer", false);

    @BeforeEach
    void hostDriver() {
        host.withHostStack().bind(GPU, "nvidia").vgpuManager = true;
        host.drivers.add("vfio-pci");
    }

    private static Mig on(MigInstance... instances) {
        return new Mig.Capable(true, true, PROFILES, List.of(instances), Set.of());
    }

    private static Consumer<PlanFixture> mig(Mig mig) {
        return node -> node.host.mig.put(ADDRESS, mig);
    }

    private static Consumer<PlanFixture> vgpus(Mig mig, GpuInfo.Kind kind, int functions, String... existingTypes) {
        var instances = Stream.of(existingTypes)
                .map(id ->
                        new Vgpus.Instance(kind == GpuInfo.Kind.MDEV ? "uuid-" + id : VF, id, 9, Set.of("/dev/vfio/9")))
                .toList();
        var room = functions == 0
                ? Map.<String, PciAddress>of()
                : TYPES.stream().collect(Collectors.toMap(VgpuType::id, type -> PciAddress.parse(VF)));
        return mig(mig).andThen(node ->
                node.host.vgpus.put(ADDRESS, new Vgpus(functions, 8, null, kind, TYPES, true, room, instances, null)));
    }

    private static String vgpu(String counts) {
        return "workload: Vgpu\nvgpu: {" + counts + "}";
    }

    static Stream<Arguments> firstStep() {
        var mdev = GpuInfo.Kind.MDEV;
        var vendor = GpuInfo.Kind.VENDOR_VFIO;
        var pending = new Mig.Capable(false, true, List.of(), List.of(), Set.of());
        var empty = new MigInstance(7, "1g.10gb", 0, List.of());
        var small = "mig: {1g.10gb: 1}";
        return Stream.of(
                row("MIG is enabled", mig(OFF), small, "-i " + GPU + " -mig 1", true),
                row("a pending mode needs a reset", mig(pending), small, "-r -i " + GPU, true),
                row("an instance is created", mig(on()), small, "-cgi 19:0 -C", false),
                row("an instance is added beside another", mig(on(SMALL)), "mig: {1g.10gb: 2}", "-cgi 19:1 -C", false),
                row("a compute instance is created", mig(on(empty)), small, "-cci -gi 7", false),
                row("a compute instance is destroyed", mig(on(SMALL)), "mig: {7g.80gb: 1}", "-dci -gi 7", true),
                row("an empty instance is destroyed", mig(on(empty)), "mig: {}", "-dgi -gi 7", true),
                row("MIG is disabled before passthrough", mig(on()), PASSTHROUGH + TAKE_OVER, "-mig 0", true),
                row(
                        "an unknown mode of an A100 is waited for",
                        mig(UNREADABLE).andThen(n -> n.host.gpu(GPU, "10de:20b0", "nvidia")),
                        PASSTHROUGH + TAKE_OVER,
                        "wait for MIG disabled on " + GPU,
                        true),
                row(
                        "virtual functions are enabled",
                        vgpus(OFF, mdev, 0),
                        vgpu("H100-8C: 1"),
                        "sriov-manage -e " + GPU,
                        true),
                row(
                        "virtual functions are disabled for a new mode",
                        vgpus(OFF, mdev, 8),
                        vgpu("H100-1-10C: 1"),
                        "sriov-manage -d " + GPU,
                        true),
                row(
                        "an mdev is created",
                        vgpus(OFF, mdev, 8),
                        vgpu("H100-8C: 1"),
                        VF + "/mdev_supported_types/8/create < ",
                        false),
                row("an mdev is removed", vgpus(OFF, mdev, 8, "16"), vgpu("H100-8C: 1"), "uuid-16/remove < 1;", true),
                row(
                        "a vendor vGPU is added",
                        vgpus(OFF, vendor, 8, "8"),
                        vgpu("H100-8C: 2"),
                        VF + "/nvidia/current_vgpu_type < 8;",
                        false),
                row(
                        "a vendor vGPU is removed",
                        vgpus(OFF, vendor, 8, "16"),
                        vgpu("H100-8C: 1"),
                        VF + "/nvidia/current_vgpu_type < 0;",
                        true),
                row(
                        "a MIG-backed vGPU gets its instance",
                        vgpus(on(SMALL), mdev, 8, "110"),
                        vgpu("H100-1-10C: 2"),
                        "-cgi 19:1 -C",
                        false));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource
    void firstStep(Consumer<PlanFixture> setUp, String policy, String effect, boolean drains) {
        setUp.accept(this);
        var transition = transition(policy);
        assertThat(next(transition.steps())).contains(effect);
        assertThat(transition.scope().gpus()).hasSize(drains ? 1 : 0);
    }

    static Stream<Arguments> refusal() {
        var listed = vgpus(OFF, GpuInfo.Kind.MDEV, 8);
        return Stream.of(
                row(
                        "an unknown profile",
                        mig(OFF),
                        "mig: {1g.5gb: 1}",
                        "has no MIG profile 1g.5gb; it supports up to 7x 1g.10gb"),
                row("too many instances", mig(OFF), "mig: {3g.40gb: 2, 1g.10gb: 1}", "has no room for"),
                row("no MIG", mig(new Mig.Incapable()), "mig: {1g.10gb: 1}", "has no MIG"),
                row("an unknown type", listed, vgpu("L40-8Q: 1"), "has no vGPU type L40-8Q"),
                row("more than the type allows", listed, vgpu("H100-16C: 6"), "has no room for 6x H100-16C"),
                row("more than the virtual functions", listed, vgpu("H100-8C: 9"), "has no room for 9x H100-8C"),
                row("two sizes", listed, vgpu("H100-8C: 1, H100-16C: 1"), "different amounts of memory"),
                row("two kinds", listed, vgpu("H100-8C: 1, H100-1-10C: 1"), "both time-sliced and MIG-backed"));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource
    void refusal(Consumer<PlanFixture> setUp, String policy, String words) {
        setUp.accept(this);
        assertOnly(plan(policy).blockers(), Reason.UNSUPPORTED_PROFILE, GPU, words);
    }

    @Test
    void unreadablePartitionsBlockTheChange() {
        host.mig.put(ADDRESS, UNREADABLE);
        assertOnly(plan("mig: {1g.10gb: 1}").blockers(), Reason.HOST_UNREADABLE, "no answer");
        vgpus(OFF, GpuInfo.Kind.VENDOR_VFIO, 8).accept(this);
        host.vgpus.compute(ADDRESS, (gpu, vgpus) -> vgpus.withProblem("no types"));
        assertOnly(plan(vgpu("H100-8C: 1")).blockers(), Reason.HOST_UNREADABLE, "no types");
    }

    @Test
    void aGpuWithoutADriverIsDrainedForThePartitionsThatItWillGet() {
        host.bind(GPU, null);
        assertThat(hostSteps("mig: {1g.10gb: 2}"))
                .containsExactly("Bind " + GPU + " to nvidia", "CreateMigInstance 2x 1g.10gb on " + GPU);
        assertThat(transition(vgpu("H100-8C: 2")).steps().get(1).disruption())
                .isEqualTo(GpuDisruption.of(Impact.DRAINED, ADDRESS));
    }

    @Test
    void instancesThatAStartingDriverDoesNotShowAreNotTakenToBeGone() {
        var withMig = MANAGED + "\nmig: {1g.10gb: 1}";
        host.driverRoot = null;
        host.vgpuManager = false;
        host.bind(GPU, null).modules.remove("nvidia");
        host.drivers.remove("nvidia");
        run(withMig);
        host.container = new DriverContainer(Running.OURS, "7 100", false, false, null, List.of(), List.of(), false);
        setPod(OperandKind.DRIVER, false, 0, null);

        assertThat(plan(withMig)).isInstanceOf(Plan.InPlace.class);
        assertOnly(plan(MANAGED).blockers(), Reason.OPERAND_NOT_READY, "The driver is not running");

        host.withDriverContainer(Running.OURS).mig.put(ADDRESS, on(SMALL));
        assertThat(hostSteps(MANAGED)).contains("DestroyMigInstance 1g.10gb on " + GPU);
    }

    @Test
    void aGpuThatIsAlreadyOnVfioDoesNotWaitForTheDriverToShowItsInstances() {
        var withMig = MANAGED + "\nmig: {1g.10gb: 1}";
        host.driverRoot = null;
        host.vgpuManager = false;
        host.gpu(SECOND, H100, null).bind(GPU, null).modules.remove("nvidia");
        host.drivers.remove("nvidia");
        run(withMig);
        host.mig.put(ADDRESS, on(SMALL));
        var beforeTheFailedRollback = past;
        run(withMig + SECOND_FOR_VMS);
        past = beforeTheFailedRollback;

        assertThat(plan(withMig + SECOND_FOR_VMS)).isInstanceOf(Plan.InPlace.class);
    }

    @Test
    void everyModeIsSetBeforeAnyResetAndA100sBehindSwitchesAreResetTogether() {
        host.gpu(GPU, "10de:20b0", "nvidia")
                .gpu(SECOND, "10de:20b0", "nvidia")
                .device("0000:c1:00.0", "10de:1af1", 0x068000, null, 40);
        host.mig.put(ADDRESS, new Mig.Capable(false, true, List.of(), List.of(), Set.of()));
        host.mig.put(PciAddress.parse(SECOND), OFF);
        var steps = transition("mig: {1g.5gb: 1}").steps();
        assertThat(steps)
                .map(Step::action)
                .startsWith("SetMigMode", "ResetGpu", "CreateMigInstance", "CreateMigInstance");
        assertThat(next(steps.subList(1, 2))).endsWith("-r -i " + GPU + "," + SECOND);
    }

    @Test
    void onlyTheVmOfARemovedVgpuIsAtRisk() {
        vgpus(OFF, GpuInfo.Kind.MDEV, 8, "8", "16").accept(this);
        addPod("stays", PodView.Use.VIRTUAL_MACHINE, "nvidia.com/NVIDIA_H100-8C=uuid-8");
        addPod("leaves", PodView.Use.VIRTUAL_MACHINE, "nvidia.com/NVIDIA_H100-16C=uuid-16");
        var scope = transition(vgpu("H100-8C: 1")).scope();
        assertThat(scope.podsAtRisk()).map(PodView::name).containsExactly("leaves");
        assertThat(scope.request("r").spared()).containsExactly("stays");
        host.process("qemu", null, null, "/dev/vfio/9");
        assertOnly(plan(vgpu("H100-8C: 1")).blockers(), Reason.DEVICE_IN_USE, "vGPU uuid-");
    }

    @Test
    void theFunctionsOfADeadVgpuManagerAreDisabledThroughTheStubDriver() {
        vgpus(OFF, GpuInfo.Kind.MDEV, 8).accept(this);
        reach(vgpu("H100-8C: 1"));
        host.bind(GPU, null);
        assertThat(hostSteps(PASSTHROUGH))
                .containsExactly("Bind " + GPU + " to pci-pf-stub", "Bind " + GPU + " to vfio-pci");
        host.bind(GPU, "pci-pf-stub");
        assertThat(next(transition(PASSTHROUGH).steps())).endsWith(GPU + "/sriov_numvfs < 0;");
    }

    @Test
    void partitionsThatAFailedRollbackLeftAreRemoved() {
        host.mig.put(ADDRESS, OFF);
        var before = transition("mig: {1g.10gb: 1}").partitions().get(0).present();
        var firstSeen =
                List.of(host.usage().bindingOf(host.build().gpus().get(0)).with(before));
        host.mig.put(ADDRESS, on(SMALL));
        past = new LastAppliedState(null, firstSeen, List.of(), false, false);
        assertThat(hostSteps("")).isEmpty();
        past = new LastAppliedState(null, firstSeen, List.of(), false, true);
        assertThat(hostSteps(""))
                .containsExactly("DestroyMigInstance 1g.10gb on " + GPU, "SetMigMode disabled on " + GPU);
    }

    @Test
    void anUnmanagedGpuKeepsItsPartitionsUntilSomeoneElseChangesThem() {
        host.mig.put(ADDRESS, on(SMALL));
        run("mig: {1g.10gb: 1}");
        assertThat(target("workload: Unmanaged").cards().get(0).division()).isPresent();
        host.mig.put(ADDRESS, on());
        assertThat(target("workload: Unmanaged").cards().get(0).division()).isEmpty();
    }
}
