package dev.gpunode.core.agent;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.KernelModule;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.nvidia.MigInstance;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.VgpuType;
import dev.gpunode.core.plan.LastAppliedState;
import dev.gpunode.core.plan.Step;
import dev.gpunode.core.stored.Stored;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;

class HostSnapshotPublisherTest {
    private final AgentFixture world = new AgentFixture();

    /** As a freshly started agent would report on this host. */
    private AgentReport report(UnaryOperator<Host> change) {
        var f = world.observed();
        var observed = new Observation(
                f.now(),
                f.freshId(),
                f.node(),
                f.spec(),
                f.published(),
                f.pods(),
                f.stored(),
                change.apply(f.host()),
                null,
                f.writes());
        return ((Decision.Report) new HostSnapshotPublisher().attach(world.decide(), observed)).report();
    }

    private static UnaryOperator<Host> with(Map<String, KernelModule> modules, boolean vfioInstalled) {
        return h -> new Host(
                h.bootId(),
                h.functions(),
                h.drivers(),
                modules,
                vfioInstalled,
                h.driverVersion(),
                h.installed(),
                h.container(),
                h.markers(),
                h.deviceFiles(),
                h.console(),
                h.vgpus(),
                h.mig());
    }

    @Test
    void workloadsAndRestartsCauseNoWriteButNewSoftwareDoes() {
        world.report = report(with(Map.of("nvidia", new KernelModule(false, 0, List.of())), true));
        assertThat(world.report.survey()).isNotNull();

        assertThat(report(with(Map.of("nvidia", new KernelModule(false, 9, List.of("nvidia_uvm"))), true)))
                .isEqualTo(world.report);
        assertThat(report(with(Map.of(), false))).isNotEqualTo(world.report);
    }

    @Test
    void underAGrantItWaitsForAReportThatIsWrittenAnyway() {
        world.assign(Workload.PASSTHROUGH);
        world.settle();
        world.report = report(host -> host);
        world.grant = new Grant("g", "p", world.report.request(), world.now, false);

        assertThat(report(with(Map.of(), false))).isEqualTo(world.report);
    }

    @Test
    void oneFromAnotherReleaseIsUnreadableAndIsReplaced() {
        for (var text : List.of(
                "not base64!",
                "AAAA",
                "eJyrrgUAAXUA+Q==",
                report(host -> host).survey().substring(0, 40))) {
            assertThat(HostSnapshot.read(text)).isInstanceOf(Stored.Unreadable.class);
            world.report = world.report.withSurvey(text);
            assertThat(HostSnapshot.read(report(host -> host).survey())).isInstanceOf(Stored.Present.class);
        }
    }

    @Test
    void everyKindOfDivisionSurvivesPacking() {
        var mig = new Mig.Capable(
                true,
                true,
                MigProfile.knownFor(DeviceId.parse("10de:2330")),
                List.of(new MigInstance(1, "1g.10gb", 0, List.of("1g.10gb"))),
                Set.of("MIG-1"));
        var vgpus = new Vgpus(
                4,
                4,
                AgentFixture.MODEL,
                GpuInfo.Kind.MDEV,
                List.of(new VgpuType("NVIDIA L40-8Q", "1", 6)),
                true,
                Map.of("1", AgentFixture.OTHER),
                List.of(new Vgpus.Instance("uuid", "1", 7, Set.of("/dev/vfio/7"))),
                null);
        for (var other : List.of(new Mig.Unasked(), new Mig.Incapable(), new Mig.Unreadable("no answer"))) {
            var survey = HostSnapshot.of(
                    world.observed()
                            .host()
                            .with(
                                    Map.of(AgentFixture.GPU, vgpus),
                                    Map.of(AgentFixture.GPU, mig, AgentFixture.OTHER, other)),
                    LastAppliedState.NONE);

            assertThat(HostSnapshot.read(survey.write()).readable()).contains(survey);
            assertThat(survey.write()).hasSizeLessThan(1500);
        }
    }

    @Test
    void aForecastIsWhatTheAgentThenRequestsAndPauses() {
        var before = report(host -> host);
        var node = world.observed().node();
        world.assign(Workload.PASSTHROUGH);
        var forecast = (DryRun.Change) DryRun.of(
                world.assignment,
                node,
                world.observed().pods(),
                before,
                HostSnapshot.read(before.survey()).readable().orElseThrow(),
                world.now);

        assertThat(forecast.request()).isEqualTo(world.settle().request());
        assertThat(forecast.steps()).map(Step::describe).isNotEmpty().isEqualTo(world.report.plan());
        world.granted().until(Decision.Write.class::isInstance);
        assertThat(forecast.paused())
                .containsExactlyElementsOf(
                        world.journal().orElseThrow().labels().keySet());
    }
}
