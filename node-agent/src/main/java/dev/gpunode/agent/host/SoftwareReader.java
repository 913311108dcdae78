package dev.gpunode.agent.host;

import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.core.host.Containerd;
import dev.gpunode.core.host.Installed;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.nvidia.Toolkit;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Finds the driver, toolkit and container runtime that a host has installed, by their files alone. */
record SoftwareReader(HostFiles files, HostPaths paths) {
    private static final List<String> CDI_DIRECTORIES = List.of("etc/cdi", "run/cdi", "var/run/cdi");
    private static final Pattern CDI_KIND =
            Pattern.compile("(^kind|\"kind\")\\s*:\\s*[\"']?nvidia\\.com/gpu[\"']?\\s*(,|}|$)");

    Installed read(ModuleIndex modules) {
        var os = files.text("etc/os-release")
                .or(() -> files.text("usr/lib/os-release"))
                .flatMap(Installed::osIn);
        var driverRoot = driverRoot(modules.hasNvidia(), os.orElse("").startsWith("talos"));
        var runtimes = new RuntimeReader(files, paths).read();
        return new Installed(
                os.orElse(null),
                files.text("proc/sys/kernel/osrelease").orElse(null),
                driverRoot.orElse(null),
                driverRoot.filter(root -> has(root, Nvidia.VGPU_DAEMON)).isPresent(),
                find(Toolkit.RUNTIME_PROGRAMS, driverRoot).isPresent() || hasRuntimeElsewhere(runtimes.containerd()),
                hasCdiSpecs(),
                Optional.of(Toolkit.USUAL_CDI_HOOK)
                        .filter(files::exists)
                        .or(() -> find(Toolkit.CDI_HOOK_PROGRAMS, driverRoot))
                        .orElse(null),
                runtimes,
                new DriverSupportReader(files).read(modules, driverRoot, os.orElse("")));
    }

    private Optional<String> driverRoot(boolean moduleInstalled, boolean talos) {
        if (paths.driverRoot() != null && (moduleInstalled || has(paths.driverRoot(), Nvidia.SMI))) {
            return Optional.of(paths.driverRoot());
        }
        var usual = Nvidia.DRIVER_ROOTS.stream()
                .filter(root -> has(root, Nvidia.SMI))
                .findFirst();
        return usual.or(() -> Optional.of("/").filter(root -> moduleInstalled))
                .map(root -> talos ? "/usr/local" : root);
    }

    private boolean has(String root, String program) {
        return placesOf(root, program).anyMatch(files::exists);
    }

    private Optional<String> find(List<String> programs, Optional<String> driverRoot) {
        return programs.stream()
                .flatMap(program -> Stream.concat(Stream.of("/", "/usr/local"), driverRoot.stream())
                        .flatMap(root -> placesOf(root, program)))
                .filter(files::exists)
                .findFirst();
    }

    private static Stream<String> placesOf(String root, String program) {
        var prefix = root.endsWith("/") ? root : root + "/";
        return Nvidia.PROGRAM_DIRECTORIES.stream().map(directory -> prefix + directory + "/" + program);
    }

    /** A toolkit in an unusual directory is known by the handler that names it. */
    private boolean hasRuntimeElsewhere(Containerd containerd) {
        return containerd.config().files().stream()
                .flatMap(file -> file.plugins().values().stream())
                .flatMap(settings -> settings.handlers().values().stream())
                .anyMatch(program -> Toolkit.isRuntime(program)
                        && !Toolkit.isFromImage(program)
                        && program.startsWith("/")
                        && files.exists(program));
    }

    /** A runtime loads only the specs that end in .json or .yaml. */
    private boolean hasCdiSpecs() {
        return CDI_DIRECTORIES.stream()
                .flatMap(directory -> files.list(directory).stream().map(name -> directory + "/" + name))
                .filter(path -> (path.endsWith(".json") || path.endsWith(".yaml")) && !files.isDirectory(path))
                .anyMatch(path -> !files.lines(path, CDI_KIND.asPredicate())
                        .orElse(List.of())
                        .isEmpty());
    }
}
