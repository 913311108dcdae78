package dev.gpunode.lab.e2e.scenarios.harness;

import static dev.gpunode.lab.e2e.scenarios.harness.Workloads.PAUSED;

import dev.gpunode.core.journal.Journal;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.Taint;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** One version of a Node. The public names are spelt out, so that renaming one in the product fails a test. */
public record NodeView(Node node) {
    public static final String JOURNAL = "gpunode.dev/journal";
    public static final String TAINT = "gpunode.dev/transition";

    public static final String PRODUCT = "nvidia.com/gpu.product";
    public static final String GPU_PRESENT = "nvidia.com/gpu.present";

    public String name() {
        return node.getMetadata().getName();
    }

    public String bootId() {
        return node.getStatus().getNodeInfo().getBootID();
    }

    public Map<String, String> labels() {
        return node.getMetadata().getLabels();
    }

    /** nvidia.com/gpu.present and the labels of GPU Feature Discovery, which follow a moment after the node is Ready. */
    public Map<String, String> gpuLabels() {
        var labels = new TreeMap<>(labels());
        labels.keySet()
                .removeIf(
                        key -> !key.matches(
                                "nvidia.com/(gpu[.](?!deploy[.])|cuda[.]|mig-|mps[.]|mig[.](capable|strategy)|vgpu[.]present).*"));
        return labels;
    }

    public Map<String, String> otherLabels() {
        var labels = new TreeMap<>(labels());
        labels.keySet().removeAll(gpuLabels().keySet());
        return labels;
    }

    public Map<String, String> annotations() {
        return node.getMetadata().getAnnotations();
    }

    public List<Taint> taints() {
        return node.getSpec().getTaints();
    }

    /** The grant that our taint names. */
    public Optional<String> taint() {
        return taints().stream()
                .filter(taint ->
                        taint.getKey().equals(TAINT) && taint.getEffect().equals("NoSchedule"))
                .map(Taint::getValue)
                .findFirst();
    }

    public boolean quarantined() {
        return taints().stream()
                .anyMatch(taint -> taint.getKey().equals("gpunode.dev/unhealthy")
                        && taint.getEffect().equals("NoSchedule"));
    }

    /** Readable or not. */
    public boolean hasJournal() {
        return annotations().containsKey(JOURNAL);
    }

    public Optional<Journal> journal() {
        return Journal.read(annotations().get(JOURNAL)).readable();
    }

    public boolean acting() {
        return journal().filter(Journal::acting).isPresent();
    }

    public List<String> paused() {
        return labels().keySet().stream()
                .filter(key -> labels().get(key).equals(PAUSED))
                .toList();
    }

    public boolean released() {
        return taint().isEmpty() && !hasJournal() && paused().isEmpty();
    }

    @Override
    public String toString() {
        return "%s@%s taint=%s journal=%s acting=%s paused=%s"
                .formatted(name(), node.getMetadata().getResourceVersion(), taint(), hasJournal(), acting(), paused());
    }
}
