package dev.gpunode.agent.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.node.GpuFeatures;
import dev.gpunode.core.cluster.GfdLabels;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class GfdFileReaderTest {
    @TempDir
    Path root;

    @Test
    void aNewTimestampOrOrderIsNoChange() {
        var reader = new GfdFileReader(new MountedFiles(root));
        var host = new HostTree(root);
        assertThat(reader.read()).isEmpty();

        host.file(GfdLabels.FILE, "nvidia.com/gfd.timestamp=1\nnvidia.com/gpu.count=2\nnvidia.com/gpu.replicas=1");
        var first = reader.read().orElseThrow();
        host.file(GfdLabels.FILE, "nvidia.com/gpu.replicas=1\nnvidia.com/gpu.count=2\nnvidia.com/gfd.timestamp=2");
        assertThat(reader.read()).contains(first);

        host.file(GfdLabels.FILE, "nvidia.com/gpu.replicas=4");
        assertThat(reader.read()).contains(new GpuFeatures(Map.of("nvidia.com/gpu.replicas", "4")));
    }

    @Test
    void aFileThatIsTooLongEmptyOrUnreadableGivesNoLabels() throws IOException {
        var reader = new GfdFileReader(new MountedFiles(root));
        var host = new HostTree(root);

        host.file(GfdLabels.FILE, "nvidia.com/gpu.count=2\n".repeat(3000));
        assertThat(reader.read()).isEmpty();
        host.file(GfdLabels.FILE, "");
        assertThat(reader.read()).isEmpty();
        Files.delete(root.resolve(GfdLabels.FILE));
        Files.createDirectory(root.resolve(GfdLabels.FILE));
        assertThat(reader.read()).isEmpty();
    }
}
