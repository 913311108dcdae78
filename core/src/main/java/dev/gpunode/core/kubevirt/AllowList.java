package dev.gpunode.core.kubevirt;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The permittedHostDevices of one resource.
 *
 * @param permitted the whole value of that field
 * @param ownership the value of the resource's {@link PermittedDeviceOwnership#ANNOTATION}
 */
public record AllowList(
        Form form,
        String namespace,
        String name,
        String uid,
        String resourceVersion,
        JsonNode permitted,
        @Nullable String ownership) {

    /** The kinds of resource that have such a list. They differ in the path of the list and in the name of the PCI selector. */
    public enum Form {
        KUBEVIRT("KubeVirt", "kubevirt.io", "v1", "spec.configuration", "pciVendorSelector"),
        HYPERCONVERGED_V1("HyperConverged", "hco.kubevirt.io", "v1", "spec.virtualization", "pciDeviceSelector"),
        HYPERCONVERGED_V1BETA1("HyperConverged", "hco.kubevirt.io", "v1beta1", "spec", "pciDeviceSelector");

        private final String kind;
        private final String group;
        private final String version;
        private final String parent;
        private final String pciSelector;

        Form(String kind, String group, String version, String parent, String pciSelector) {
            this.kind = kind;
            this.group = group;
            this.version = version;
            this.parent = parent;
            this.pciSelector = pciSelector;
        }

        public String kind() {
            return kind;
        }

        public String group() {
            return group;
        }

        public String version() {
            return version;
        }

        String field() {
            return parent + ".permittedHostDevices";
        }

        String pointer() {
            return "/" + field().replace('.', '/');
        }

        String selectorField(boolean mediated) {
            return mediated ? "mdevNameSelector" : pciSelector;
        }
    }

    public static AllowList of(Form form, JsonNode resource) {
        var metadata = resource.path("metadata");
        var ownership = metadata.path("annotations").path(PermittedDeviceOwnership.ANNOTATION);
        return new AllowList(
                form,
                metadata.path("namespace").asText(),
                metadata.path("name").asText(),
                metadata.path("uid").asText(),
                metadata.path("resourceVersion").asText(),
                resource.at(form.pointer()),
                ownership.textValue());
    }

    /** The entries that are not disabled. */
    List<PermittedDevice> entries() {
        return read(false).toList();
    }

    /** A HyperConverged resource accepts each selector only once. A disabled entry there means that the admin refuses the device. */
    boolean hasRoomFor(PermittedDevice entry, List<PermittedDevice> enabled) {
        return form == Form.KUBEVIRT
                || Stream.concat(enabled.stream(), read(true)).noneMatch(entry::selectsSameAs);
    }

    /** Whether both are the same resource, and list the same devices. */
    boolean hasSameEntries(AllowList other) {
        return form == other.form && toString().equals(other.toString()) && permitted.equals(other.permitted);
    }

    /** An empty merge patch that is conditional on the version that was read. */
    ObjectNode newPatch() {
        var patch = JsonNodeFactory.instance.objectNode();
        patch.putObject("metadata").put("resourceVersion", resourceVersion);
        return patch;
    }

    static boolean isDisabled(JsonNode stored) {
        return stored.path("disabled").asBoolean();
    }

    private Stream<PermittedDevice> read(boolean disabled) {
        return Stream.of(true, false)
                .flatMap(mediated -> permitted
                        .path(mediated ? PermittedDevice.MEDIATED : PermittedDevice.PCI)
                        .valueStream()
                        .filter(stored -> isDisabled(stored) == disabled)
                        .map(stored -> PermittedDevice.of(form, mediated, stored)));
    }

    @Override
    public String toString() {
        return form.kind + " " + namespace + "/" + name;
    }
}
