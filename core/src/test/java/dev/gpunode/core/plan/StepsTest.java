package dev.gpunode.core.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.host.DriverContainer.Running;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.TestHost;
import dev.gpunode.core.nvidia.DriverFiles;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.step.Step;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** The steps of a transition, their order, and the write that each one makes. */
class StepsTest extends PlanFixture {
    private static final String AUDIO = "0000:41:00.1";
    private static final String GATE = "run/nvidia/driver/lib/firmware/.gpunode-gate";
    private static final String PERSISTENCED = "nvidia-persistenced.service";

    static Stream<Arguments> steps() {
        return Stream.of(
                row(
                        "a first managed driver",
                        n -> {},
                        MANAGED,
                        "OpenDriverGate, Deploy, AwaitReady, Deploy, AwaitReady, Deploy, AwaitReady, Deploy"),
                row("a host stack", PlanFixture::twoGpusOnHostDriver, "", "Deploy, AwaitReady, Deploy"),
                row(
                        "a card with audio",
                        n -> n.host.device(AUDIO, "10de:22ba", 0x040300, "snd_hda_intel", 0x41),
                        PASSTHROUGH,
                        "Bind, Bind, Deploy"),
                row(
                        "nouveau",
                        n -> n.host.bind(GPU, "nouveau"),
                        MANAGED,
                        "Unbind, UnloadModule, OpenDriverGate, Deploy, AwaitReady, Deploy, AwaitReady, Deploy, AwaitReady, Deploy"),
                row(
                        "a new device plugin",
                        n -> n.run(MANAGED),
                        MANAGED + "\ndevicePlugin: {env: [{name: A, value: b}]}",
                        "Retire, AwaitExit, Deploy"),
                row(
                        "a new toolkit",
                        n -> n.run(MANAGED),
                        MANAGED + "\ntoolkit: {version: v9}",
                        "Retire, AwaitExit, AwaitExit, Deploy, AwaitReady, Deploy, AwaitReady"),
                row(
                        "a managed driver to passthrough",
                        n -> n.run(MANAGED),
                        PASSTHROUGH,
                        "Retire, AwaitExit, AwaitExit, AwaitExit, AwaitExit, Retire, AwaitExit, UnloadModule, Unmount, RenewDriverRoot, Bind, Deploy"),
                row(
                        "a host driver to passthrough",
                        StepsTest::withHostClients,
                        PASSTHROUGH + "passthrough: {hostDriver: TakeOver, consoleGpu: TakeOver}",
                        "StopService, DetachConsole, UnloadModule, Bind, Bind, Deploy"),
                row(
                        "one of two GPUs to passthrough",
                        StepsTest::withHostClients,
                        TAKE_OVER + SECOND_FOR_VMS,
                        "StopService, UnloadModule, Bind, LoadModule, StartService, Deploy, AwaitReady, Deploy"),
                row(
                        "missing device files",
                        n -> n.twoGpusOnHostDriver().deviceFiles = new DeviceFiles(
                                true, List.of(new DeviceFiles.Node("/dev/nvidiactl", 195, 255)), List.of()),
                        "",
                        "LoadModule, CreateDeviceNode, Deploy, AwaitReady, Deploy"));
    }

    private static void withHostClients(PlanFixture node) {
        node.twoGpusOnHostDriver()
                .module("nvidia_drm", 0)
                .process("nvidia-persiste", PERSISTENCED, null, "/dev/nvidia1");
        node.host.console = new Host.Console(ADDRESS, List.of("vtcon1"));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource
    void steps(Consumer<PlanFixture> setUp, String policy, String actions) {
        setUp.accept(this);
        assertThat(transition(policy).steps()).map(Step::action).containsExactly(actions.split(", "));
    }

    @Test
    void aHostThatMatchesNeedsNoInspectionAndOneThatDiffersDoes() {
        run(MANAGED);
        var uninspected = new Planner(WHERE, host.build(), null, past, cluster());
        assertThat(uninspected.toReapply(past.applied())).isEqualTo(new Plan.InPlace(past.applied()));
        assertThat(uninspected.toReach(assignment(MANAGED), past.applied()))
                .isEqualTo(new Plan.InPlace(past.applied()));
        assertThat(uninspected.toReach(assignment(PASSTHROUGH))).isInstanceOf(Plan.NeedsInspection.class);
    }

    @Test
    void aGpuGetsToVfioOneWriteAtATime() {
        host.withHostStack().bind(GPU, "nvidia").unbindLocks.put(ADDRESS, false);
        Supplier<String> next = () -> next(transition(PASSTHROUGH + TAKE_OVER).steps());
        assertThat(next.get()).isEqualTo("load module vfio_pci | +vfio_pci");
        host.drivers.add("vfio-pci");
        assertThat(next.get()).endsWith("sys/bus/pci/devices/" + GPU + "/driver_override < vfio-pci;");
        host.overrides.put(ADDRESS, "vfio-pci");
        assertThat(next.get()).endsWith("proc/driver/nvidia/gpus/" + GPU + "/unbindLock < 1;");
        host.unbindLocks.put(ADDRESS, true);
        assertThat(next.get()).endsWith("sys/bus/pci/drivers/nvidia/unbind < " + GPU + ";");
        host.bind(GPU, null);
        assertThat(next.get()).endsWith("sys/bus/pci/drivers/vfio-pci/bind < " + GPU + ";");
        host.bind(GPU, "vfio-pci");
        assertThat(next.get()).startsWith("deploy sandbox-device-plugin");
    }

    @Test
    void theFunctionsOfACardReturnFromVfioWithItsGpu() {
        host.withHostStack().device(AUDIO, "10de:22ba", 0x040300, "snd_hda_intel", 0x41);
        run(PASSTHROUGH);
        assertThat(hostSteps("")).containsExactly("Bind " + GPU + " to nvidia", "Bind " + AUDIO + " to snd_hda_intel");
        assertThat(transition(planner().toReach(restoring(PASSTHROUGH))).steps())
                .filteredOn(Step::isOnHost)
                .map(Step::describe)
                .containsExactly("Unbind " + GPU, "Bind " + AUDIO + " to snd_hda_intel");
    }

    @Test
    void aDeadContainerIsCleanedUpInDependencyOrderBeforeTheGateOpens() {
        host.bind(GPU, "nvidia")
                .module("nvidia", 2, "nvidia_modeset", "nvidia_uvm")
                .module("nvidia_modeset", 1, "acme_capture")
                .module("nvidia_uvm", 0)
                .module("acme_capture", 0)
                .process("nvidia-persiste", null, null, "/dev/nvidia0");
        host.container = new DriverContainer(
                Running.NO, null, true, false, null, List.of(DriverFiles.PID), List.of(TestHost.DRIVER_ROOT), true);
        var steps = transition(MANAGED).steps().stream().filter(Step::isOnHost).toList();
        assertThat(steps)
                .map(step -> next(List.of(step)).split(" \\| ", 2)[1].split(" set -e")[0])
                .containsExactly(
                        "rm " + GATE,
                        "kill -KILL 80",
                        "-acme_capture",
                        "-nvidia_modeset",
                        "-nvidia_uvm",
                        "-nvidia",
                        "umount -l /run/nvidia/driver",
                        "rm run/nvidia/nvidia-driver.pid",
                        "sys/module/firmware_class/parameters/path < \0",
                        "sh -c");
        host.module("acme_capture", 1);
        assertOnly(plan(MANAGED).blockers(), Reason.DEVICE_IN_USE, "acme_capture", "nothing is forced");
    }

    @Test
    void aRestartOfTheSameDriverKeepsTheModulesThatPodsUse() {
        run(MANAGED);
        addPod("job", PodView.Use.GPU_POD, "nvidia.com/gpu=GPU-0");
        var digest = labels.get(OperandKind.DRIVER.revisionLabel());
        host.container = new DriverContainer(
                Running.NO, "7 100", false, false, digest, List.of(DriverFiles.STATE), List.of(), true);
        var transition = transition(planner().toReapply(past.applied()));
        assertThat(transition.steps())
                .filteredOn(Step::isOnHost)
                .map(Step::action)
                .containsExactly("RenewDriverRoot", "OpenDriverGate");
        assertThat(transition.scope().podsAtRisk()).isEmpty();
    }

    @Test
    void aDaemonOfAnotherPodIsNeverEnded() {
        pods.add(TestPods.pod("compute-domain").use(PodView.Use.NONE).build());
        host.bind(GPU, "nvidia").process("nvidia-imex", null, "compute-domain", "/dev/nvidiactl");
        host.container =
                new DriverContainer(Running.NO, null, false, false, "x", List.of(DriverFiles.STATE), List.of(), false);
        assertOnly(plan(MANAGED).blockers(), Reason.DEVICE_IN_USE, "ns/compute-domain");
    }

    @Test
    void theDaemonOfARunningDriverOnlyClosesTheGpuThatMoves() {
        host.gpu(SECOND, H100, null);
        run(MANAGED);
        host.process("nvidia-persiste", null, null, "/dev/nvidia0", "/dev/nvidia1")
                .drivers
                .add("vfio-pci");
        var steps = transition(MANAGED + SECOND_FOR_VMS).steps().stream()
                .filter(Step::isOnHost)
                .toList();
        assertThat(steps)
                .map(Step::describe)
                .containsExactly("ReleaseGpu " + SECOND, "Bind " + SECOND + " to vfio-pci");
        assertThat(next(steps)).endsWith("/run/nvidia/driver: nvidia-smi -i " + SECOND + " -pm 0");
    }

    @Test
    void anotherOperatorsLiveDriverIsUsedAndNeverCleanedUp() {
        host.bind(GPU, "nvidia").withDriverContainer(Running.FOREIGN);
        assertThat(target(MANAGED).stack().driver()).isEqualTo(Source.EXTERNAL);
        assertThat(hostSteps(MANAGED)).isEmpty();
    }

    @Test
    void cardsOfDifferentWorkloadsAreNotReappliedAfterTheirAddressesShift() {
        host.gpu(SECOND, H100, null);
        run(MANAGED + SECOND_FOR_VMS);
        host.unplug(SECOND).gpu("0000:82:00.0", H100, null);
        assertThat(planner().toReapply(past.applied())).isInstanceOf(Plan.AddressesShifted.class);
    }

    @Test
    void anUnmanagedGpuKeepsItsWorkloadUntilSomeoneElseMovesIt() {
        run(PASSTHROUGH);
        assertThat(target("workload: Unmanaged").cards()).singleElement().matches(Card::staysAsItWas);
        host.bind(GPU, "nouveau");
        assertThat(target("workload: Unmanaged").cards()).map(Card::workload).containsExactly(Workload.UNMANAGED);
    }

    @Test
    void anUnbindLockThatWasLeftOnAContainerGpuIsReleased() {
        host.withHostStack().bind(GPU, "nvidia").unbindLocks.put(ADDRESS, true);
        assertThat(next(transition("").steps())).endsWith(GPU + "/unbindLock < 0;");
    }
}
