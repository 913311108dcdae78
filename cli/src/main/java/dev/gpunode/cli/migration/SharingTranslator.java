package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.core.operand.SharingConfig;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Translates the MIG strategy and a configuration of the device plugin into fields of a policy. */
record SharingTranslator(ImportContext context) {
    private static final String GPU = SharingConfig.GPU;

    /** A MIG strategy, and the setting that chose it. The name is empty if nothing chose one. */
    private record Strategy(String name, String setting) {}

    /** Returns the part of a group that makes this choice. */
    NodeGroup narrow(NodeGroup group, PluginConfigs.Choice choice) {
        var spec = new SpecBuilder(context.notes(), group.fields());
        var config = choice.config();
        var strategy = strategy(config);
        if (!strategy.name.matches("none|")) {
            spec.set("migStrategy", OperandTranslator.capitalize(strategy.name), strategy.setting);
        }
        if (config != null) {
            reportOverridden(config, strategy);
            config.flags().stream()
                    .filter(flag -> context.manages(flag.part().section))
                    .forEach(flag ->
                            spec.addDefaultVariable(flag.part(), flag.variable(), flag.value(), config.setting()));
        }
        var nodes =
                Stream.concat(group.nodes().stream(), choice.nodes().stream()).toList();
        return new NodeGroup(choice.suffix() + group.suffix(), nodes, group.priority(), spec.build(), config);
    }

    /** GPU Operator passes mig.strategy to the plugin in a variable, and a variable takes precedence over the file. */
    private Strategy strategy(@Nullable PluginConfig config) {
        var settings = context.settings();
        var byDefault = settings.isChart() && context.hasSettings() ? "single" : "";
        var variable = settings.variable("devicePlugin.env", "MIG_STRATEGY").orElse("");
        return Stream.of(
                        new Strategy(context.manages("devicePlugin") ? variable : "", "devicePlugin.env.MIG_STRATEGY"),
                        new Strategy(settings.text("mig.strategy").orElse(byDefault), "mig.strategy"),
                        config == null ? new Strategy("", "") : new Strategy(config.migStrategy(), flagOf(config)))
                .filter(strategy -> !strategy.name.isEmpty())
                .findFirst()
                .orElse(new Strategy("", ""));
    }

    private static String flagOf(PluginConfig config) {
        return config.setting() + ".flags.migStrategy";
    }

    private void reportOverridden(PluginConfig config, Strategy strategy) {
        if (!config.migStrategy().isEmpty() && !config.migStrategy().equals(strategy.name)) {
            context.notes()
                    .add(
                            config.migStrategy().equals("none") ? Note.Kind.DROPPED : Note.Kind.CHECK,
                            flagOf(config),
                            "It has no effect under GPU Operator, which overrides it with %s: %s."
                                    .formatted(strategy.setting, strategy.name));
        }
    }

    /** Adds sharing to the fields of a container policy, which already has its MIG profiles. */
    ObjectNode withSharing(ObjectNode fields, @Nullable PluginConfig config) {
        var profiles = new TreeSet<String>();
        Stream.concat(Stream.of(fields), fields.path("gpus").valueStream())
                .forEach(use -> use.path("mig").forEachEntry((profile, count) -> profiles.add(profile)));
        var strategy = strategy(config);
        if (strategy.name.equals("none") && profiles.isEmpty()) {
            context.notes()
                    .check(strategy.setting, "A policy has no strategy none. That matters only for a GPU in MIG mode.");
        } else if (strategy.name.equals("none")) {
            context.notes()
                    .lost(
                            strategy.setting,
                            "A policy has no strategy none, so the MIG policies advertise their instances.");
        }
        var sharing = config == null ? null : config.sharing();
        if (config == null || sharing == null) {
            return fields;
        }
        var setting = config.setting() + ".sharing";
        if (sharing.mps() && !profiles.isEmpty()) {
            context.notes()
                    .check(
                            setting,
                            "MPS does not work on MIG instances, also under GPU Operator, so the MIG policies share nothing.");
            return fields;
        }
        var replicas = new TreeMap<>(sharing.replicas());
        boolean mixed = strategy.name.matches("mixed|") && !sharing.mps();
        if (!mixed && replicas.keySet().retainAll(Set.of(GPU))) {
            context.notes()
                    .check(
                            setting,
                            "Its MIG resources exist only with time-slicing and the MIG strategy mixed, so they are left out.");
        }
        if (replicas.isEmpty()) {
            return fields;
        }
        if (mixed) {
            // In a policy, replicas applies to every resource that is not listed. In the file, such a resource is not
            // shared.
            profiles.forEach(profile -> replicas.putIfAbsent("nvidia.com/mig-" + profile.replace('+', '.'), 1));
        }
        if (strategy.name.equals("mixed") && !sharing.mps() && !fields.has("mig")) {
            context.notes()
                    .check(
                            setting,
                            "If a node has MIG instances that no policy lists, those are shared too, as sharing.replicas says.");
        }
        var spec = new SpecBuilder(context.notes(), fields);
        spec.set("sharing", field(sharing, replicas), setting);
        return spec.build();
    }

    private static ObjectNode field(PluginConfig.Replication sharing, Map<String, Integer> replicas) {
        var others = new TreeMap<>(replicas);
        others.putIfAbsent(GPU, 1);
        int common = replicas.getOrDefault(
                GPU,
                replicas.values().stream()
                        .filter(count -> count > 1)
                        .min(Integer::compare)
                        .orElseThrow());
        others.values().removeIf(count -> count == common);
        var field = HelmValues.none()
                .put("strategy", sharing.mps() ? "Mps" : "TimeSlicing")
                .put("replicas", common);
        if (!others.isEmpty()) {
            field.set("resources", Serializer.tree(others));
        }
        if (sharing.rename()) {
            field.put("rename", true);
        }
        if (sharing.failRequestsGreaterThanOne() != null) {
            field.put("failRequestsGreaterThanOne", sharing.failRequestsGreaterThanOne());
        }
        return field;
    }
}
