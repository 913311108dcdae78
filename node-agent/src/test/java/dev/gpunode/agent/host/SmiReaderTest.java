package dev.gpunode.agent.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.Mig;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.function.Predicate;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Eight GPUs, and an nvidia-smi that only moves the clock. */
class SmiReaderTest {
    private static final String FIRST = "0000:10:00.0";

    @TempDir
    Path root;

    private Host host;
    private SmiReader reader;
    private Duration elapsed = Duration.ZERO;
    private Duration perQuery = Duration.ZERO;
    private Predicate<List<String>> hangs = arguments -> false;

    @BeforeEach
    void eightGpus() {
        var tree = new HostTree(root).file("usr/bin/nvidia-smi", "x");
        for (int i = 0; i < 8; i++) {
            tree.device("0000:1" + i + ":00.0", "10de:2330", "030200", "nvidia", i);
        }
        tree.file("sys/module/nvidia_vgpu_vfio/refcnt", "0");
        var files = new MountedFiles(root);
        host = new HostReader(files).read(HostPaths.DEFAULTS);
        reader = new SmiReader(files, new SmiGuard(this::smi, () -> elapsed.toNanos()));
    }

    private String smi(String driverRoot, List<String> arguments) throws IOException {
        if (hangs.test(arguments)) {
            elapsed = elapsed.plusSeconds(20);
            throw new IOException("nvidia-smi did not answer within 20 seconds");
        }
        elapsed = elapsed.plus(perQuery);
        return arguments.contains("vgpu") ? "vGPU Type ID : 0x1\nName : NVIDIA H100-80C\n" : "Disabled, Disabled\n";
    }

    /** A pass of the agent reads the host up to three times. */
    private Host pass(Duration longest) throws InterruptedException {
        var start = elapsed;
        var read = host;
        for (int i = 0; i < 3; i++) {
            read = reader.complete(host, false, Instant.EPOCH.plus(elapsed));
        }
        assertThat(elapsed.minus(start)).isLessThanOrEqualTo(longest);
        elapsed = elapsed.plusSeconds(5);
        return read;
    }

    @Test
    void aPassWaitsForOneHangHoweverManyGpusHangAndEachSaysWhy() throws InterruptedException {
        hangs = arguments -> true;

        var why = "nvidia-smi did not answer within 20 seconds when it was asked about GPU " + FIRST;
        assertThat(pass(Duration.ofSeconds(20)).mig().values()).hasSize(8).containsOnly(new Mig.Unreadable(why, true));
        pass(Duration.ZERO);
    }

    @Test
    void theListingOfVgpuTypesIsGuardedToo() throws InterruptedException {
        hangs = arguments -> arguments.contains("vgpu");

        assertThat(pass(Duration.ofSeconds(20)).mig().values()).hasSize(8).hasOnlyElementsOfType(Mig.Unreadable.class);
    }

    @Test
    void oneHungGpuDoesNotHideTheOthersForGood() throws InterruptedException {
        hangs = arguments -> arguments.contains(FIRST);
        pass(Duration.ofSeconds(20));

        for (int round = 0; round < 6; round++) {
            elapsed = elapsed.plusMinutes(2);
            assertThat(pass(Duration.ofSeconds(20)).mig())
                    .hasSize(8)
                    .allSatisfy((gpu, mig) ->
                            assertThat(mig instanceof Mig.Unreadable).isEqualTo(gpu.equals(PciAddress.parse(FIRST))));
        }
    }

    @Test
    void slowAnswersAreCollectedOverSeveralPasses() throws InterruptedException {
        perQuery = Duration.ofSeconds(19);
        var read = host;
        for (int i = 0; i < 8; i++) {
            read = pass(Duration.ofSeconds(45));
        }
        assertThat(read.mig().values()).hasSize(8).hasOnlyElementsOfType(Mig.Capable.class);
    }
}
