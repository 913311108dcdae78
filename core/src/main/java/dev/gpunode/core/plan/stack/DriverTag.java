package dev.gpunode.core.plan.stack;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.policy.DriverSettings;
import dev.gpunode.core.host.Installed;
import dev.gpunode.core.nvidia.DriverImages;
import dev.gpunode.core.nvidia.Patterns;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Validates the version of a managed driver. NVIDIA tags its images VERSION-OS, or BRANCH-KERNEL-OS if they are precompiled.
 *
 * @param field the field of the policy that has the settings, such as spec.driver
 */
public record DriverTag(String where, Installed installed, DriverSettings settings, String field) {
    private static final Pattern OS = Pattern.compile(
            "-((ubuntu|debian|rhel|rhcos|rocky|centos|almalinux|ol|fedora|sles|sl-micro|amzn|azurelinux|flatcar)[0-9][0-9.]*)$");
    private static final Pattern BRANCH = Pattern.compile("^([0-9]{3})(?![0-9])");

    /** Returns the release branch of a driver version or tag, such as 580. */
    public static Optional<Integer> branchOf(String version) {
        return Patterns.firstGroup(BRANCH, version).map(Integer::valueOf);
    }

    /** Whether the version is a complete tag, because it already ends with an OS. */
    boolean namesOs() {
        return namedOs() != null;
    }

    Optional<StatusReason> problem() {
        var version = version();
        var os = installed.os();
        var kernel = installed.kernel();
        var named = namedOs();
        // NVIDIA also tags its RHEL images with the minor release.
        if (named != null && os != null && !named.equals(os) && !named.startsWith(os + ".")) {
            return invalid("an image for %s, but %s runs %s. Leave the OS out, and each node adds its own."
                    .formatted(named, where, os));
        }
        if (named != null
                && settings.precompiled()
                && kernel != null
                && !version.endsWith("-" + kernel + "-" + named)) {
            return invalid("""
                    not an image for kernel %s, which %s runs. Give only the driver's branch, and each node adds its \
                    kernel and OS.""".formatted(kernel, where));
        }
        var branch = branchOf(version).map(String::valueOf).orElse(null);
        if (branch == null || !settings.image().equals(DriverImages.REPOSITORY)) {
            return Optional.empty();
        }
        if (settings.precompiled() && version.startsWith(branch + ".")) {
            return invalid("""
                    a full version, but NVIDIA tags the precompiled images that %s needs by branch. Set it to "%s", or \
                    unset %s.precompiled.""".formatted(where, branch, field));
        }
        if (!settings.precompiled() && (version.equals(branch) || version.equals(branch + "-" + named))) {
            return invalid("""
                    a branch, but NVIDIA tags the images that compile the driver on %s by full version. Give a full \
                    version of the form %s.X.Y, or set %s.precompiled: true.""".formatted(where, branch, field))
                    .map(problem -> problem.with(Remedy.set(field + ".precompiled", "true")));
        }
        return Optional.empty();
    }

    private @Nullable String namedOs() {
        var os = installed.os();
        var known = Patterns.firstGroup(OS, version()).orElse(null);
        return os != null && version().endsWith("-" + os) ? os : known;
    }

    private String version() {
        return Objects.toString(settings.version(), "");
    }

    private Optional<StatusReason> invalid(String whatItIs) {
        var message = field + ".version " + version() + " is " + whatItIs;
        return StackResolver.problem(Reason.INVALID_DRIVER_VERSION, Remedy.edit(field + ".version"), message);
    }
}
