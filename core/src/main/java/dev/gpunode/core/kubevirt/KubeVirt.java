package dev.gpunode.core.kubevirt;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The settings of the cluster's KubeVirt.
 *
 * @param own the list in the KubeVirt resource, which is the one in effect
 * @param owner the name of the HyperConverged resource whose operator overwrites the spec of the KubeVirt resource
 * @param source the list to edit, which is the owner's list if there is an owner. It is null while the owner cannot be read
 * @param rescan the value of {@link Rescan#ANNOTATION}
 * @param troubles why the entries of a policy cannot be written, by the name of the policy
 */
public record KubeVirt(
        AllowList own,
        @Nullable String owner,
        @Nullable AllowList source,
        MdevHandling mdevs,
        @Nullable String rescan,
        Map<String, String> troubles) {
    public static KubeVirt of(JsonNode resource, List<AllowList> hyperConverged) {
        var own = AllowList.of(AllowList.Form.KUBEVIRT, resource);
        var owner = ownerOf(resource.path("metadata"));
        var neighbors = hyperConverged.stream().filter(list -> list.namespace().equals(own.namespace()));
        var owning = neighbors.filter(list -> list.name().equals(owner)).findFirst();
        var source = owner == null ? own : owning.orElse(null);
        var rescan = resource.at("/metadata/annotations").path(Rescan.ANNOTATION);
        return new KubeVirt(own, owner, source, MdevHandling.of(resource), rescan.textValue(), Map.of());
    }

    /** A restore from a backup can drop the owner reference. The labels of hco-operator then still name the owner. */
    private static @Nullable String ownerOf(JsonNode metadata) {
        for (var reference : metadata.path("ownerReferences")) {
            if (reference.path("kind").asText().equals("HyperConverged")) {
                return reference.path("name").asText();
            }
        }
        var labels = metadata.path("labels");
        boolean owned = labels.path("app.kubernetes.io/managed-by").asText().equals("hco-operator");
        return owned ? labels.path("app").asText("kubevirt-hyperconverged") : null;
    }

    public KubeVirt with(Map<String, String> newTroubles) {
        return new KubeVirt(own, owner, source, mdevs, rescan, newTroubles);
    }

    /** Whether both give a node the same conditions. KubeVirt often updates its own status, which must not reconcile every node. */
    public boolean isAlikeForNodes(KubeVirt other) {
        boolean sameSource = source == null || other.source == null
                ? source == null && other.source == null
                : source.hasSameEntries(other.source)
                        && PermittedDeviceOwnership.isReadable(source)
                                == PermittedDeviceOwnership.isReadable(other.source);
        return sameSource && own.hasSameEntries(other.own) && mdevs.equals(other.mdevs);
    }

    /** Tells an admin how to stop this release of KubeVirt from managing mediated devices. */
    String howToKeepMdevs() {
        if (owner != null) {
            var setting = source != null && source.form() == AllowList.Form.HYPERCONVERGED_V1
                    ? "spec.virtualization.mediatedDevicesConfiguration.enabled: false"
                    : "spec.featureGates.disableMDevConfiguration: true";
            return "Set " + setting + " in HyperConverged " + own.namespace() + "/" + owner + ".";
        }
        var byField = "set spec.configuration.mediatedDevicesConfiguration.enabled: false";
        var byGate = "add " + MdevHandling.GATE + " to spec.configuration.developerConfiguration.featureGates";
        var advice = switch (mdevs.version()) {
            case BEFORE_1_8 -> byGate;
            case SINCE_1_8 -> byField;
            case UNKNOWN -> byField + ", or before KubeVirt 1.8 " + byGate;
        };
        return "In " + own + ", " + advice + ".";
    }
}
