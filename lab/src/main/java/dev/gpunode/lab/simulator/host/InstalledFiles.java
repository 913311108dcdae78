package dev.gpunode.lab.simulator.host;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** What the distribution's packages put on the disk. */
final class InstalledFiles {
    static final String INSTALL_LINES = "etc/modprobe.d/nvidia.conf";

    private InstalledFiles() {}

    static void render(Tree tree, Hardware hardware, Modules modules) {
        tree.directory("run");
        tree.directory("var/lib");
        var os = hardware.os();
        tree.file("etc/os-release", "ID=%s\nVERSION_ID=\"%s\"\n".formatted(os.id(), os.version()));
        if (os.layout() != OperatingSystem.Layout.TALOS) {
            tree.file("usr/bin/systemctl", "");
        }
        var runtimeSettings = os.isCrio() ? "[crio]\n" : "version = 2\n";
        if (hardware.gpuDriver() == Hardware.GpuDriver.NVIDIA) {
            var programs = os.layout().programs;
            List.of("nvidia-smi", "nvidia-persistenced", "nvidia-ctk", "nvidia-container-runtime")
                    .forEach(program -> tree.file(programs + "/" + program, ""));
            runtimeSettings += os.nvidiaHandler("/" + programs + "/nvidia-container-runtime");
        }
        if (hardware.gpuDriver() == Hardware.GpuDriver.VGPU_MANAGER) {
            List.of("bin/nvidia-smi", "bin/nvidia-vgpu-mgr", "bin/nvidia-vgpud", "lib/nvidia/sriov-manage")
                    .forEach(program -> tree.file("usr/" + program, ""));
        }
        if (hardware.hasFabricManager()) {
            tree.file(os.layout().programs + "/nv-fabricmanager", "");
        }
        runtimeFiles(tree, os, runtimeSettings);
        if (hardware.has(Hardware.Trait.DEBIAN_PACKAGES)) {
            tree.file("usr/sbin/modprobe", "");
            tree.file(INSTALL_LINES, "install nvidia modprobe -i nvidia-current $CMDLINE_OPTS\n");
        }
        if (os.cdiSpecs()) {
            tree.file("etc/cdi/nvidia.yaml", "cdiVersion: 0.5.0\nkind: nvidia.com/gpu\n");
        }
        moduleIndexes(tree, modules);
    }

    private static void runtimeFiles(Tree tree, OperatingSystem os, String settings) {
        var mainFile = os.runtimeConfig().substring(1);
        if (os.layout() == OperatingSystem.Layout.K0S) {
            tree.file(mainFile, "# k0s_managed=true\nversion = 2\nimports = [\"/run/k0s/containerd-cri.toml\"]\n");
            if (settings.contains("nvidia")) {
                tree.file("etc/k0s/containerd.d/nvidia.toml", settings);
            }
            return;
        }
        tree.file(mainFile, settings);
        if (os.layout() == OperatingSystem.Layout.MICROK8S) {
            tree.file(OperatingSystem.MICROK8S_TEMPLATE.substring(1), settings);
        }
    }

    private static void moduleIndexes(Tree tree, Modules modules) {
        var aliases = new ArrayList<>(List.of("# Aliases extracted from modules themselves."));
        var dependencies = new ArrayList<String>();
        var builtIn = new ArrayList<String>();
        for (var module : modules.installed()) {
            if (module.start() == KernelModule.Start.BUILT_IN) {
                builtIn.add(module.file());
                continue;
            }
            var needed = needs(module, modules).distinct().map(other -> " " + other.file());
            dependencies.add(module.file() + ":" + String.join("", needed.toList()));
            module.driver().ifPresent(driver -> {
                var bus = driver.kind() == PciDriver.Kind.VFIO ? "vfio_pci" : "pci";
                driver.ids().forEach(id -> aliases.add("alias %s:%s %s".formatted(bus, id.pattern(), module.name())));
            });
        }
        var directory = "lib/modules/" + KernelModule.RELEASE;
        tree.line(directory + "/modules.alias", String.join("\n", aliases));
        tree.line(directory + "/modules.dep", String.join("\n", dependencies));
        tree.line(directory + "/modules.builtin", String.join("\n", builtIn));
    }

    private static Stream<KernelModule> needs(KernelModule module, Modules modules) {
        return module.needs().stream()
                .map(modules::installed)
                .flatMap(needed -> Stream.concat(Stream.of(needed), needs(needed, modules)));
    }
}
