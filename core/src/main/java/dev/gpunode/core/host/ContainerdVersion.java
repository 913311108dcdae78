package dev.gpunode.core.host;

import java.util.Optional;
import java.util.regex.Pattern;

/** A release of containerd. Releases differ in how they read the same files. */
public record ContainerdVersion(int major, int minor, int patch) {
    private static final Pattern REPORTED =
            Pattern.compile("^containerd://v?([0-9]{1,4})\\.([0-9]{1,4})\\.([0-9]{1,4})");

    /** Reads a Node's containerRuntimeVersion, such as containerd://1.7.2-k3s1. */
    public static Optional<ContainerdVersion> in(String reported) {
        return REPORTED.matcher(reported)
                .results()
                .findFirst()
                .map(found -> new ContainerdVersion(
                        Integer.parseInt(found.group(1)),
                        Integer.parseInt(found.group(2)),
                        Integer.parseInt(found.group(3))));
    }

    public boolean supportsCdi() {
        return isAtLeast(1, 7, 0);
    }

    public boolean enablesCdiByDefault() {
        return isAtLeast(2, 0, 0);
    }

    boolean isAtLeast(int otherMajor, int otherMinor, int otherPatch) {
        if (major != otherMajor) {
            return major > otherMajor;
        }
        return minor == otherMinor ? patch >= otherPatch : minor > otherMinor;
    }
}
