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
 * @param permitted that field, whole
 * @param ledger the text of the resource's {@link PermittedDeviceOwnership#ANNOTATION}
 */
public record AllowList(
        Form form,
        String namespace,
        String name,
        String uid,
        String resourceVersion,
        JsonNode permitted,
        @Nullable String ledger) {

    /** The kinds of resource that have such a list, each with the place and the spelling that it uses. */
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
        return new AllowList(
                form,
                metadata.path("namespace").asText(),
                metadata.path("name").asText(),
                metadata.path("uid").asText(),
                metadata.path("resourceVersion").asText(),
                resource.at(form.pointer()),
                metadata.path("annotations")
                        .path(PermittedDeviceOwnership.ANNOTATION)
                        .textValue());
    }

    /** Those in force. */
    List<PermittedDevice> entries() {
        return read(false).toList();
    }

    /** A HyperConverged resource takes each selector once, and an entry that is disabled there is the admin's refusal. */
    boolean hasRoomFor(PermittedDevice entry, List<PermittedDevice> inForce) {
        return form == Form.KUBEVIRT
                || Stream.concat(inForce.stream(), read(true)).noneMatch(entry::selectsSameAs);
    }

    /** A merge patch that changes nothing yet, and is conditional on the version that was read. */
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
