package dev.gpunode.lab.simulator.host;

import java.util.Map;

/**
 * What a driver container builds and loads its modules with.
 *
 * @param parameters the arguments of modprobe, by the name of the module
 * @param files the repositories, certificates and license files that the container's script found, by path
 */
public record DriverOptions(Map<String, String> parameters, Map<String, String> files) {
    public static final DriverOptions NONE = new DriverOptions(Map.of(), Map.of());
}
