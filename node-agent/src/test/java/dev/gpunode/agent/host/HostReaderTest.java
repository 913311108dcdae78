package dev.gpunode.agent.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.policy.HostPaths;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HostReaderTest {
    private static final String GPU = "0000:41:00.0";

    @TempDir
    Path root;

    /** A read of driver_override would block in the kernel, and stop the agent. */
    @Test
    void leavesTheOverrideOfAGpuAloneWhileItsUnplugWaitsForNvidiasDriver() {
        var tree = new HostTree(root)
                .device(GPU, "10de:1eb1", "030000", null, 14)
                .file("sys/bus/pci/devices/" + GPU + "/driver_override", "vfio-pci");
        var reader = new HostReader(new MountedFiles(root));
        assertThat(reader.inspect(reader.read(HostPaths.DEFAULTS), HostPaths.DEFAULTS)
                        .overrides())
                .hasSize(1);

        tree.file("proc/driver/nvidia/gpus/" + GPU + "/information", "Device Minor: 0");
        assertThat(reader.inspect(reader.read(HostPaths.DEFAULTS), HostPaths.DEFAULTS)
                        .overrides())
                .isEmpty();
    }

    @Test
    void leavesTheOverrideOfAGpuWithVirtualFunctionsAloneWhileAVmRuns() {
        var directory = "sys/bus/pci/devices/" + GPU;
        var tree = new HostTree(root)
                .device(GPU, "10de:26b5", "030200", "nvidia", 14)
                .file(directory + "/driver_override", "nvidia")
                .file(directory + "/sriov_numvfs", "1")
                .link(directory + "/virtfn0", "../0000:41:00.4");
        var reader = new HostReader(new MountedFiles(root));
        assertThat(reader.inspect(reader.read(HostPaths.DEFAULTS), HostPaths.DEFAULTS)
                        .overrides())
                .hasSize(1);

        tree.process(7, "qemu", "/vm").link("proc/7/fd/3", "/dev/vfio/90");
        assertThat(reader.inspect(reader.read(HostPaths.DEFAULTS), HostPaths.DEFAULTS)
                        .overrides())
                .isEmpty();
    }
}
