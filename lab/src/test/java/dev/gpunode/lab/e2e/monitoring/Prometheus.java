package dev.gpunode.lab.e2e.monitoring;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.lab.e2e.tools.Tools;
import dev.gpunode.lab.process.Child;
import dev.gpunode.lab.process.Children;
import dev.gpunode.lab.process.Loopback;
import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;

/** A real Prometheus on loopback. */
public final class Prometheus {
    private static final String SETTINGS = """
            global: {scrape_interval: 1s, evaluation_interval: 1s}
            rule_files: [%s]
            scrape_configs:
              - job_name: gpunode
                static_configs: [{targets: [%s]}]
            """;

    private final HttpClient http = HttpClient.newHttpClient();
    private final String address = Loopback.ADDRESS + ":" + Loopback.freePort();
    private final Instant started = Instant.now();
    private final Child process;

    /** Scrapes fixed targets, and evaluates the chart's alert rules. */
    public Prometheus(Children children, Path dir, String... targets) throws IOException {
        this(
                "prometheus",
                SETTINGS.formatted(Tools.CHART.resolve("files/alerts.yaml"), String.join(", ", targets)),
                children,
                dir);
    }

    private Prometheus(String tool, String configuration, Children children, Path dir) throws IOException {
        var settings = Files.writeString(dir.resolve("prometheus.yaml"), configuration);
        process = children.start(
                "prometheus",
                List.of(
                        Tools.path(tool),
                        "--config.file=" + settings,
                        "--storage.tsdb.path=" + dir.resolve("data"),
                        "--web.listen-address=" + address),
                Map.of(),
                dir.resolve("prometheus.log"));
    }

    /** Runs one scrape job, which may use Kubernetes service discovery. */
    static Prometheus running(JsonNode job, Children children, Path dir) throws IOException {
        return new Prometheus("prometheus-with-discovery", "scrape_configs: [" + job + "]", children, dir);
    }

    /** The value of each series that the query gives now. */
    public List<Double> now(String query) {
        return ask("query?", query)
                .valueStream()
                .map(series -> series.at("/value/1").asDouble())
                .toList();
    }

    /** The labels of each series that the query has given at any time. */
    List<JsonNode> ever(String query) {
        var range = "query_range?step=500ms&start=" + started + "&end=" + Instant.now() + "&";
        return ask(range, query).findValues("metric");
    }

    private JsonNode ask(String path, String query) {
        process.requireAlive();
        var uri = URI.create(
                "http://" + address + "/api/v1/" + path + "query=" + URLEncoder.encode(query, StandardCharsets.UTF_8));
        try {
            var answer = http.send(HttpRequest.newBuilder(uri).build(), HttpResponse.BodyHandlers.ofString());
            assertThat(answer.statusCode()).as("%s: %s", query, answer.body()).isEqualTo(200);
            return new ObjectMapper().readTree(answer.body()).at("/data/result");
        } catch (IOException | InterruptedException e) {
            throw new AssertionError("Prometheus does not answer", e);
        }
    }
}
