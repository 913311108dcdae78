package dev.gpunode.core.host;

import java.util.List;

/**
 * What is still missing of the files under /dev that containers need. NVIDIA's driver creates none of them by itself.
 *
 * @param lacksUvm the driver is loaded without nvidia_uvm, which CUDA needs
 * @param missing the device nodes of a host driver that do not exist
 * @param unlinked the nodes with no link in /dev/char. Without one, systemd takes a container's access to the device away at
 *     its next reload
 */
public record DeviceFiles(boolean lacksUvm, List<Node> missing, List<Node> unlinked) {
    public static final DeviceFiles COMPLETE = new DeviceFiles(false, List.of(), List.of());

    /** A character device, by its absolute path on the host. */
    public record Node(String path, int major, int minor) {
        public String link() {
            return "dev/char/" + major + ":" + minor;
        }
    }

    public boolean isComplete() {
        return equals(COMPLETE);
    }
}
