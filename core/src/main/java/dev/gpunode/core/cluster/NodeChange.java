package dev.gpunode.core.cluster;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.fabric8.kubernetes.api.model.Taint;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * An edit of a Node. An empty value removes its key.
 *
 * @param taints the whole new list, or null to keep the current list
 */
public record NodeChange(
        Map<String, Optional<String>> labels,
        Map<String, Optional<String>> annotations,
        @Nullable List<Taint> taints) {

    public static final NodeChange NONE = new NodeChange(Map.of(), Map.of(), null);

    private static final ObjectMapper JSON = new ObjectMapper();

    public NodeChange label(String key, @Nullable String value) {
        return new NodeChange(plus(labels, key, value), annotations, taints);
    }

    public NodeChange annotate(String key, @Nullable String value) {
        return new NodeChange(labels, plus(annotations, key, value), taints);
    }

    public NodeChange withTaints(List<Taint> newTaints) {
        return new NodeChange(labels, annotations, newTaints);
    }

    /** A merge patch that the API server refuses if the Node has changed since it was read. */
    public String asPatchOn(NodeView node) {
        var patch = JSON.createObjectNode();
        var metadata = patch.putObject("metadata").put("resourceVersion", node.resourceVersion());
        labels.forEach((key, value) -> metadata.withObjectProperty("labels").put(key, value.orElse(null)));
        annotations.forEach(
                (key, value) -> metadata.withObjectProperty("annotations").put(key, value.orElse(null)));
        if (taints != null) {
            patch.putObject("spec").set("taints", JSON.valueToTree(taints));
        }
        return patch.toString();
    }

    private static Map<String, Optional<String>> plus(
            Map<String, Optional<String>> edits, String key, @Nullable String value) {
        var more = new TreeMap<>(edits);
        more.put(key, Optional.ofNullable(value));
        return more;
    }
}
