package dev.gpunode.core.kubevirt;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;

/**
 * An entry of KubeVirt's permittedHostDevices.
 *
 * @param external whether a device plugin advertises the resource instead of KubeVirt
 */
public record PermittedDevice(boolean mediated, String selector, String resourceName, boolean external) {
    public static final String MEDIATED = "mediatedDevices";
    public static final String PCI = "pciHostDevices";

    static PermittedDevice of(AllowList.Form form, boolean mediated, JsonNode stored) {
        var selector = stored.path(form.selectorField(mediated)).asText();
        boolean external = stored.path("externalResourceProvider").asBoolean();
        return new PermittedDevice(
                mediated, selector, stored.path("resourceName").asText(), external);
    }

    /** KubeVirt ignores the case of a device ID, and reads a space in a type's name as an underscore. */
    boolean selectsSameAs(PermittedDevice other) {
        return mediated == other.mediated
                && selector.replace(' ', '_').equalsIgnoreCase(other.selector.replace(' ', '_'));
    }

    String list() {
        return mediated ? MEDIATED : PCI;
    }

    ObjectNode json(AllowList.Form form) {
        var entry = JsonNodeFactory.instance.objectNode().put(form.selectorField(mediated), selector);
        return entry.put("resourceName", resourceName).put("externalResourceProvider", external);
    }

    /** The entry in a form that an admin can paste into the resource. */
    String yaml(AllowList.Form form) {
        return "{" + form.selectorField(mediated) + ": \"" + selector + "\", resourceName: " + resourceName
                + ", externalResourceProvider: " + external + "}";
    }
}
