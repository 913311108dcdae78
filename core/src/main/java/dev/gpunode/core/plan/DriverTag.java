package dev.gpunode.core.plan;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.policy.DriverSettings;
import dev.gpunode.core.host.Installed;
import dev.gpunode.core.nvidia.DriverImages;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * Judges the version that a policy gives for a managed driver. NVIDIA tags its images VERSION-OS, or BRANCH-KERNEL-OS if they
 * are precompiled.
 *
 * @param field the policy's field that holds the settings, such as spec.driver
 */
record DriverTag(String where, Installed installed, DriverSettings settings, String field) {
    private static final Pattern OS = Pattern.compile(
            "-((ubuntu|debian|rhel|rhcos|rocky|centos|almalinux|ol|fedora|sles|sl-micro|amzn|azurelinux|flatcar)[0-9][0-9.]*)$");
    private static final Pattern BRANCH = Pattern.compile("^([0-9]{3})(?![0-9])");

    /** The release branch of a driver version or tag, such as 580. */
    static Optional<Integer> branchOf(String version) {
        return BRANCH.matcher(version).results().findFirst().map(found -> Integer.valueOf(found.group(1)));
    }

    /** True for a version that is a whole tag, because it already ends in an OS. */
    boolean isWhole() {
        return namedOs().isPresent();
    }

    Optional<StatusReason> blocker() {
        var version = version();
        var os = installed.os();
        var named = namedOs().orElse(null);
        // NVIDIA also tags its RHEL images with the minor release.
        if (named != null && os != null && !named.equals(os) && !named.startsWith(os + ".")) {
            return refusal(
                    "is an image for " + named + ", but " + where + " runs " + os,
                    "Leave the OS out, and each node adds its own.");
        }
        if (named != null
                && settings.precompiled()
                && installed.kernel() != null
                && !version.endsWith("-" + installed.kernel() + "-" + named)) {
            return refusal(
                    "is not an image for kernel " + installed.kernel() + ", which " + where + " runs",
                    "Give only the driver's branch, and each node adds its kernel and OS.");
        }
        var branch = branchOf(version).orElse(null);
        if (branch == null || !settings.image().equals(DriverImages.REPOSITORY)) {
            return Optional.empty();
        }
        if (settings.precompiled() && version.startsWith(branch + ".")) {
            return refusal(
                    "is a full version, but NVIDIA tags the precompiled images that " + where + " needs by branch",
                    "Set it to \"" + branch + "\", or unset " + field + ".precompiled.");
        }
        if (!settings.precompiled() && (version.equals(branch.toString()) || version.equals(branch + "-" + named))) {
            return refusal(
                    "is a branch, but NVIDIA tags the images that compile the driver on " + where + " by full version",
                    "Give a full version of the form " + branch + ".X.Y, or set " + field + ".precompiled: true.");
        }
        return Optional.empty();
    }

    private Optional<String> namedOs() {
        return Optional.ofNullable(installed.os())
                .filter(os -> version().endsWith("-" + os))
                .or(() -> OS.matcher(version()).results().findFirst().map(found -> found.group(1)));
    }

    private String version() {
        return Objects.requireNonNullElse(settings.version(), "");
    }

    private Optional<StatusReason> refusal(String cause, String remedy) {
        return Optional.of(StatusReason.of(
                Reason.INVALID_DRIVER_VERSION,
                field + ".version " + version() + " " + cause + ". Nothing was changed. " + remedy));
    }
}
