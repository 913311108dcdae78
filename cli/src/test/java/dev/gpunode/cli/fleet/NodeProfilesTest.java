package dev.gpunode.cli.fleet;

import static dev.gpunode.cli.Fleets.GPU_0;
import static dev.gpunode.cli.Fleets.GPU_1;
import static dev.gpunode.cli.Fleets.NOW;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.cli.Fleets;
import dev.gpunode.cli.Fleets.Machine;
import dev.gpunode.core.agent.HostSnapshot;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.fleet.PolicyMatch;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.TestHost;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.plan.state.LastAppliedState;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class NodeProfilesTest {
    private static final PciAddress FIRST = PciAddress.parse(GPU_0);

    private static GpuInfo gpu(String id, String driver, GpuInfo.Vgpu vgpu, GpuInfo.Mig mig) {
        return new GpuInfo(FIRST, DeviceId.parse(id), driver, 1, vgpu, mig, null, null);
    }

    private static NodeProfiles profiles(Machine machine) {
        return NodeProfiles.of(Fleets.fleet(List.of(), machine).nodes().get(0));
    }

    @Test
    void equalGpusShareOneTableThatStartsWithTheSmallestProfile() {
        var mig = new GpuInfo.Mig(true, Map.of("4g.24gb", 1, "1g.6gb", 4, "2g.12gb", 2), Map.of("2g.12gb", 2));
        var gpus = Stream.of(GPU_0, GPU_1)
                .map(address -> new GpuInfo(
                        PciAddress.parse(address),
                        DeviceId.parse("20b7"),
                        "nvidia",
                        1,
                        null,
                        mig,
                        "NVIDIA A30 PCIe",
                        null));

        assertThat(profiles(new Machine("n").report("gpus", gpus.toList())).render(NOW, false))
                .isEqualTo("""
                GPU 0  0000:41:00.0  NVIDIA A30 PCIe (10de:20b7)
                GPU 1  0000:81:00.0  NVIDIA A30 PCIe (10de:20b7)

                MIG profiles:
                PROFILE   MAX   PRESENT
                1g.6gb    4     0
                2g.12gb   2     2
                4g.24gb   1     0

                vGPU types: not known yet
                  Only a vGPU manager lists them, and none has set up this GPU.
                  Apply a policy with workload: Vgpu and a type from NVIDIA's vGPU guide.
                  If the GPU lacks that type, the node's status lists what it has.
                """);
    }

    @Test
    void eachMissingListOfMigProfilesHasItsCause() {
        var unasked = new Mig.Unasked();
        var fromTable = new GpuInfo.Mig(null, Map.of("1g.10gb", 7), Map.of());
        var disabled = new GpuInfo.Mig(false, Map.of(), Map.of());

        assertList(ProfileList.ofMig(gpu("2330", "vfio-pci", null, fromTable), unasked), "KNOWN", "gpunode's table");
        assertList(
                ProfileList.ofMig(gpu("2901", "nvidia", null, disabled), unasked),
                "UNKNOWN",
                "only while MIG is enabled");
        assertList(ProfileList.ofMig(gpu("2901", "vfio-pci", null, null), unasked), "UNKNOWN", "is on vfio-pci");
        assertList(
                ProfileList.ofMig(gpu("2901", "nvidia", null, null), unasked), "UNKNOWN", "when its driver is ready");
        assertList(
                ProfileList.ofMig(gpu("2901", "nvidia", null, null), new Mig.Unreadable("no answer", true)),
                "UNKNOWN",
                "no answer");
        assertThat(List.of(
                        ProfileList.ofMig(gpu("1eb8", null, null, null), unasked),
                        ProfileList.ofMig(gpu("26b9", "nvidia", null, null), new Mig.Incapable())))
                .extracting(ProfileList::state)
                .containsOnly(ProfileList.State.UNSUPPORTED);
    }

    @Test
    void vgpuTypesArePartialUntilNvidiaSmiHasListedThem() {
        var kind = GpuInfo.Kind.VENDOR_VFIO;
        var fitting = gpu(
                "26b9",
                "nvidia",
                new GpuInfo.Vgpu(kind, "NVIDIA", null, Map.of("L40S-8Q", 0), Map.of("L40S-8Q", 2)),
                null);
        var failed = new Vgpus(32, 32, null, kind, List.of(), false, Map.of(), List.of(), "it hung");

        assertList(ProfileList.ofVgpu(fitting, failed), "PARTIAL", "it hung");
        assertList(ProfileList.ofVgpu(gpu("26b9", "nvidia", null, null), failed), "UNKNOWN", "it hung");
        assertThat(profiles(new Machine("n").report("gpus", List.of(fitting))).render(NOW, false))
                .contains("as far as they are known", "L40S-8Q   unknown   2");
    }

    @Test
    void theSnapshotOfTheHostShowsThatAModelHasNoMig() {
        var host = new TestHost().build().with(Map.of(), Map.of(FIRST, new Mig.Incapable()));
        var machine = new Machine("n")
                .report("gpus", List.of(gpu("26b9", "nvidia", null, null)))
                .report("survey", HostSnapshot.of(host, LastAppliedState.NONE).write());

        assertThat(profiles(machine).gpus().get(0).mig().state()).isEqualTo(ProfileList.State.UNSUPPORTED);
    }

    @Test
    void theNoteSaysWhyTheAnswerIsMissingOrOld() {
        var withoutAgent = new ManagedNode(new Machine("n").view(), null, PolicyMatch.NONE);

        assertThat(profiles(new Machine("n")).note()).isNull();
        assertThat(profiles(new Machine("n").report("bootId", "earlier")).note())
                .contains("from its last report");
        assertThat(profiles(new Machine("n").report("gpus", List.of())).note()).contains("no NVIDIA GPU");
        assertThat(NodeProfiles.of(withoutAgent).note()).contains("kubectl label node n nvidia.com/gpu.present=true");
    }

    private static void assertList(ProfileList list, String state, String note) {
        assertThat(list.state()).hasToString(state);
        assertThat(list.note()).contains(note);
    }
}
