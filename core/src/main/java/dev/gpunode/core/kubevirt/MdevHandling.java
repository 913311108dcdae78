package dev.gpunode.core.kubevirt;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/**
 * Whether virt-handler manages mediated devices. If it does, it removes mdevs at every heartbeat, except those of a type that it is
 * configured to create or that a device plugin provides.
 *
 * @param configuration KubeVirt's mediatedDevicesConfiguration
 */
public record MdevHandling(boolean on, Version version, JsonNode configuration) {
    static final String GATE = "DisableMDEVConfiguration";

    private static final Pattern VERSION = Pattern.compile("v?([0-9]{1,4})\\.([0-9]{1,4})\\b.*");

    /** KubeVirt 1.8 added the field mediatedDevicesConfiguration.enabled, which overrides the feature gate. */
    public enum Version {
        BEFORE_1_8,
        SINCE_1_8,
        UNKNOWN
    }

    static MdevHandling of(JsonNode kubeVirt) {
        var version = versionOf(kubeVirt.at("/status/observedKubeVirtVersion").asText());
        var configuration = kubeVirt.at("/spec/configuration/mediatedDevicesConfiguration");
        var enabled = configuration.path("enabled");
        var gates = kubeVirt.at("/spec/configuration/developerConfiguration/featureGates");
        boolean on = enabled.isBoolean() && version != Version.BEFORE_1_8
                ? enabled.asBoolean()
                : !texts(gates).contains(GATE);
        return new MdevHandling(on, version, configuration);
    }

    private static Version versionOf(String text) {
        var matcher = VERSION.matcher(text);
        if (!matcher.matches()) {
            return Version.UNKNOWN;
        }
        int major = Integer.parseInt(matcher.group(1));
        boolean recent = major > 1 || (major == 1 && Integer.parseInt(matcher.group(2)) >= 8);
        return recent ? Version.SINCE_1_8 : Version.BEFORE_1_8;
    }

    /** Whether virt-handler would remove the mdevs of this type from a node with these labels. */
    boolean removes(String type, List<PermittedDevice> permitted, Map<String, String> labels) {
        var name = type.replace(' ', '_');
        var provided = permitted.stream().filter(entry -> entry.mediated() && entry.external());
        var selectors = provided.map(entry -> entry.selector().replace(' ', '_'));
        return on && !typesFor(labels).contains(name) && selectors.noneMatch(name::equals);
    }

    /** The types in the rules that select a node replace the cluster's types. */
    private List<String> typesFor(Map<String, String> labels) {
        var types = new ArrayList<String>();
        for (var rule : configuration.path("nodeMediatedDeviceTypes")) {
            var selector = rule.path("nodeSelector").propertyStream();
            if (selector.allMatch(label -> label.getValue().asText().equals(labels.get(label.getKey())))) {
                types.addAll(typesIn(rule));
            }
        }
        return types.isEmpty() ? typesIn(configuration) : types;
    }

    /** KubeVirt accepts two spellings of the field. */
    private static List<String> typesIn(JsonNode rule) {
        var types = rule.path("mediatedDeviceTypes");
        return texts(types.isEmpty() ? rule.path("mediatedDevicesTypes") : types);
    }

    private static List<String> texts(JsonNode array) {
        return array.valueStream().map(JsonNode::asText).toList();
    }
}
