package dev.gpunode.lab.e2e.monitoring;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.lab.e2e.realcluster.Command;
import dev.gpunode.lab.e2e.tools.Tools;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The alert rules, and the chart's objects for monitoring. */
class AlertsTest {
    private static final KubernetesSerialization YAML = new KubernetesSerialization();
    private static final Path CASES = Path.of("src/test/resources/monitoring/alerts-test.yaml");

    @Test
    void theRulesFireAndClearAsTheirCasesSay() throws IOException {
        assertThat(Command.of(Tools.path("promtool")).run("test", "rules", CASES))
                .contains("SUCCESS");

        assertThat(read(CASES).findValuesAsText("alertname"))
                .hasSameElementsAs(shipped().findValuesAsText("alert"));
    }

    @Test
    void theChartShipsTheTestedRulesAndDashboardAndScrapesTheOperatorsPort() throws IOException {
        var objects = render("""
                metrics:
                  serviceMonitor: {enabled: true, labels: {release: stack}}
                  prometheusRule: {enabled: true}
                  dashboard: {enabled: true}
                """);
        var service = objects.get("Service");
        var monitor = objects.get("ServiceMonitor");
        var pod = objects.get("Deployment").at("/spec/template");

        assertThat(objects.get("PrometheusRule").get("spec")).isEqualTo(shipped());
        assertThat(objects.get("ConfigMap").at("/data/gpunode.json").asText())
                .isEqualTo(Files.readString(Tools.CHART.resolve("files/dashboard.json")));
        assertThat(monitor.at("/metadata/labels/release").asText()).isEqualTo("stack");
        assertThat(service.at("/metadata/labels").properties())
                .containsAll(monitor.at("/spec/selector/matchLabels").properties());
        assertThat(pod.at("/metadata/labels").properties())
                .containsAll(service.at("/spec/selector").properties());
        assertThat(monitor.at("/spec/endpoints/0/port")).isEqualTo(service.at("/spec/ports/0/name"));
        var port = pod.findValue("ports")
                .valueStream()
                .filter(each -> each.get("name").equals(service.at("/spec/ports/0/targetPort")))
                .findFirst()
                .orElseThrow();
        assertThat(pod.findValue("args"))
                .map(JsonNode::asText)
                .contains("--metrics-address=:" + port.get("containerPort"));
    }

    @Test
    void theExportersServiceMonitorTakesItsValues() {
        var monitor = render("""
                metricsExporter:
                  name: gpu-metrics
                  serviceMonitor: {enabled: true, labels: {release: stack}, interval: "", scrapeTimeout: 5s, honorLabels: true}
                """).get("ServiceMonitor");

        assertThat(monitor.at("/metadata/name").asText()).isEqualTo("gpu-metrics");
        assertThat(monitor.at("/metadata/labels/release").asText()).isEqualTo("stack");
        assertThat(monitor.at("/spec/endpoints"))
                .containsExactly(YAML.unmarshal(
                        "port: gpu-metrics\npath: /metrics\nhonorLabels: true\nscrapeTimeout: 5s", JsonNode.class));
    }

    @Test
    void everyAlertCanBeChangedOrLeftOut() throws IOException {
        var others = shipped().findValuesAsText("alert").stream()
                .skip(1)
                .map(name -> name + ": {enabled: false}")
                .collect(Collectors.joining(", "));

        var rules = render("metrics: {prometheusRule: {enabled: true, alerts: {"
                        + "GpuNodeLongPause: {for: 2h, labels: {team: gpu}}, " + others + "}}}")
                .get("PrometheusRule")
                .findValue("rules");

        assertThat(rules).hasSize(1);
        assertThat(rules.at("/0/for").asText()).isEqualTo("2h");
        assertThat(rules.at("/0/labels")).hasToString("{\"severity\":\"warning\",\"team\":\"gpu\"}");
    }

    @ParameterizedTest
    @CsvSource({
        "metrics.prometheusRule.alerts.GpuNodeLongPaws.for=1h, GpuNodeLongPaws",
        "metrics.prometheusRule.alerts.GpuNodeLongPause.for=soon, GpuNodeLongPause/for",
        "'metrics.enabled=false,metrics.serviceMonitor.enabled=true', metrics.enabled=true",
        "metricsExporter.serviceMonitor.interval=15, /metricsExporter/serviceMonitor/interval",
        "metricsExporter.serviceMonitor.additionalLabels.release=stack, additionalLabels",
        "logs.format=JSON, /logs/format"
    })
    void theChartRefusesAMistakenValue(String value, String named) {
        assertThat(Tools.helm().refusal("template", Tools.CHART, "--set", value))
                .contains(named);
    }

    /** The last object of each kind. */
    private static Map<String, JsonNode> render(String values) {
        var text = Tools.helm().reading(values).run("template", Tools.CHART, "--values=-", "--set=crds.install=false");
        return Stream.of(text.split("(?m)^---$"))
                .filter(document -> document.contains("\nkind: "))
                .map(document -> YAML.unmarshal(document + "\n", JsonNode.class))
                .collect(Collectors.toMap(object -> object.get("kind").asText(), object -> object, (a, b) -> b));
    }

    private static JsonNode shipped() throws IOException {
        return read(Tools.CHART.resolve("files/alerts.yaml"));
    }

    private static JsonNode read(Path file) throws IOException {
        return YAML.unmarshal(Files.readString(file), JsonNode.class);
    }
}
