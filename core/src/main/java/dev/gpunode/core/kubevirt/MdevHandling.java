package dev.gpunode.core.kubevirt;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Whether virt-handler manages mediated devices. If it does, then at each heartbeat it removes every mdev whose type it was neither
 * told to make nor told that another plugin provides.
 *
 * @param hasSwitch whether this KubeVirt has mediatedDevicesConfiguration.enabled, which came with 1.8; null if its version is unknown
 * @param configuration its mediatedDevicesConfiguration
 */
public record MdevHandling(boolean on, @Nullable Boolean hasSwitch, JsonNode configuration) {
    private static final String GATE = "DisableMDEVConfiguration";
    private static final Pattern VERSION = Pattern.compile("v?([0-9]{1,4})\\.([0-9]{1,4})\\b.*");

    static MdevHandling of(JsonNode kubeVirt) {
        var version =
                VERSION.matcher(kubeVirt.at("/status/observedKubeVirtVersion").asText());
        Boolean hasSwitch = null;
        if (version.matches()) {
            int major = Integer.parseInt(version.group(1));
            hasSwitch = major > 1 || (major == 1 && Integer.parseInt(version.group(2)) >= 8);
        }
        var configuration = kubeVirt.at("/spec/configuration/mediatedDevicesConfiguration");
        var enabled = configuration.path("enabled");
        // Where the switch is set, it overrules the feature gate.
        boolean on = enabled.isBoolean() && !Boolean.FALSE.equals(hasSwitch)
                ? enabled.asBoolean()
                : kubeVirt.at("/spec/configuration/developerConfiguration/featureGates")
                        .valueStream()
                        .noneMatch(gate -> gate.asText().equals(GATE));
        return new MdevHandling(on, hasSwitch, configuration);
    }

    /** Whether the mdevs of the type with that name would be removed from a node with those labels. */
    boolean removes(String type, List<PermittedDevice> permitted, Map<String, String> labels) {
        var name = type.replace(' ', '_');
        return on
                && !typesFor(labels).contains(name)
                && permitted.stream()
                        .noneMatch(entry -> entry.mediated()
                                && entry.external()
                                && entry.selector().replace(' ', '_').equals(name));
    }

    /** The types of the rules that select a node replace the cluster's. */
    private List<String> typesFor(Map<String, String> labels) {
        var own = configuration
                .path("nodeMediatedDeviceTypes")
                .valueStream()
                .filter(rule -> rule.path("nodeSelector")
                        .propertyStream()
                        .allMatch(label -> label.getValue().asText().equals(labels.get(label.getKey()))))
                .flatMap(rule -> typesIn(rule).stream())
                .toList();
        return own.isEmpty() ? typesIn(configuration) : own;
    }

    private static List<String> typesIn(JsonNode rule) {
        var types = rule.path("mediatedDeviceTypes");
        return (types.isEmpty() ? rule.path("mediatedDevicesTypes") : types)
                .valueStream()
                .map(JsonNode::asText)
                .toList();
    }

    /** How to turn the handling off in this release of KubeVirt. */
    String remedy(KubeVirt kubeVirt) {
        var source = kubeVirt.source();
        if (kubeVirt.owner() != null) {
            return "Set "
                    + (source != null && source.form() == AllowList.Form.HYPERCONVERGED_V1
                            ? "spec.virtualization.mediatedDevicesConfiguration.enabled: false"
                            : "spec.featureGates.disableMDevConfiguration: true")
                    + " in HyperConverged " + kubeVirt.own().namespace() + "/" + kubeVirt.owner() + ".";
        }
        var bySwitch = "set spec.configuration.mediatedDevicesConfiguration.enabled: false";
        var byGate = "add " + GATE + " to spec.configuration.developerConfiguration.featureGates";
        var advice =
                hasSwitch == null ? bySwitch + ", or before KubeVirt 1.8 " + byGate : hasSwitch ? bySwitch : byGate;
        return "In " + kubeVirt.own() + ", " + advice + ".";
    }
}
