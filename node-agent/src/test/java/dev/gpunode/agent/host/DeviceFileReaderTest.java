package dev.gpunode.agent.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.host.DeviceFiles.Node;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DeviceFileReaderTest {
    private static final String GPU = "0000:41:00.0";

    @TempDir
    Path root;

    private HostTree host;

    @BeforeEach
    void aHostDriverThatHasJustLoaded() {
        host = new HostTree(root)
                .device(GPU, "10de:2330", "030200", "nvidia", 14)
                .file("proc/driver/nvidia/gpus/" + GPU + "/information", "Device Minor: \t 3")
                .file("proc/devices", "Character devices:\n  1 mem\n195 nvidia-frontend\n236 nvidia-caps\n");
    }

    private DeviceFiles read() {
        return new HostReader(new MountedFiles(root)).read(HostPaths.DEFAULTS).deviceFiles();
    }

    @Test
    void namesTheModuleAndTheNodesThatAreMissing() {
        assertThat(read().lacksUvm()).isTrue();

        host.file("sys/module/nvidia_uvm/refcnt", "0")
                .file("proc/devices", "195 nvidia\n195 nvidiactl\n510 nvidia-uvm\n");

        assertThat(read().lacksUvm()).isFalse();
        assertThat(read().missing())
                .containsExactly(
                        new Node("/dev/nvidiactl", 195, 255),
                        new Node("/dev/nvidia-modeset", 195, 254),
                        new Node("/dev/nvidia3", 195, 3),
                        new Node("/dev/nvidia-uvm", 510, 0),
                        new Node("/dev/nvidia-uvm-tools", 510, 1));
    }

    @Test
    void everyNodeNeedsALinkThatLeadsSomewhere() {
        List.of("nvidiactl", "nvidia-modeset", "nvidia3", "nvidia-caps/nvidia-cap21")
                .forEach(name -> host.file("dev/" + name, ""));
        host.link("dev/char/195:3", "/run/nvidia/driver/dev/nvidia3").link("dev/char/195:255", "../nvidiactl");

        var unlinked = read().unlinked();
        assertThat(unlinked)
                .extracting(Node::link)
                .containsExactly("dev/char/195:254", "dev/char/195:3", "dev/char/236:21");

        unlinked.forEach(node -> new MountedFiles(root).createLink(node.link(), node.path()));
        assertThat(read().unlinked()).isEmpty();
    }
}
