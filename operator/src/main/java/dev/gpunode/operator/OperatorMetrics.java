package dev.gpunode.operator;

import com.sun.net.httpserver.HttpServer;
import dev.gpunode.operator.metrics.FleetMetrics;
import dev.gpunode.operator.metrics.Metric;
import dev.gpunode.operator.reconcile.ClusterCache;
import dev.gpunode.runtime.HttpListeners;
import io.javaoperatorsdk.operator.api.monitoring.Metrics;
import io.javaoperatorsdk.operator.monitoring.micrometer.MicrometerMetrics;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.config.MeterFilter;
import io.micrometer.core.instrument.distribution.DistributionStatisticConfig;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import io.prometheus.metrics.model.registry.MultiCollector;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The operator's Prometheus registry, with the SDK's reconcile metrics and gpunode's own. */
final class OperatorMetrics {
    private static final Logger LOG = LoggerFactory.getLogger(OperatorMetrics.class);

    /** The SDK's other tags are redundant, or have no bound, like the number of retries. */
    private static final Set<String> SDK_TAGS = Set.of("controller", "kind", "action", "exception");

    private final PrometheusMeterRegistry registry = new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);

    OperatorMetrics() {
        registry.config().meterFilter(new MeterFilter() {
            @Override
            public Meter.Id map(Meter.Id id) {
                var kept = id.getTags().stream().filter(tag -> SDK_TAGS.contains(tag.getKey()));
                var tags = Tags.of(kept.toList());
                // promtool rejects a metric without a help text.
                return new Meter.Id(id.getName(), tags, id.getBaseUnit(), "From java-operator-sdk.", id.getType());
            }

            /** Replaces the SDK's percentiles and its 69 buckets with four buckets, from 10 ms to 10 s. */
            @Override
            public DistributionStatisticConfig configure(Meter.Id id, DistributionStatisticConfig config) {
                return DistributionStatisticConfig.builder()
                        .percentiles()
                        .percentilesHistogram(false)
                        .serviceLevelObjectives(1e7, 1e8, 1e9, 1e10)
                        .build()
                        .merge(config);
            }
        });
    }

    Metrics forSdk() {
        return MicrometerMetrics.withoutPerResourceMetrics(registry);
    }

    /** The server has its own thread, so that a scrape cannot delay a health probe. */
    HttpServer serve(String address, ClusterCache cache, BooleanSupplier leading) {
        MultiCollector collector = () -> Metric.snapshots(samples(cache, leading.getAsBoolean()));
        registry.getPrometheusRegistry().register(collector);
        var server = HttpListeners.on("--metrics-address", address);
        server.createContext("/metrics", exchange -> {
            try (exchange) {
                var page = registry.scrape().getBytes(StandardCharsets.UTF_8);
                exchange.getResponseHeaders().set("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
                exchange.sendResponseHeaders(200, page.length);
                exchange.getResponseBody().write(page);
            } catch (RuntimeException e) {
                // The server would close the connection and log nothing.
                LOG.warn("Cannot answer a scrape", e);
            }
        });
        server.start();
        LOG.info("Metrics are on port {}", server.getAddress().getPort());
        return server;
    }

    /** A standby has a cache too. It reports nothing about the fleet, so that a sum over the replicas is correct. */
    private List<Metric.Sample> samples(ClusterCache cache, boolean leading) {
        var heap = Runtime.getRuntime();
        var samples = new ArrayList<Metric.Sample>();
        samples.add(Metric.LEADER.of(leading ? 1 : 0));
        samples.add(Metric.HEAP_USED_BYTES.of((double) (heap.totalMemory() - heap.freeMemory())));
        samples.add(Metric.HEAP_MAX_BYTES.of((double) heap.maxMemory()));
        samples.add(Metric.RECONCILIATIONS_TOTAL.of(reconciliations("success"), "success"));
        samples.add(Metric.RECONCILIATIONS_TOTAL.of(reconciliations("failed"), "error"));
        if (leading) {
            samples.addAll(new FleetMetrics(cache.policies(), cache.fleet(), Instant.now()).samples());
        }
        return samples;
    }

    private double reconciliations(String outcome) {
        var counters = registry.find("operator.sdk.reconciliations." + outcome).counters();
        return counters.stream().mapToDouble(Counter::count).sum();
    }
}
