package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.DriverOptions;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** Reads the files that configure a driver container. Source: the scripts nvidia-driver in NVIDIA/gpu-driver-container. */
final class DriverInputs {
    private static final List<String> MODULES = List.of("nvidia", "nvidia-uvm", "nvidia-modeset", "nvidia-peermem");
    private static final List<String> LICENSE = List.of("/drivers/gridd.conf", "/drivers/ClientConfigToken/");
    private static final List<String> UBUNTU = List.of("/etc/apt/sources.list.d/", "/usr/local/share/ca-certificates/");
    private static final List<String> RED_HAT = List.of("/etc/yum.repos.d/", "/etc/pki/ca-trust/extracted/pem/");

    private DriverInputs() {}

    /** The script joins the lines of each module's file into one line of modprobe.d. The tag says which OS the image has. */
    static DriverOptions read(Map<String, String> files, String tag) {
        if (files.isEmpty()) {
            return DriverOptions.NONE;
        }
        var parameters = new TreeMap<String, String>();
        for (var module : MODULES) {
            var text = files.get("/drivers/" + module + ".conf");
            if (text != null) {
                parameters.put(module.replace('-', '_'), text.lines().collect(Collectors.joining(" ")));
            }
        }
        var directories = tag.matches(".*-(rhel|rhcos|rocky)[0-9.]+") ? RED_HAT : UBUNTU;
        var used = new TreeMap<>(files);
        used.keySet()
                .removeIf(path -> directories.stream().noneMatch(path::startsWith)
                        && LICENSE.stream().noneMatch(path::startsWith));
        return new DriverOptions(parameters, used);
    }

    /** The lab's keyword in a repository or a certificate makes the download of the kernel's headers fail. */
    static boolean areBroken(DriverOptions options) {
        return options.files().values().stream().anyMatch(text -> text.contains("broken"));
    }
}
