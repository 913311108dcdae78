package dev.gpunode.core.agent;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.host.KernelModule;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.TestHost;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.nvidia.MigInstance;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.VgpuType;
import dev.gpunode.core.plan.state.LastAppliedState;
import dev.gpunode.core.stored.Stored;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.zip.DeflaterOutputStream;
import java.util.zip.InflaterInputStream;
import org.junit.jupiter.api.Test;

class HostSnapshotPublisherTest {
    private final AgentFixture world = new AgentFixture();

    /** Returns what a newly started agent would report on this host. */
    private AgentReport report() {
        return ((Decision.Report) new HostSnapshotPublisher().attach(world.decide(), world.observed())).report();
    }

    @Test
    void workloadsAndRestartsCauseNoWriteButNewSoftwareDoes() {
        world.modules.put("nvidia", new KernelModule(false, 0, List.of()));
        world.report = report();
        assertThat(world.report.survey()).isNotNull();

        world.modules.put("nvidia", new KernelModule(false, 9, List.of("nvidia_uvm")));
        assertThat(report()).isEqualTo(world.report);
        world.vfioInstalled = false;
        assertThat(report()).isNotEqualTo(world.report);
    }

    @Test
    void underAGrantAChangedSnapshotAloneCausesNoWrite() {
        world.assign(Workload.PASSTHROUGH);
        world.settle();
        world.report = report();
        world.grant = TestApi.grant("g", "p", world.report.request(), world.now, false);

        world.container = new DriverContainer(
                DriverContainer.Running.FOREIGN, null, false, false, null, List.of(), List.of(), false);
        var changedHost = world.observed();
        world.container = TestHost.NO_CONTAINER;

        assertThat(((Decision.Report) new HostSnapshotPublisher().attach(world.decide(), changedHost)).report())
                .isEqualTo(world.report);
    }

    @Test
    void theClosingReportOfATransitionKeepsTheSnapshot() {
        var snapshot = report().survey();
        world.report = world.granted().report.withSurvey(snapshot);
        world.until(Decision.CloseJournal.class::isInstance);

        assertThat(new HostSnapshotPublisher().attach(world.decide(), world.observed()))
                .isInstanceOfSatisfying(
                        Decision.CloseJournal.class,
                        close -> assertThat(close.report().survey()).isNotNull().isEqualTo(snapshot));
    }

    @Test
    void aSnapshotThatUnpacksToMoreThanTheLimitIsUnreadable() throws IOException {
        var json = new InflaterInputStream(
                        new ByteArrayInputStream(Base64.getDecoder().decode(report().survey())))
                .readAllBytes();
        for (int padding : List.of(1 << 10, 1 << 20)) {
            var packed = new ByteArrayOutputStream();
            try (var out = new DeflaterOutputStream(packed)) {
                out.write(" ".repeat(padding).getBytes(StandardCharsets.UTF_8));
                out.write(json);
            }
            var read = HostSnapshot.read(Base64.getEncoder().encodeToString(packed.toByteArray()));

            assertThat(read).isInstanceOf(padding < 1 << 20 ? Stored.Present.class : Stored.Unreadable.class);
        }
    }

    @Test
    void aDamagedSnapshotIsUnreadableAndIsReplaced() {
        for (var text : List.of(
                "not base64!", "AAAA", "eJyrrgUAAXUA+Q==", report().survey().substring(0, 40))) {
            assertThat(HostSnapshot.read(text)).isInstanceOf(Stored.Unreadable.class);
            world.report = world.report.withSurvey(text);
            assertThat(HostSnapshot.read(report().survey())).isInstanceOf(Stored.Present.class);
        }
    }

    @Test
    void everyKindOfPartitioningSurvivesPacking() {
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
                List.of(new VgpuType("NVIDIA L40-8Q", "1", 6, null)),
                true,
                Map.of("1", AgentFixture.OTHER),
                List.of(new Vgpus.Instance("uuid", "1", 7, Set.of("/dev/vfio/7"))),
                null);
        for (var other : List.of(new Mig.Unasked(), new Mig.Incapable(), new Mig.Unreadable("no answer", false))) {
            var snapshot = HostSnapshot.of(
                    world.observed()
                            .host()
                            .with(
                                    Map.of(AgentFixture.GPU, vgpus),
                                    Map.of(AgentFixture.GPU, mig, AgentFixture.OTHER, other)),
                    LastAppliedState.NONE);

            assertThat(HostSnapshot.read(snapshot.write()).readable()).contains(snapshot);
            assertThat(snapshot.write()).hasSizeLessThan(1500);
        }
    }
}
