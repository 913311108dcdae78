package dev.gpunode.core.host;

import dev.gpunode.core.nvidia.Patterns;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * What the host's own packages provide.
 *
 * @param os as driver images spell it, such as ubuntu24.04
 * @param driverRoot where a host driver is, whether or not it is loaded
 * @param vgpuManager whether that driver is the one for vGPU hosts
 * @param toolkit whether the host has NVIDIA's container runtime or its hook
 * @param cdiHook the host's program that CDI specs can name as their hook
 */
public record Installed(
        @Nullable String os,
        @Nullable String kernel,
        @Nullable String driverRoot,
        boolean vgpuManager,
        boolean toolkit,
        boolean cdiSpecs,
        @Nullable String cdiHook,
        Runtimes runtimes,
        DriverSupport support) {

    private static final Set<String> BY_MAJOR_VERSION = Set.of("rhel", "rocky", "ol");

    public static Optional<String> osIn(String osRelease) {
        return field(osRelease, "ID")
                .flatMap(id -> field(osRelease, "VERSION_ID")
                        .map(version ->
                                id + (BY_MAJOR_VERSION.contains(id) ? version.replaceFirst("\\..*", "") : version)));
    }

    private static Optional<String> field(String osRelease, String name) {
        return Patterns.firstGroup(Pattern.compile("(?m)^" + name + "=[\"']?([A-Za-z0-9._-]+)[\"']?\\s*$"), osRelease);
    }
}
