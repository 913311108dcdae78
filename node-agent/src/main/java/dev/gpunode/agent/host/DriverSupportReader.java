package dev.gpunode.agent.host;

import dev.gpunode.core.host.DriverSupport;
import dev.gpunode.core.host.DriverSupport.NetworkDriver;
import dev.gpunode.core.nvidia.NvSwitch;
import dev.gpunode.core.operand.Subscription;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;

/** Reads what decides whether an NVIDIA driver can work on a host. */
record DriverSupportReader(HostFiles files) {
    private static final List<String> LIBRARY_DIRECTORIES = List.of(
            "usr/lib/x86_64-linux-gnu",
            "usr/lib/aarch64-linux-gnu",
            "usr/lib64",
            "usr/lib",
            "lib64",
            "lib",
            "glibc/usr/lib");
    private static final Pattern LIBRARY = Pattern.compile("/libnvidia-ml\\.so\\.([0-9]{3,}(\\.[0-9]+)+)$");
    private static final String SECURE_BOOT =
            "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";

    /** An EFI variable's value follows four bytes of attributes. */
    private static final int EFI_VALUE = 4;

    DriverSupport read(ModuleIndex modules, Optional<String> driverRoot, String os, boolean hasConnectX) {
        var versions = driverRoot.map(this::libraryVersions).orElse(List.of());
        var subscription = Subscription.filesOf(os).stream().filter(files::exists);
        return new DriverSupport(
                modules.lacksNvidia(),
                versions,
                signatureRule().orElse(null),
                subscription.toList(),
                hasConnectX ? networkDriver() : NetworkDriver.NO_ADAPTER);
    }

    private NetworkDriver networkDriver() {
        if (files.exists("run/mellanox/drivers/.driver-ready")) {
            return NetworkDriver.READY_IN_CONTAINER;
        }
        return files.exists("sys/module/" + NvSwitch.BRIDGE_DRIVER) ? NetworkDriver.LOADED : NetworkDriver.NOT_LOADED;
    }

    /** Programs load libnvidia-ml.so.1, which links to the file that has the version in its name. */
    private List<String> libraryVersions(String driverRoot) {
        var links = LIBRARY_DIRECTORIES.stream().map(directory -> driverRoot + "/" + directory + "/libnvidia-ml.so.1");
        var libraries = links.filter(files::exists).map(link -> files.path(link).toString());
        var versions = libraries.flatMap(path -> LIBRARY.matcher(path).results());
        return versions.map(name -> name.group(1)).distinct().toList();
    }

    /** Secure Boot takes effect through lockdown, so the firmware is asked only if lockdown cannot be read. */
    private Optional<String> signatureRule() {
        if (files.holds("sys/module/module/parameters/sig_enforce", "Y")) {
            return Optional.of("module.sig_enforce is set");
        }
        var lockdown = files.text("sys/kernel/security/lockdown");
        if (lockdown.isPresent()) {
            return lockdown.filter(modes -> !modes.contains("[none]"))
                    .map(modes -> "it is in lockdown, as it is under Secure Boot");
        }
        try {
            return files.head(SECURE_BOOT, EFI_VALUE + 1)
                    .filter(bytes -> bytes.length > EFI_VALUE && bytes[EFI_VALUE] == 1)
                    .map(bytes -> "Secure Boot is on");
        } catch (UncheckedIOException e) {
            // The firmware may fail this read. Only a warning depends on it.
            return Optional.empty();
        }
    }
}
