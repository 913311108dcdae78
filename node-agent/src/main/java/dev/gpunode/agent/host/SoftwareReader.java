package dev.gpunode.agent.host;

import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.core.host.Containerd;
import dev.gpunode.core.host.Installed;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.nvidia.Toolkit;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;

/** Finds the driver, toolkit and container runtime that a host has installed, from their files alone. */
record SoftwareReader(HostFiles files, HostPaths paths) {
    private static final List<String> CDI_DIRECTORIES = List.of("etc/cdi", "run/cdi", "var/run/cdi");
    private static final Pattern CDI_KIND =
            Pattern.compile("(^kind|\"kind\")\\s*:\\s*[\"']?nvidia\\.com/gpu[\"']?\\s*(,|}|$)");

    Installed read(ModuleIndex modules, boolean hasConnectX) {
        var os = files.text("etc/os-release")
                .or(() -> files.text("usr/lib/os-release"))
                .flatMap(Installed::osIn);
        var driverRoot = driverRoot(modules.hasNvidia(), os.orElse("").startsWith("talos"));
        var runtimes = new RuntimeReader(files, paths).read();
        var cdiHook = files.exists(Toolkit.USUAL_CDI_HOOK)
                ? Optional.of(Toolkit.USUAL_CDI_HOOK)
                : find(Toolkit.CDI_HOOK_PROGRAMS, driverRoot);
        return new Installed(
                os.orElse(null),
                files.text("proc/sys/kernel/osrelease").orElse(null),
                driverRoot.orElse(null),
                driverRoot.filter(root -> has(root, Nvidia.VGPU_DAEMON)).isPresent(),
                find(Toolkit.RUNTIME_PROGRAMS, driverRoot).isPresent() || hasRuntimeElsewhere(runtimes.containerd()),
                hasCdiSpecs(),
                cdiHook.orElse(null),
                runtimes,
                new DriverSupportReader(files).read(modules, driverRoot, os.orElse(""), hasConnectX));
    }

    private Optional<String> driverRoot(boolean moduleInstalled, boolean talos) {
        if (paths.driverRoot() != null && (moduleInstalled || has(paths.driverRoot(), Nvidia.SMI))) {
            return Optional.of(paths.driverRoot());
        }
        var usual = Nvidia.DRIVER_ROOTS.stream().filter(root -> has(root, Nvidia.SMI));
        return usual.findFirst()
                .or(() -> moduleInstalled ? Optional.of("/") : Optional.empty())
                .map(root -> talos ? "/usr/local" : root);
    }

    private boolean has(String root, String program) {
        return files.findProgram(root, program).isPresent();
    }

    private Optional<String> find(List<String> programs, Optional<String> driverRoot) {
        var roots = List.of("/", "/usr/local", driverRoot.orElse("/"));
        return programs.stream()
                .flatMap(program -> roots.stream().flatMap(root -> files.findProgram(root, program).stream()))
                .findFirst();
    }

    /** A toolkit in an unusual directory is found through the runtime handler that names it. */
    private boolean hasRuntimeElsewhere(Containerd containerd) {
        var sections = containerd.config().files().stream().flatMap(file -> file.plugins().values().stream());
        var programs = sections.flatMap(settings -> settings.handlers().values().stream());
        return programs.filter(Toolkit::isRuntime)
                .anyMatch(it -> !Toolkit.isFromImage(it) && it.startsWith("/") && files.exists(it));
    }

    /** A runtime loads only the specs whose names end in .json or .yaml. */
    private boolean hasCdiSpecs() {
        return CDI_DIRECTORIES.stream()
                .flatMap(files::children)
                .filter(path -> (path.endsWith(".json") || path.endsWith(".yaml")) && !files.isDirectory(path))
                .anyMatch(path -> files.grep(path, CDI_KIND.asPredicate()).count() > 0);
    }
}
