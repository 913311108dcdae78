package dev.gpunode.agent.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.core.host.GpuModels;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PciIdDatabaseTest {
    private static final String DATABASE = """
            # A comment
            1002  Earlier vendor
            \t0001  Not NVIDIA's
            \t26b9  Same number [Wrong]
            10de  NVIDIA Corporation
            \t2302  GH100
            # A comment inside a vendor
            \t2330  GH100[H100 SXM5 80GB]
            \t\t0003 0003  A subsystem

            \t26b9  AD102GL [L40S]
            10df  Later vendor
            \t0002  Not NVIDIA's
            """;

    @TempDir
    Path directory;

    private GpuModels models() {
        return PciIdDatabase.find(
                Map.of("GPUNODE_PCI_IDS", directory.resolve("pci.ids").toString()));
    }

    @ParameterizedTest
    @CsvSource({
        "10de:26b9, NVIDIA L40S",
        "10de:2330, NVIDIA H100 SXM5 80GB",
        "10de:2302, NVIDIA GH100",
        "10de:0001,",
        "10de:0002,",
        "10de:0003,",
        "1002:26b9,"
    })
    void aNameIsTheProductInNvidiasSection(String id, String name) throws IOException {
        Files.writeString(directory.resolve("pci.ids"), DATABASE);

        assertThat(models().nameOf(DeviceId.parse(id))).isEqualTo(Optional.ofNullable(name));
    }

    @Test
    void theFileIsReadOnceForEachModelAndMayBeMissing() throws IOException {
        var file = Files.writeString(directory.resolve("pci.ids"), DATABASE);
        var models = models();
        models.nameOf(DeviceId.parse("26b9"));
        Files.delete(file);

        assertThat(models.nameOf(DeviceId.parse("26b9"))).contains("NVIDIA L40S");
        assertThat(models.nameOf(DeviceId.parse("2330"))).isEmpty();
    }
}
