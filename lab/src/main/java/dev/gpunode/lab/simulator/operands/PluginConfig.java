package dev.gpunode.lab.simulator.operands;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.lab.simulator.kubelet.Program.Crash;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The sharing settings in the CONFIG_FILE of the device plugin, GPU Feature Discovery and the MPS control daemon. Source: api/config/v1 in
 * NVIDIA/k8s-device-plugin.
 *
 * @param strategy none, time-slicing or mps
 * @param replicas by the name that the resource has when it is not shared
 */
record PluginConfig(String strategy, boolean renames, boolean oneEach, Map<String, Integer> replicas) {
    static final PluginConfig NONE = new PluginConfig("none", false, false, Map.of());

    /** The sweep starts the same few programs millions of times. */
    private static final Map<String, PluginConfig> PARSED = new ConcurrentHashMap<>();

    /** The program crashes if the file is missing or invalid. */
    static PluginConfig of(SimulatedOperand operand) {
        var path = operand.variable("CONFIG_FILE");
        if (path.isEmpty()) {
            return NONE;
        }
        var text = operand.file(path.get())
                .orElseThrow(() ->
                        new Crash("error opening config file: open " + path.get() + ": no such file or directory"));
        return PARSED.computeIfAbsent(text, PluginConfig::parse);
    }

    boolean usesMps() {
        return strategy.equals("mps");
    }

    int replicasOf(String resource) {
        return replicas.getOrDefault(resource, 1);
    }

    String advertisedName(String resource) {
        return renames && replicas.containsKey(resource) ? resource + ".shared" : resource;
    }

    private static PluginConfig parse(String text) {
        var file = tree(text);
        if (!file.path("version").asText("v1").equals("v1")) {
            throw new Crash("unknown version: " + file.path("version").asText());
        }
        boolean mps = file.path("sharing").has("mps");
        var sharing = file.path("sharing").path(mps ? "mps" : "timeSlicing");
        if (sharing.isMissingNode()) {
            return NONE;
        }
        var replicas = new TreeMap<String, Integer>();
        for (var resource : sharing.path("resources")) {
            var name = resource.path("name").asText();
            replicas.put(
                    name.contains("/") ? name : "nvidia.com/" + name,
                    resource.path("replicas").asInt());
        }
        if (replicas.isEmpty() || replicas.values().stream().anyMatch(count -> count < 2)) {
            throw new Crash(replicas.isEmpty() ? "no resources specified" : "number of replicas must be >= 2");
        }
        boolean oneEach = sharing.path("failRequestsGreaterThanOne").asBoolean(mps);
        return new PluginConfig(
                mps ? "mps" : "time-slicing", sharing.path("renameByDefault").asBoolean(), oneEach, replicas);
    }

    private static JsonNode tree(String text) {
        try {
            var yaml = new KubernetesSerialization();
            return yaml.convertValue(yaml.unmarshal(text, Map.class), JsonNode.class);
        } catch (RuntimeException e) {
            throw new Crash("error parsing config file: " + e.getMessage());
        }
    }
}
