package dev.gpunode.operator;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.gpunode.operator.controllers.Controllers;
import dev.gpunode.operator.metrics.Exposition;
import dev.gpunode.operator.metrics.FleetMetrics;
import dev.gpunode.operator.metrics.Metric;
import dev.gpunode.runtime.HttpListeners;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Clock;
import java.util.ArrayList;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Serves {@code /metrics}, one scrape at a time and on a thread of its own, so that none can delay a health probe. */
final class MetricsServer implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(MetricsServer.class);

    private final HttpServer server;
    private final Controllers controllers;
    private final Clock clock;

    private MetricsServer(HttpServer server, Controllers controllers, Clock clock) {
        this.server = server;
        this.controllers = controllers;
        this.clock = clock;
    }

    static MetricsServer start(String address, Controllers controllers, Clock clock) {
        var metrics = new MetricsServer(HttpListeners.on("--metrics-address", address), controllers, clock);
        metrics.server.createContext("/metrics", metrics::answer);
        metrics.server.start();
        return metrics;
    }

    int port() {
        return server.getAddress().getPort();
    }

    private void answer(HttpExchange exchange) throws IOException {
        try (exchange) {
            var page = Exposition.of(samples()).getBytes(StandardCharsets.UTF_8);
            exchange.getResponseHeaders().set("Content-Type", Exposition.CONTENT_TYPE);
            exchange.sendResponseHeaders(200, page.length);
            exchange.getResponseBody().write(page);
        } catch (RuntimeException e) {
            // The server would drop the connection and say nothing.
            LOG.warn("Cannot answer a scrape", e);
        }
    }

    /** A standby has a cache too, and says nothing of the fleet, so that a sum over the replicas is right. */
    private List<Metric.Sample> samples() {
        boolean leading = controllers.activity().isLeading();
        var heap = Runtime.getRuntime();
        var samples = new ArrayList<>(controllers.activity().samples());
        samples.add(Metric.LEADER.of(leading ? 1 : 0));
        samples.add(Metric.HEAP_USED_BYTES.of((double) (heap.totalMemory() - heap.freeMemory())));
        samples.add(Metric.HEAP_MAX_BYTES.of((double) heap.maxMemory()));
        if (leading) {
            var cache = controllers.cache();
            samples.addAll(new FleetMetrics(cache.policies(), cache.fleet(), clock.instant()).samples());
        }
        return samples;
    }

    @Override
    public void close() {
        server.stop(0);
    }
}
