package dev.gpunode.core.host;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A driver container, or what it has left on the host.
 *
 * @param started the record of the last container that went through the gate, until it is cleaned up
 * @param up whether its startup probe has passed
 * @param digest the digest of the driver that was installed last
 * @param files the regular files that it has left
 * @param mounts the mounts at or under the driver root
 * @param setFirmwarePath whether the kernel looks for firmware under the driver root
 */
public record DriverContainer(
        Running running,
        @Nullable String started,
        boolean gateOpen,
        boolean up,
        @Nullable String digest,
        List<String> files,
        List<Mount> mounts,
        boolean setFirmwarePath) {

    public enum Running {
        NO,
        OURS,
        FOREIGN
    }

    public DriverContainer withoutDigest() {
        return new DriverContainer(running, started, gateOpen, up, null, files, mounts, setFirmwarePath);
    }

    public DriverContainer withOutermostMount() {
        var outermost = Mount.outermost(mounts).stream().toList();
        return new DriverContainer(running, started, gateOpen, up, digest, files, outermost, setFirmwarePath);
    }

    public boolean leftTraces() {
        return started != null || !files.isEmpty() || !mounts.isEmpty() || setFirmwarePath;
    }
}
