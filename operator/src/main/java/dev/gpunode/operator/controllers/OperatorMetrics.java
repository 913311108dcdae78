package dev.gpunode.operator.controllers;

import dev.gpunode.operator.metrics.Metric;
import dev.gpunode.operator.metrics.Metric.Sample;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.client.extended.leaderelection.LeaderCallbacks;
import io.javaoperatorsdk.operator.api.monitoring.Metrics;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;

/** What this replica does, as the SDK tells it. */
public final class OperatorMetrics implements Metrics {
    private final AtomicLong succeeded = new AtomicLong();
    private final AtomicLong failed = new AtomicLong();
    private volatile boolean leading;

    /** The SDK stands for election only once every watch has listed, so a leader's cache is complete. */
    public boolean isLeading() {
        return leading;
    }

    public List<Sample> samples() {
        return List.of(
                Metric.RECONCILIATIONS_TOTAL.of(succeeded.doubleValue(), "success"),
                Metric.RECONCILIATIONS_TOTAL.of(failed.doubleValue(), "error"));
    }

    LeaderCallbacks onElection() {
        return new LeaderCallbacks(() -> leading = true, () -> leading = false, leader -> {});
    }

    @Override
    public void finishedReconciliation(HasMetadata resource, Map<String, Object> metadata) {
        succeeded.incrementAndGet();
    }

    @Override
    public void failedReconciliation(HasMetadata resource, Exception problem, Map<String, Object> metadata) {
        failed.incrementAndGet();
    }
}
