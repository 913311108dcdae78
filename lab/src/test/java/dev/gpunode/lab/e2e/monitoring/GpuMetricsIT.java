package dev.gpunode.lab.e2e.monitoring;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.NodeStack;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.tools.Tools;
import dev.gpunode.lab.process.Children;
import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.client.dsl.base.ResourceDefinitionContext;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The chart's Service and ServiceMonitor for the DCGM exporter, with a real Prometheus and a real Helm. */
@Scenario
@Tag("long")
class GpuMetricsIT {
    private static final String USUAL_NAME = "nvidia-dcgm-exporter";
    private static final String OWN_NAME = "gpunode-metrics-exporter";
    private static final String TEMPLATE = "templates/metrics-exporter.yaml";
    private static final String THEIR_NAMESPACE = "beside-gpu-operator";

    private static final String VALUES = """
            metricsExporter:
              serviceMonitor:
                enabled: true
                interval: 1s
                relabelings: [{sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}]
                metricRelabelings: [{sourceLabels: [__name__], regex: DCGM_FI_DEV_FB_USED, action: drop}]
            """;

    private static final String COUNTERS = """
            apiVersion: v1
            kind: ConfigMap
            metadata: {name: scraped-counters, namespace: %s}
            data:
              dcgm-metrics.csv: |
                DCGM_FI_DEV_FAN_SPEED, gauge, Fan speed in percent.
                DCGM_FI_DEV_FB_USED, gauge, GPU memory in use in MiB.
            """.formatted(Lab.NAMESPACE);

    private static final String MONITOR_CRD = """
            apiVersion: apiextensions.k8s.io/v1
            kind: CustomResourceDefinition
            metadata: {name: servicemonitors.monitoring.coreos.com}
            spec:
              group: monitoring.coreos.com
              scope: Namespaced
              names: {kind: ServiceMonitor, plural: servicemonitors}
              versions:
                - name: v1
                  served: true
                  storage: true
                  schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
            """;

    private static final ResourceDefinitionContext MONITORS = new ResourceDefinitionContext.Builder()
            .withGroup("monitoring.coreos.com")
            .withVersion("v1")
            .withKind("ServiceMonitor")
            .withPlural("servicemonitors")
            .withNamespaced(true)
            .build();

    @TempDir
    Path dir;

    @Test
    void prometheusDiscoversTheExporterAndScrapesACustomCounter(NodePool pool) throws IOException {
        var rendered = Tools.helm()
                .reading(VALUES)
                .run("template", Tools.CHART, "--namespace", Lab.NAMESPACE, "--values=-", "--show-only", TEMPLATE)
                .split("(?m)^---$");
        pool.create(rendered[1]);
        var monitor = pool.client().getKubernetesSerialization().unmarshal(rendered[2], JsonNode.class);
        pool.create(COUNTERS);
        var node = pool.node(Preset.CLEAN);
        pool.policy("Container")
                .set("driver.version", "580.126.20")
                .set("metricsExporter.source", "Managed")
                .set("metricsExporter.counters.configMap", "scraped-counters")
                .apply()
                .awaitReady();

        try (var children = new Children(dir)) {
            var prometheus = Prometheus.running(ScrapeJob.of(monitor, pool.lab().kubeconfig()), children, dir);
            var series = "{__name__=~'DCGM_.*', node='" + node.name() + "'}";
            var expected = Map.of(
                    "__name__",
                    "DCGM_FI_DEV_FAN_SPEED",
                    "job",
                    USUAL_NAME,
                    "service",
                    USUAL_NAME,
                    "endpoint",
                    "gpu-metrics",
                    "namespace",
                    Lab.NAMESPACE,
                    "container",
                    "metrics-exporter",
                    "pod",
                    new NodeStack(pool, node)
                            .pod("metrics-exporter")
                            .getMetadata()
                            .getName());

            eventually(() -> assertThat(prometheus.ever(series))
                    .map(labels -> labels.path("gpu").asText())
                    .containsExactlyInAnyOrder("0", "1"));
            assertThat(prometheus.ever(series))
                    .allSatisfy(labels -> expected.forEach((name, value) ->
                            assertThat(labels.path(name).asText()).as(name).isEqualTo(value)));
        }
    }

    @Test
    void helmCopesWithAnEarlierChartAMissingCrdAndGpuOperatorsObjects(NodePool pool) throws IOException {
        var chart = chartWithoutTheExporter();
        var helm = Tools.helm()
                .setting("KUBECONFIG", pool.lab().kubeconfig())
                .setting("KUBECACHEDIR", dir.resolve("cache"))
                .with("--namespace", THEIR_NAMESPACE);
        var upgrade = helm.with("upgrade", "gpunode", chart, "--reuse-values");
        var services = pool.client().services().inNamespace(THEIR_NAMESPACE);
        var monitors = pool.client().genericKubernetesResources(MONITORS).inNamespace(THEIR_NAMESPACE);
        pool.create("apiVersion: v1\nkind: Namespace\nmetadata: {name: " + THEIR_NAMESPACE + "}");
        var theirService = pool.create(theirs("v1", "Service", "{ports: [{port: 9400}]}"));
        helm.run("install", "gpunode", chart);

        copy(chart, TEMPLATE, "templates/NOTES.txt", "values.yaml", "values.schema.json");
        assertThat(upgrade.run()).doesNotContain("ServiceMonitor");
        assertThat(names(services.list().getItems())).contains(USUAL_NAME, OWN_NAME);
        assertThat(services.withName(USUAL_NAME).get()).isEqualTo(theirService);
        assertThat(services.withName(OWN_NAME).get().getMetadata().getLabels()).containsEntry("app", USUAL_NAME);

        assertThat(upgrade.run("--set", "metricsExporter.serviceMonitor.enabled=true"))
                .contains("no ServiceMonitor CRD");

        pool.create(MONITOR_CRD);
        eventually(() -> assertThat(pool.client().getApiResources("monitoring.coreos.com/v1"))
                .isNotNull());
        var theirMonitor = pool.create(theirs("monitoring.coreos.com/v1", "ServiceMonitor", "{jobLabel: app}"));
        assertThat(upgrade.run()).doesNotContain("no ServiceMonitor CRD");
        assertThat(names(monitors.list().getItems())).containsExactlyInAnyOrder(USUAL_NAME, OWN_NAME);
        assertThat(monitors.withName(USUAL_NAME).get()).isEqualTo(theirMonitor);

        pool.client().resourceList(theirService, theirMonitor).delete();
        upgrade.run();
        // The second upgrade finds the release's own objects under the usual name.
        upgrade.run();
        assertThat(names(services.list().getItems())).contains(USUAL_NAME).doesNotContain(OWN_NAME);
        assertThat(names(monitors.list().getItems())).containsExactly(USUAL_NAME);
        assertThat(monitors.withName(USUAL_NAME).get().<String>get("spec", "endpoints", 0, "interval"))
                .isEqualTo("15s");
    }

    /** The copy has none of the chart's programs and roles, because the lab runs its own. */
    private Path chartWithoutTheExporter() throws IOException {
        var chart = dir.resolve("chart");
        Files.createDirectories(chart.resolve("templates"));
        copy(chart, "Chart.yaml", "templates/_helpers.tpl", "templates/monitoring.yaml");
        var values = Files.readString(Tools.CHART.resolve("values.yaml"))
                .replaceFirst("(?m)^metricsExporter:\n(?: .*\n)+", "");
        assertThat(values).doesNotContain("honorLabels");
        Files.writeString(chart.resolve("values.yaml"), values);
        return chart;
    }

    private static void copy(Path chart, String... files) throws IOException {
        for (var file : files) {
            Files.writeString(chart.resolve(file), Files.readString(Tools.CHART.resolve(file)));
        }
    }

    private static String theirs(String apiVersion, String kind, String spec) {
        return """
                apiVersion: %s
                kind: %s
                metadata: {name: %s, namespace: %s, labels: {app: nvidia-dcgm-exporter}}
                spec: %s
                """.formatted(apiVersion, kind, USUAL_NAME, THEIR_NAMESPACE, spec);
    }

    private static List<String> names(List<? extends HasMetadata> objects) {
        return objects.stream().map(object -> object.getMetadata().getName()).toList();
    }
}
