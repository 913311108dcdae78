package dev.gpunode.core.nvidia;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.core.Fuzz;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The layouts are those that NVIDIA documents for Ampere, and that Hopper and Blackwell cards are reported to print. */
class SmiOutputTest {
    private static final String A100_PROFILES = """
            +--------------------------------------------------------------------------+
            | GPU instance profiles:                                                   |
            | GPU   Name          ID    Instances   Memory     P2P    SM    DEC   ENC  |
            |                           Free/Total   GiB              CE    JPEG  OFA  |
            |==========================================================================|
            |   0  MIG 1g.5gb     19     3/7        4.75       No     14     0     0   |
            |                                                          1     0     0   |
            +--------------------------------------------------------------------------+
            |   0  MIG 3g.20gb     9     1/2        19.62      No     42     2     0   |
            |                                                          3     0     0   |
            +--------------------------------------------------------------------------+
            """;
    private static final String H100_PROFILES = """
            +-------------------------------------------------------------------------------+
            | GPU instance profiles:                                                        |
            | GPU   Name               ID    Instances   Memory     P2P    SM    DEC   ENC  |
            |                                Free/Total   GiB              CE    JPEG  OFA  |
            |===============================================================================|
            |   3  MIG 1g.10gb+me      20     1/1        9.75       No     16     1     0   |
            |                                                               1     1     1   |
            +-------------------------------------------------------------------------------+
            |   3  MIG 7g.80gb          0     1/1        79.25      No     132    7     0   |
            |                                                               8     7     1   |
            +-------------------------------------------------------------------------------+
            """;
    private static final String PLACEMENTS = """
            GPU  0 Profile ID 19 Placements: {0,1,2,3,4,5,6}:1
            GPU  0 Profile ID 20 Placements: {0,1,2,3,4,5,6}:1
            GPU  0 Profile ID  9 Placements: {0,4}:4
            GPU  0 Profile ID  0 Placement : {0}:8
            """;
    private static final String INSTANCES = """
            +---------------------------------------------------------+
            | GPU instances:                                          |
            | GPU   Name               Profile  Instance   Placement  |
            |                            ID       ID       Start:Size |
            |=========================================================|
            |   0  MIG 1g.24gb           14        6          9:3     |
            +---------------------------------------------------------+
            |   0  MIG 2g.48gb            5        1          0:6     |
            +---------------------------------------------------------+
            """;
    private static final String COMPUTE = """
            +--------------------------------------------------------------------+
            | Compute instances:                                                 |
            | GPU     GPU       Name             Profile   Instance   Placement  |
            |       Instance                       ID        ID       Start:Size |
            |         ID                                                         |
            |====================================================================|
            |   0      1       MIG 1c.2g.48gb       0         0          0:1     |
            +--------------------------------------------------------------------+
            """;
    private static final String EARLY_COMPUTE = """
            +-------------------------------------------------------+
            | Compute instances:                                    |
            | GPU     GPU       Name             Profile   Instance |
            |       Instance                       ID        ID     |
            |         ID                                            |
            |=======================================================|
            |   0      6       MIG 1g.24gb          0         0     |
            +-------------------------------------------------------+
            """;
    private static final String TYPES = """
            GPU 00000000:41:00.0
                vGPU Type ID                          : 0x37d
                    Name                              : NVIDIA L40-8Q
                    Class                             : Quadro
                    Max Instances Per VM              : 16
                    Max Instances                     : 6
                vGPU Type ID                          : 0x5ee
                    Name                              : NVIDIA RTX Pro 6000 Blackwell DC-2B
                    Max Instances Per GI              : N/A
            """;
    private static final String NO_COMPUTE = "No compute instances found: Not Found\n";

    @Test
    void readsTheModeOfEachKindOfCard() {
        assertThat(SmiOutput.mode("Disabled, Enabled\n")).hasValue(new SmiOutput.Mode(false, true));
        assertThat(SmiOutput.mode("Enabled, Enabled\n")).hasValue(new SmiOutput.Mode(true, true));
        assertThat(SmiOutput.mode("[N/A], [N/A]\n")).isEmpty();
    }

    @Test
    void readsProfilesByTheirTotalAndAgreesWithWhatIsKnownOfTheModel() {
        assertThat(SmiOutput.profiles(A100_PROFILES, PLACEMENTS))
                .hasSize(2)
                .isSubsetOf(MigProfile.knownFor(DeviceId.parse("20b0")));
        assertThat(SmiOutput.profiles(H100_PROFILES, PLACEMENTS))
                .hasSize(2)
                .isSubsetOf(MigProfile.knownFor(DeviceId.parse("2330")));
    }

    @Test
    void readsInstancesWithTheirComputeInstancesInBothLayouts() {
        assertThat(SmiOutput.instances(INSTANCES, COMPUTE))
                .containsExactly(
                        new MigInstance(6, "1g.24gb", 9, List.of()),
                        new MigInstance(1, "2g.48gb", 0, List.of("1c.2g.48gb")))
                .extracting(MigInstance::isWhole)
                .containsExactly(true, false);
        assertThat(SmiOutput.instances(INSTANCES, EARLY_COMPUTE).get(0).computeInstances())
                .containsExactly("1g.24gb");
        assertThat(SmiOutput.instances("No GPU instances found: Not Found\n", NO_COMPUTE))
                .isEmpty();
    }

    @Test
    void findsOnlyOneGpusDevices() {
        var list = """
                GPU 0: NVIDIA A100-PCIE-40GB (UUID: GPU-aa)
                  MIG 1g.5gb Device 0: (UUID: MIG-GPU-aa/7/0)
                GPU 1: NVIDIA H100 80GB HBM3 (UUID: GPU-bb)
                  MIG 3g.40gb     Device  0: (UUID: MIG-cc)
                """;
        assertThat(SmiOutput.migDevices(list, "GPU-aa")).containsExactly("MIG-GPU-aa/7/0");
        assertThat(SmiOutput.migDevices(list, "GPU-bb")).containsExactly("MIG-cc");
    }

    @Test
    void readsTheProfileOfAMigBackedTypeAndHowManyShareAnInstance() {
        var text = """
                vGPU Type ID                          : 0x10
                    Name                              : DC-1-12Q
                    GPU Instance Profile ID           : 47
                    Max Instances Per GI              : 2
                vGPU Type ID                          : 0x11
                    Name                              : A100-7-40C
                    GPU Instance Profile ID           : 0
                vGPU Type ID                          : 0x12
                    Name                              : DC-48Q
                    GPU Instance Profile ID           : N/A
                    Max Instances Per GI              : N/A
                """;
        assertThat(SmiOutput.vgpuTypes(text))
                .map(VgpuType::backing)
                .containsExactly(new VgpuType.Backing(47, 2), new VgpuType.Backing(0, 1), null);
        assertThatIllegalArgumentException().isThrownBy(() -> SmiOutput.vgpuTypes(text.replace(": 2", ": 0")));
    }

    @Test
    void readsVgpuTypesWithOrWithoutACount() {
        assertThat(SmiOutput.vgpuTypes(TYPES))
                .containsExactly(
                        new VgpuType("NVIDIA L40-8Q", "893", 6, null),
                        new VgpuType("NVIDIA RTX Pro 6000 Blackwell DC-2B", "1518", 0, null));
    }

    /** A cut just after a border looks like the end. The agent then finds that the next instance cannot be made. */
    @Test
    void refusesATableThatIsCutAnywhereButAfterARowsBorder() {
        for (int length = 0; length < INSTANCES.length(); length++) {
            var cut = INSTANCES.substring(0, length);
            if (!(cut.endsWith("-+\n") && cut.contains("MIG"))) {
                assertThatIllegalArgumentException().as(cut).isThrownBy(() -> SmiOutput.instances(cut, NO_COMPUTE));
            }
        }
        assertThatIllegalArgumentException()
                .isThrownBy(() -> SmiOutput.profiles(A100_PROFILES, PLACEMENTS.substring(0, 60)));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> SmiOutput.vgpuTypes(TYPES.substring(0, TYPES.indexOf("-8Q"))));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "Failed to initialize NVML: Driver/library version mismatch\n",
                "No MIG-enabled devices found.\n",
                "All done.\n",
                "[Unknown Error], [Unknown Error]\n",
                "Enabled,"
            })
    void neverTakesAnErrorForAnEmptyList(String text) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> SmiOutput.mode(text))
                .withMessageStartingWith("nvidia-smi printed");
        assertThatIllegalArgumentException().isThrownBy(() -> SmiOutput.instances(text, NO_COMPUTE));
        assertThatIllegalArgumentException().isThrownBy(() -> SmiOutput.instances(INSTANCES, text));
        assertThatIllegalArgumentException().isThrownBy(() -> SmiOutput.profiles(text, PLACEMENTS));
        assertThatIllegalArgumentException().isThrownBy(() -> SmiOutput.vgpuTypes(text));
    }

    @Test
    void refusesARowThatItDoesNotKnow() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> SmiOutput.instances(INSTANCES.replace("9:3", "N/A"), NO_COMPUTE))
                .withMessageContaining("1g.24gb");
    }

    @Test
    void readsOrRefusesWhateverIsPrinted() {
        Fuzz.on(H100_PROFILES, text -> SmiOutput.profiles(text, PLACEMENTS), IllegalArgumentException.class);
        Fuzz.on(PLACEMENTS, text -> SmiOutput.profiles(A100_PROFILES, text), IllegalArgumentException.class);
        Fuzz.on(INSTANCES, text -> SmiOutput.instances(text, COMPUTE), IllegalArgumentException.class);
        Fuzz.on(COMPUTE, text -> SmiOutput.instances(INSTANCES, text), IllegalArgumentException.class);
        Fuzz.on(TYPES, SmiOutput::vgpuTypes, IllegalArgumentException.class);
        Fuzz.on("Enabled, Disabled\n", SmiOutput::mode, IllegalArgumentException.class);
        Fuzz.on(
                "GPU 0: A100 (UUID: GPU-a)\n  MIG 1g.5gb Device 0: (UUID: MIG-b)\n",
                text -> SmiOutput.migDevices(text, "GPU-a"),
                IllegalArgumentException.class);
    }
}
