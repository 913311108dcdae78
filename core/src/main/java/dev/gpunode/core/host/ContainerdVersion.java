package dev.gpunode.core.host;

import static java.lang.Integer.parseInt;

import dev.gpunode.core.nvidia.Patterns;
import java.util.Optional;
import java.util.regex.Pattern;

/** A release of containerd. Releases differ in how they read the same files. */
public record ContainerdVersion(int major, int minor, int patch) {
    private static final Pattern REPORTED = Pattern.compile("^containerd://v?([0-9]{1,4}(\\.[0-9]{1,4}){2})");

    /** Reads a Node's containerRuntimeVersion, such as containerd://1.7.2-k3s1. */
    public static Optional<ContainerdVersion> in(String reported) {
        var parts = Patterns.firstGroup(REPORTED, reported).map(it -> it.split("\\.", -1));
        return parts.map(it -> new ContainerdVersion(parseInt(it[0]), parseInt(it[1]), parseInt(it[2])));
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
