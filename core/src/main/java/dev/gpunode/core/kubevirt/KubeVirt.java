package dev.gpunode.core.kubevirt;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The cluster's KubeVirt.
 *
 * @param own the list in the KubeVirt resource, which is the one in force
 * @param owner the name of the HyperConverged resource from which its operator writes the whole spec of the KubeVirt resource
 * @param source the list to edit: the owner's if there is one, and null while that cannot be read
 * @param rescan the text of {@link Rescan#ANNOTATION}
 * @param troubles for each policy whose entries cannot be written, why not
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
        var owner = ownerOf(resource.path("metadata")).orElse(null);
        var source = owner == null
                ? own
                : hyperConverged.stream()
                        .filter(list -> list.namespace().equals(own.namespace())
                                && list.name().equals(owner))
                        .findFirst()
                        .orElse(null);
        var rescan =
                resource.at("/metadata/annotations").path(Rescan.ANNOTATION).textValue();
        return new KubeVirt(own, owner, source, MdevHandling.of(resource), rescan, Map.of());
    }

    /** A restore from a backup can drop the reference. That operator's labels then still name the owner. */
    private static Optional<String> ownerOf(JsonNode metadata) {
        var labels = metadata.path("labels");
        return metadata.path("ownerReferences")
                .valueStream()
                .filter(reference -> reference.path("kind").asText().equals("HyperConverged"))
                .map(reference -> reference.path("name").asText())
                .findFirst()
                .or(() -> labels.path("app.kubernetes.io/managed-by").asText().equals("hco-operator")
                        ? Optional.of(labels.path("app").asText("kubevirt-hyperconverged"))
                        : Optional.empty());
    }

    public KubeVirt with(Map<String, String> newTroubles) {
        return new KubeVirt(own, owner, source, mdevs, rescan, newTroubles);
    }

    /** Whether a node's conditions read the same under both. KubeVirt writes its own status often. */
    public boolean isAlikeForNodes(KubeVirt other) {
        return whatNodesRead().equals(other.whatNodesRead());
    }

    private List<Object> whatNodesRead() {
        var edited = Optional.ofNullable(source);
        return List.of(
                own.toString(),
                own.permitted(),
                mdevs,
                edited.map(list -> List.of(
                        list.toString(), list.form(), list.permitted(), PermittedDeviceOwnership.isReadable(list))));
    }
}
