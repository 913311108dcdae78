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

/** A vGPU or MIG configuration, as a policy's workload and rules. */
record PartitionTranslator(DeviceConfig config, List<Note> notes) {
    /** The schema's limit for spec.gpus. */
    private static final int MAX_RULES = 32;

    private static final Pattern MIG_BACKED = Pattern.compile("-[1-7]-[0-9]+[A-Z]+$");

    /**
     * Empty for a configuration that no policy can express; it is never carried over in part.
     *
     * @param present the device ids on the policy's nodes, where those are known
     */
    Optional<ObjectNode> fields(Optional<Set<DeviceId>> present) {
        // The managers let the last entry win, and a policy the first.
        var rules = new ArrayList<Entry>();
        Entry rest = null;
        for (int i = config.entries().size() - 1; i >= 0 && rest == null; i--) {
            var entry = config.entries().get(i);
            var ids = entry.ids().stream()
                    .filter(id -> present.map(known -> known.contains(id)).orElse(true))
                    .toList();
            if (entry.matchesAll()) {
                rest = entry;
            } else if (!ids.isEmpty() || entry.ids().isEmpty()) {
                rules.add(new Entry(entry.indexes(), ids, entry.bySubsystem(), entry.divided(), entry.counts()));
            }
        }
        var obstacle = rules.size() > MAX_RULES
                ? Optional.of(tooManyRules(rules.size(), present.isPresent()))
                : obstacle(
                        Stream.concat(rules.stream(), Stream.ofNullable(rest)).toList());
        if (obstacle.isPresent()) {
            notes.add(Note.lost(config.setting(), obstacle.get()));
            return Optional.empty();
        }
        if (present.isEmpty()
                && rules.stream()
                                .flatMap(rule -> rule.ids().stream())
                                .distinct()
                                .count()
                        > 1) {
            notes.add(
                    Note.check(
                            config.setting(),
                            "A policy waits until each of its deviceIds is on one of its nodes. Remove those that you lack, or also import your Nodes and GpuNodes."));
        }
        var fields = use(JsonNodeFactory.instance.objectNode(), rest);
        for (var rule : rules) {
            var entry = fields.withArrayProperty("gpus").addObject();
            entry.set("match", Serializer.tree(new GpuRule.Match(List.of(), rule.indexes(), rule.ids())));
            use(entry, rule);
        }
        return Optional.of(fields);
    }

    private static String tooManyRules(int rules, boolean modelsKnown) {
        return "It needs " + rules + " rules, and a policy takes " + MAX_RULES + ". "
                + (modelsKnown
                        ? "Split it by node."
                        : "Also import your Nodes and GpuNodes (kubectl get nodes,gpunodes -o yaml), so that only your GPU models are kept.");
    }

    /** The agent refuses these, since it does not turn on NVIDIA's mixed-size mode. */
    private static boolean mixesSizes(Entry entry) {
        return entry.counts().keySet().stream()
                        .filter(type -> !MIG_BACKED.matcher(type).find())
                        .flatMap(type -> VgpuType.memoryOf(type).stream())
                        .distinct()
                        .count()
                > 1;
    }

    private Optional<String> obstacle(List<Entry> entries) {
        if (entries.isEmpty()) {
            return Optional.of("Its filters match no GPU of the nodes that choose it.");
        }
        if (entries.stream().anyMatch(Entry::bySubsystem)) {
            return Optional.of("A rule cannot match a subsystem id. Name those GPUs by address or index.");
        }
        if (config.kind() == Kind.VGPU && entries.stream().anyMatch(PartitionTranslator::mixesSizes)) {
            return Optional.of(
                    "gpunode cannot put time-sliced vGPUs of different sizes on one GPU. Give each GPU vGPUs of one size.");
        }
        return entries.stream()
                .filter(entry -> entry.divided() && entry.counts().isEmpty())
                .findFirst()
                .map(entry -> config.kind() == Kind.MIG
                        ? "A policy cannot turn MIG on with no instance."
                        : "A policy cannot ask for a GPU with no vGPU.");
    }

    /** A GPU that no entry matches is left as it is. */
    private ObjectNode use(ObjectNode fields, @Nullable Entry entry) {
        fields.put("workload", config.kind() == Kind.MIG ? "Container" : entry == null ? "Unmanaged" : "Vgpu");
        return entry == null ? fields : fields.set(config.kind().word, Serializer.tree(entry.counts()));
    }
}
