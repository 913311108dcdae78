package dev.gpunode.core.node;

import dev.gpunode.api.Messages;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuFeatures;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.cluster.GfdLabels;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeFeatureDiscovery;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.discovery.DiscoveryResult;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.stored.Stored;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * Maintains nvidia.com/gpu.present, and the labels of GPU Feature Discovery that the agent reports. It adds labels that are absent,
 * and changes or removes only its {@link OwnLabels}.
 */
final class GpuLabels {
    private static final Plan NOTHING = new Plan(NodeChange.NONE, Map.of());

    private final ManagedNode managed;
    private final NodeView node;

    /** @param held the name of the policy that keeps each label from changing */
    private record Plan(NodeChange change, Map<String, String> held) {}

    private GpuLabels(ManagedNode managed) {
        this.managed = managed;
        this.node = managed.node();
    }

    static Optional<NodeAction> update(ManagedNode managed) {
        var change = new GpuLabels(managed).plan().change;
        return change.labels().isEmpty()
                ? Optional.empty()
                : Optional.of(new NodeAction.PatchNode(
                        change,
                        "update the GPU labels " + Messages.some(change.labels().keySet())));
    }

    /** Returns a sentence about the labels that keep an earlier value, or an empty text if there is none. */
    static String noteOnHeldLabels(ManagedNode managed) {
        var held = new GpuLabels(managed).plan().held;
        return held.isEmpty()
                ? ""
                : " Label %s keeps its earlier value, because the nodeSelector of policy %s depends on it."
                        .formatted(Messages.some(held.keySet()), Messages.some(held.values()));
    }

    /** Nothing changes during a transition, so that no patch conflicts with the agent's. */
    private Plan plan() {
        if (node.hasJournal() || managed.skew().isPresent()) {
            return NOTHING;
        }
        var reported = reported();
        var differing = differingKeys(reported);
        if (differing.isEmpty()) {
            return NOTHING;
        }
        var stored = OwnLabels.recordedOn(node);
        return stored instanceof Stored.Unreadable<OwnLabels>
                ? NOTHING
                : plan(differing, wanted(reported), stored.readable().orElse(OwnLabels.NONE));
    }

    private Plan plan(Set<String> differing, Map<String, String> wanted, OwnLabels recorded) {
        var own = recorded.stillOwnedOn(node);
        var models = models();
        // A label must not go on describing GPUs that have all been replaced.
        boolean replaced =
                !models.isEmpty() && !recorded.models().isEmpty() && Collections.disjoint(models, recorded.models());
        var change = NodeChange.NONE;
        var held = new TreeMap<String, String>();
        for (var key : differing) {
            var current = node.labels().get(key);
            var next = wanted.get(key);
            if (Objects.equals(current, next) || !(current == null ? mayAdd(key) : own.containsKey(key))) {
                continue;
            }
            var holder = replaced ? Optional.<String>empty() : selectors().dependingOn(key, current, next);
            if (holder.isPresent()) {
                held.put(key, holder.get());
            } else {
                change = change.label(key, next);
                own.compute(key, (same, old) -> next);
            }
        }
        return new Plan(change.labels().isEmpty() ? change : new OwnLabels(own, models).storeWith(change), held);
    }

    /** Returns the labels that GPU Feature Discovery has written, or null if it runs and the agent has not reported any. */
    private @Nullable Map<String, String> reported() {
        var report = managed.status().report();
        if (report == null) {
            return managed.needsAgent() ? null : Map.of();
        }
        // An agent that fails before its first report does not know what the node runs.
        if (report.applied() == null && !report.blockers().isEmpty()) {
            return null;
        }
        return GfdLabels.areWrittenOn(node, report.applied())
                ? Optional.ofNullable(report.features())
                        .map(GpuFeatures::labels)
                        .orElse(null)
                : Map.of();
    }

    /** This runs for every decision, so it neither parses the record nor validates the report. */
    private Set<String> differingKeys(@Nullable Map<String, String> reported) {
        var keys = new TreeSet<String>();
        boolean hasRecord = node.annotations().containsKey(WellKnownKeys.LABELS);
        if (node.labels().containsKey(WellKnownKeys.GPU_PRESENT) ? hasRecord && isLeft() : hasGpus() && !isLeft()) {
            keys.add(WellKnownKeys.GPU_PRESENT);
        }
        if (reported == null) {
            return keys;
        }
        reported.forEach((key, value) -> {
            if (!value.equals(node.labels().get(key)) && GfdLabels.isKey(key)) {
                keys.add(key);
            }
        });
        if (hasRecord) {
            node.labels().keySet().stream()
                    .filter(key -> !reported.containsKey(key) && GfdLabels.isKey(key))
                    .forEach(keys::add);
        }
        return keys;
    }

    /** Whoever controls a node can forge its report, so the labels are validated again. */
    private Map<String, String> wanted(@Nullable Map<String, String> reported) {
        var wanted = new TreeMap<>(GfdLabels.valid(Objects.requireNonNullElse(reported, Map.of())));
        if (!isLeft()) {
            wanted.put(WellKnownKeys.GPU_PRESENT, "true");
        }
        return wanted;
    }

    /** NFD reads the same file, and removes the labels during a pause. It does not set nvidia.com/gpu.present. */
    private boolean mayAdd(String key) {
        return key.equals(WellKnownKeys.GPU_PRESENT) || !NodeFeatureDiscovery.runsOn(node);
    }

    private boolean hasGpus() {
        return DiscoveryResult.GPU.isRecordedOn(node)
                || managed.reports(report -> !report.gpus().isEmpty());
    }

    /** A restored node loses nvidia.com/gpu.present, unless it had the label from discovery or a policy looks for it. */
    private boolean isLeft() {
        return managed.isRestored()
                && !DiscoveryResult.GPU.isRecordedOn(node)
                && selectors()
                        .dependingOn(WellKnownKeys.GPU_PRESENT, "true", null)
                        .isEmpty();
    }

    private List<DeviceId> models() {
        var gpus = managed.report().map(AgentReport::gpus).orElse(List.of());
        return gpus.stream().map(GpuInfo::deviceId).distinct().toList();
    }

    private LabelSelectors selectors() {
        return new LabelSelectors(node, managed.selection().existing());
    }
}
