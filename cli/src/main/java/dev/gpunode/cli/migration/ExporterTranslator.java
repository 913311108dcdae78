package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.policy.ConfigMapFiles;
import dev.gpunode.core.input.BadInputException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** Translates the DCGM exporter's counters and its ServiceMonitor. */
record ExporterTranslator(ImportContext context) {
    private static final String CONFIG = "dcgmExporter.config.";
    private static final String MONITOR = "dcgmExporter.serviceMonitor";

    /** Prometheus's own names, which the comments of some chart versions use. A ServiceMonitor has them in camel case. */
    private static final Map<String, String> RELABELING_KEYS =
            Map.of("source_labels", "sourceLabels", "target_label", "targetLabel");

    void translate(SpecBuilder spec) {
        var settings = context.settings();
        settings.ignoreIf("dcgmExporter.service.type", "ClusterIP");
        settings.ignoreIf("dcgmExporter.service.internalTrafficPolicy", "Cluster");
        var name = settings.text(CONFIG + "name");
        if (name.isPresent() && spec.set("metricsExporter.counters.configMap", name.get(), CONFIG + "name")) {
            if (configMap().isEmpty()) {
                context.needsConfigMap(name.get(), CONFIG + "name");
            } else {
                context.inputs().configMaps().markUsed(name.get());
                context.notes()
                        .check(
                                CONFIG + "data",
                                "import prints it as a ConfigMap in %s. If gpunode has another namespace, use --namespace."
                                        .formatted(context.options().namespace()));
            }
        }
    }

    /** Returns the ConfigMap of counters that GPU Operator's chart would create. */
    Optional<ObjectNode> configMap() {
        if (!context.manages("dcgmExporter")) {
            return Optional.empty();
        }
        var settings = context.settings();
        var data = settings.take(CONFIG + "data").orElse(null);
        var name = settings.text(CONFIG + "name");
        boolean create = settings.flag(CONFIG + "create").orElse(false);
        if (data == null) {
            return Optional.empty();
        }
        if (!create || name.isEmpty()) {
            context.notes()
                    .dropped(CONFIG + "data", "The chart also ignores it without config.create and config.name.");
            return Optional.empty();
        }
        if (!data.isTextual()) {
            throw new BadInputException(CONFIG + "data: must be the text of a CSV file; write | after data:");
        }
        var configMap = HelmValues.none().put("apiVersion", "v1").put("kind", "ConfigMap");
        configMap
                .putObject("metadata")
                .put("name", name.get())
                .put("namespace", context.options().namespace());
        var csv = data.asText();
        configMap.putObject("data").put(ConfigMapFiles.COUNTERS_KEY, csv.endsWith("\n") ? csv : csv + "\n");
        return Optional.of(configMap);
    }

    /** Returns the values of gpunode's chart that create the ServiceMonitor. They are empty if there is none. */
    ObjectNode chartValues() {
        var settings = context.settings();
        var values = HelmValues.none();
        if (!context.manages("dcgmExporter")) {
            return values;
        }
        // The default of the chart is true in recent versions, and false in earlier ones.
        boolean configured = settings.peek(MONITOR).isPresent();
        if (!configured && settings.isChart()) {
            context.notes()
                    .check(
                            MONITOR,
                            "Recent versions of the chart create one by default."
                                    + " If Prometheus uses it, set metricsExporter.serviceMonitor.enabled in gpunode's chart.");
        }
        if (!settings.flag(MONITOR + ".enabled").orElse(configured && settings.isChart())) {
            settings.take(MONITOR);
            return values;
        }
        var monitor =
                values.putObject("metricsExporter").putObject("serviceMonitor").put("enabled", true);
        for (var key : List.of("interval", "scrapeTimeout")) {
            settings.text(MONITOR + "." + key).ifPresent(duration -> monitor.put(key, duration));
        }
        settings.texts(MONITOR + ".additionalLabels")
                .forEach((key, value) -> monitor.withObjectProperty("labels").put(key, value));
        settings.flag(MONITOR + ".honorLabels").ifPresent(honor -> monitor.put("honorLabels", honor));
        for (var key : List.of("relabelings", "metricRelabelings")) {
            var setting = MONITOR + "." + key;
            settings.list(setting)
                    .forEach(rule -> monitor.withArrayProperty(key).add(relabeling(rule, setting)));
        }
        return values;
    }

    private ObjectNode relabeling(JsonNode rule, String setting) {
        if (!rule.isObject()) {
            throw new BadInputException(
                    setting + ": each entry must be a rule with keys such as action; check its indentation");
        }
        var renamed = new TreeMap<String, JsonNode>();
        rule.forEachEntry((key, value) -> renamed.put(RELABELING_KEYS.getOrDefault(key, key), value));
        if (RELABELING_KEYS.keySet().stream().anyMatch(rule::has)) {
            context.notes()
                    .check(
                            setting,
                            "A ServiceMonitor has no source_labels or target_label, so import wrote them in camel case.");
        }
        return HelmValues.none().setAll(renamed);
    }
}
