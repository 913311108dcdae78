package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.core.input.BadInputException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One configuration file of NVIDIA's device plugin. The format is that of api/config/v1 in NVIDIA/k8s-device-plugin.
 *
 * @param setting names the file in notes
 * @param migStrategy empty if the file does not set it
 * @param flags the other flags that have an effect under GPU Operator
 */
record PluginConfig(
        String setting, String migStrategy, @Nullable Replication sharing, List<Flag> flags) {
    /** The replicas are by resource name. Each count is at least 2. */
    record Replication(
            boolean mps, boolean rename, @Nullable Boolean failRequestsGreaterThanOne, Map<String, Integer> replicas) {}

    /** A flag, as the environment variable that has the same effect. */
    record Flag(Part part, String variable, String value) {}

    private static final Map<String, String> VARIABLES = Map.of(
            "flags.gdrcopyenabled", "GDRCOPY_ENABLED",
            "flags.gdsenabled", "GDS_ENABLED",
            "flags.mofedenabled", "MOFED_ENABLED",
            "flags.devicediscoverystrategy", "DEVICE_DISCOVERY_STRATEGY",
            "flags.plugin.shareddevicesallocationpolicy", "SHARED_DEVICES_ALLOCATION_POLICY",
            "flags.gfd.notimestamp", "GFD_NO_TIMESTAMP",
            "flags.gfd.machinetypefile", "GFD_MACHINE_TYPE_FILE",
            "imex.channelids", "IMEX_CHANNEL_IDS",
            "imex.required", "IMEX_REQUIRED");

    /** These flags connect the plugin to the rest of the stack. A variable takes precedence over the file. */
    private static final String SET_BY_THE_OPERATOR =
            "flags\\.(failoniniterror|mpsroot|nvidia(driver|dev)root|usenodefeatureapi"
                    + "|plugin\\.(passdevicespecs|device(list|id)strategy|cdiannotationprefix|nvidiactkpath|containerdriverroot)"
                    + "|gfd\\.(oneshot|sleepinterval|outputfile))";

    private static final String IGNORED = "The device plugin ignores it, also under GPU Operator.";
    private static final Pattern SHARING = Pattern.compile("(?i)(timeSlicing|mps)[\\\\\"']*:");

    static boolean mentionsSharing(JsonNode data) {
        var text = data.toString();
        return text.contains("sharing") && SHARING.matcher(text).find();
    }

    /** Whether a document with no kind is such a file. */
    static boolean isFile(JsonNode document) {
        var keys = document.propertyStream().map(Map.Entry::getKey).toList();
        return (keys.contains("sharing") || keys.contains("flags"))
                && List.of("version", "flags", "sharing", "resources", "imex").containsAll(keys);
    }

    /** Parses an entry of a ConfigMap, which is YAML text or a map. */
    static PluginConfig parse(JsonNode entry, String setting, Notes notes) {
        var documents = HelmValues.documents(entry, setting);
        if (documents.size() > 1 || !documents.stream().allMatch(JsonNode::isObject)) {
            throw new BadInputException(
                    setting + ": must be one configuration of the device plugin; check its indentation");
        }
        // The plugin matches these keys without regard to case.
        var values = new TreeMap<String, JsonNode>(String.CASE_INSENSITIVE_ORDER);
        documents.forEach(document -> document.forEachEntry((key, value) -> flatten(key, value, values)));
        return ImportContext.within(setting, () -> of(values, setting, notes.renaming(key -> setting + "." + key)));
    }

    private static void flatten(String path, JsonNode node, Map<String, JsonNode> values) {
        if (node.isObject() && !path.matches("(?i)resources|sharing\\.(timeSlicing|mps)")) {
            node.forEachEntry((key, value) -> flatten(path + "." + key, value, values));
        } else if (!node.isNull()) {
            values.put(path, node);
        }
    }

    private static PluginConfig of(Map<String, JsonNode> values, String setting, Notes notes) {
        var strategy = "";
        var flags = new ArrayList<Flag>();
        var sharing = new ArrayList<Replication>();
        for (var entry : values.entrySet()) {
            var path = entry.getKey();
            var value = entry.getValue();
            var key = path.toLowerCase(Locale.ROOT);
            var variable = VARIABLES.get(key);
            if (key.equals("version")) {
                require(value.asText().matches("v1|"), "version: must be v1");
            } else if (key.equals("flags.migstrategy")) {
                strategy = value.asText().strip();
                require(strategy.matches("none|single|mixed"), path + ": must be none, single or mixed");
            } else if (key.matches("sharing\\.(timeslicing|mps)")) {
                sharing.add(replication(path, value, notes));
            } else if (variable != null) {
                var items = value.isArray() ? value.valueStream() : Stream.of(value);
                var text = items.map(JsonNode::asText).collect(Collectors.joining(","));
                flags.add(new Flag(
                        key.startsWith("flags.gfd.") ? Part.FEATURE_DISCOVERY : Part.DEVICE_PLUGIN, variable, text));
            } else if (key.matches(SET_BY_THE_OPERATOR)) {
                notes.dropped(
                        path, "gpunode sets this flag itself, as GPU Operator does. Override it in the operand's env.");
            } else {
                require(!key.equals("sharing"), path + ": must contain timeSlicing or mps; check its indentation");
                notes.check(path, IGNORED);
            }
        }
        // The keys are sorted, so mps is first. The plugin also prefers it.
        sharing.removeIf(replication -> replication.replicas.isEmpty());
        if (sharing.size() > 1) {
            notes.check("sharing.timeSlicing", "A node can use only one way of sharing, and import chose MPS.");
        }
        return new PluginConfig(setting, strategy, sharing.isEmpty() ? null : sharing.get(0), flags);
    }

    private static Replication replication(String path, JsonNode section, Notes notes) {
        require(
                section.path("resources").path(0).isObject(),
                path + ".resources: must be a list of names with replicas");
        reportIgnored(path, section, Set.of("resources", "renameByDefault", "failRequestsGreaterThanOne"), notes);
        var replicas = new TreeMap<String, Integer>();
        for (var resource : section.path("resources")) {
            var fields = new GpuOperatorSettings(resource, false);
            var name = fields.text("name").orElse("");
            int count = fields.number("replicas").orElse(0);
            require(!name.isEmpty() && count > 0, path + ".resources: each entry needs a name and at least 2 replicas");
            reportIgnored(path + ".resources", resource, Set.of("name", "replicas"), notes);
            var qualified = name.contains("/") ? name : "nvidia.com/" + name;
            var setting = path + ".resources." + qualified;
            if (!qualified.matches("nvidia\\.com/(gpu|mig-.+)")) {
                notes.check(setting, "The device plugin has no resource of this name, so the entry shares nothing.");
            } else if (count == 1) {
                notes.check(
                        setting, "The device plugin rejects 1 replica. In the policy, this resource is not shared.");
            } else {
                replicas.merge(qualified, count, Math::max);
            }
        }
        var options = new GpuOperatorSettings(section, false);
        return new Replication(
                path.equalsIgnoreCase("sharing.mps"),
                options.flag("renameByDefault").orElse(false),
                options.flag("failRequestsGreaterThanOne").orElse(null),
                replicas);
    }

    private static void reportIgnored(String path, JsonNode object, Set<String> known, Notes notes) {
        object.forEachEntry((key, value) -> {
            if (!known.contains(key)
                    && !(key.equals("devices") && value.asText().equals("all"))) {
                notes.check(path + "." + key, IGNORED);
            }
        });
    }

    private static void require(boolean valid, String problem) {
        if (!valid) {
            throw new BadInputException(problem);
        }
    }
}
