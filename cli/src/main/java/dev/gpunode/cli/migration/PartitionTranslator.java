package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.policy.GpuRule;
import dev.gpunode.cli.migration.DeviceConfig.Entry;
import dev.gpunode.cli.migration.DeviceConfig.Kind;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.core.nvidia.VgpuType;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Translates a vGPU or MIG configuration into a policy's workload and GPU rules. */
record PartitionTranslator(DeviceConfig config, Notes notes) {
    /** The schema's limit for spec.gpus. */
    private static final int MAX_RULES = 32;

    private static final Pattern MIG_BACKED = Pattern.compile("-[1-7]-[0-9]+[A-Z]+$");

    /**
     * Returns nothing if a policy cannot express the whole configuration. It is never imported in part.
     *
     * @param present the device ids on the policy's nodes, or no ids if they are unknown
     */
    Optional<ObjectNode> fields(Set<DeviceId> present) {
        // NVIDIA's managers apply the last entry that matches, and a policy applies the first.
        var rules = new ArrayList<Entry>();
        Entry catchAll = null;
        for (int i = config.entries().size() - 1; i >= 0 && catchAll == null; i--) {
            var entry = config.entries().get(i);
            var ids = entry.ids().stream()
                    .filter(id -> present.isEmpty() || present.contains(id))
                    .toList();
            if (entry.indexes().isEmpty() && entry.ids().isEmpty()) {
                catchAll = entry;
            } else if (!ids.isEmpty() || entry.ids().isEmpty()) {
                rules.add(new Entry(entry.indexes(), ids, entry.bySubsystem(), entry.partitioned(), entry.counts()));
            }
        }
        var problem = rules.size() > MAX_RULES
                ? Optional.of(tooManyRules(rules.size(), !present.isEmpty()))
                : problemOf(Stream.concat(rules.stream(), Stream.ofNullable(catchAll))
                        .toList());
        if (problem.isPresent()) {
            notes.lost(config.setting(), problem.get());
            return Optional.empty();
        }
        var models = rules.stream().flatMap(rule -> rule.ids().stream()).distinct();
        if (present.isEmpty() && models.count() > 1) {
            notes.check(
                    config.setting(),
                    "A policy waits until each of its deviceIds is found on one of its nodes."
                            + " Remove the ids that you do not have, or also import your Nodes and GpuNodes.");
        }
        var fields = withWorkload(JsonNodeFactory.instance.objectNode(), catchAll);
        for (var rule : rules) {
            var match = Serializer.tree(new GpuRule.Match(List.of(), rule.indexes(), rule.ids()));
            withWorkload(fields.withArrayProperty("gpus").addObject().set("match", match), rule);
        }
        return Optional.of(fields);
    }

    private static String tooManyRules(int rules, boolean modelsKnown) {
        var remedy = modelsKnown
                ? "Split it by node."
                : "To keep only your GPU models, also import your Nodes and GpuNodes: kubectl get nodes,gpunodes -o yaml";
        return "It needs " + rules + " rules, and a policy allows at most " + MAX_RULES + ". " + remedy;
    }

    private Optional<String> problemOf(List<Entry> entries) {
        boolean mig = config.kind() == Kind.MIG;
        if (entries.isEmpty()) {
            return Optional.of("Its filters match no GPU on the nodes that use it.");
        }
        if (entries.stream().anyMatch(Entry::bySubsystem)) {
            return Optional.of("A rule cannot match a subsystem id. Select those GPUs by address or index.");
        }
        if (!mig && entries.stream().anyMatch(PartitionTranslator::mixesSizes)) {
            return Optional.of("gpunode cannot mix sizes of time-sliced vGPUs on one GPU. Use one size for each GPU.");
        }
        if (entries.stream()
                .anyMatch(entry -> entry.partitioned() && entry.counts().isEmpty())) {
            return Optional.of("A policy cannot " + (mig ? "enable MIG with no instance." : "give a GPU zero vGPUs."));
        }
        return Optional.empty();
    }

    /** The agent rejects such an entry, because it does not enable NVIDIA's mixed-size mode. */
    private static boolean mixesSizes(Entry entry) {
        var sizes = entry.counts().keySet().stream()
                .filter(type -> !MIG_BACKED.matcher(type).find())
                .flatMap(type -> VgpuType.memoryOf(type).stream());
        return sizes.distinct().count() > 1;
    }

    /** A GPU that no entry matches is left unchanged. */
    private ObjectNode withWorkload(ObjectNode fields, @Nullable Entry entry) {
        fields.put("workload", config.kind() == Kind.MIG ? "Container" : entry == null ? "Unmanaged" : "Vgpu");
        return entry == null ? fields : fields.set(config.kind().field, Serializer.tree(entry.counts()));
    }
}
