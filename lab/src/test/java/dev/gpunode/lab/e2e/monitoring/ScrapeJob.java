package dev.gpunode.lab.e2e.monitoring;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.lab.e2e.kubelet.LabKubelet;
import java.nio.file.Path;

/** Stands in for the Prometheus Operator. It turns a ServiceMonitor with one endpoint into a scrape job, by the rules of that operator's pkg/prometheus/promcfg.go. */
final class ScrapeJob {
    private static final String META = "__meta_kubernetes_";

    private ScrapeJob() {}

    static ObjectNode of(JsonNode monitor, Path kubeconfig) {
        var namespace = monitor.at("/metadata/namespace").asText();
        var endpoint = monitor.at("/spec/endpoints/0");
        var job = JsonNodeFactory.instance
                .objectNode()
                .put(
                        "job_name",
                        "serviceMonitor/%s/%s/0"
                                .formatted(
                                        namespace, monitor.at("/metadata/name").asText()))
                .put("honor_labels", endpoint.path("honorLabels").asBoolean())
                .put("scrape_interval", endpoint.required("interval").asText())
                .put("metrics_path", endpoint.required("path").asText());
        job.putArray("kubernetes_sd_configs")
                .addObject()
                .put("role", "endpoints")
                .put("kubeconfig_file", kubeconfig.toString())
                .putObject("namespaces")
                .putArray("names")
                .add(namespace);

        var rules = job.putArray("relabel_configs");
        selectTargets(monitor.required("spec"), rules);
        labelTargets(monitor.required("spec"), rules);
        addRules(endpoint.path("relabelings"), rules);
        redirectToLoopback(rules);
        addRules(endpoint.path("metricRelabelings"), job.putArray("metric_relabel_configs"));
        return job;
    }

    private static void selectTargets(JsonNode spec, ArrayNode rules) {
        for (var label : spec.at("/selector/matchLabels").properties()) {
            var key = label.getKey();
            rule(rules, "keep", "service_label_" + key, "service_labelpresent_" + key)
                    .put("regex", "(" + label.getValue().asText() + ");true");
        }
        rule(rules, "keep", "endpoint_port_name").set("regex", spec.at("/endpoints/0/port"));
        rule(rules, "drop", "pod_phase").put("regex", "(Failed|Succeeded)");
    }

    private static void labelTargets(JsonNode spec, ArrayNode rules) {
        copy(rules, "namespace", "namespace");
        copy(rules, "service_name", "service");
        copy(rules, "pod_name", "pod");
        copy(rules, "pod_container_name", "container");
        copy(rules, "service_name", "job");
        copy(rules, "service_label_" + spec.path("jobLabel").asText(), "job");
        rules.addObject().put("target_label", "endpoint").set("replacement", spec.at("/endpoints/0/port"));
    }

    /** The lab has no pod network, so a simulated exporter listens on loopback. Every other target is dropped, so that no pod IP is ever dialed. */
    private static void redirectToLoopback(ArrayNode rules) {
        var address = "pod_annotation_" + LabKubelet.ADDRESS;
        rule(rules, "keep", address).put("regex", "127\\.0\\.0\\.1:[0-9]+");
        copy(rules, address, "__address__");
    }

    private static void addRules(JsonNode ofMonitor, ArrayNode rules) {
        var snakeCase = new PropertyNamingStrategies.SnakeCaseStrategy();
        for (var given : ofMonitor) {
            var rule = rules.addObject();
            given.properties().forEach(field -> rule.set(snakeCase.translate(field.getKey()), field.getValue()));
        }
    }

    private static void copy(ArrayNode rules, String source, String target) {
        rule(rules, "replace", source).put("regex", "(.+)").put("target_label", target);
    }

    private static ObjectNode rule(ArrayNode rules, String action, String... sources) {
        var rule = rules.addObject().put("action", action);
        var labels = rule.putArray("source_labels");
        for (var source : sources) {
            labels.add(META + source.replaceAll("\\W", "_"));
        }
        return rule;
    }
}
