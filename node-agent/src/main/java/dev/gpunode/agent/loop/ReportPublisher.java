package dev.gpunode.agent.loop;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.core.agent.AgentReports;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.io.UncheckedIOException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Writes the agent's reports to the GpuNode's status, and reports the errors that keep a reconcile from finishing. */
final class ReportPublisher {
    private static final Logger LOG = LoggerFactory.getLogger(ReportPublisher.class);

    private final NodeApi api;

    /** Why the last reconcile failed, or null if it succeeded. */
    private @Nullable StatusReason error;

    ReportPublisher(NodeApi api) {
        this.api = api;
    }

    /** The write is conditional on the GpuNode that was read, so a report never answers a spec that the agent has not seen. */
    void publish(NodeApi.View view, AgentReport report) {
        var gpuNode = view.gpuNode();
        if (gpuNode != null && !report.equals(view.published())) {
            api.updateStatus(gpuNode.with(gpuNode.getSpec(), gpuNode.getStatus().withReport(report)));
            report.blockers().forEach(blocker -> LOG.info("{}: {}", blocker.reason(), blocker.message()));
        }
    }

    /** The state file already holds the outcome, so a status that cannot be written does not keep the labels paused. */
    void publishOutcome(NodeApi.View view, AgentReport report) {
        try {
            var bootId = view.node().bootId();
            publish(view, error == null ? report : AgentReports.withError(report, bootId, error));
        } catch (KubernetesClientException e) {
            if (ApiClients.isConflict(e)) {
                throw e;
            }
            LOG.warn("Could not report the outcome: {}", ApiClients.describe(e));
        }
    }

    void clearError() {
        error = null;
    }

    /** Reports that a file on the host, or a request to the API server, has failed. */
    void reportFailedIo(RuntimeException problem) {
        var node = api.cached().map(view -> view.node().name()).orElse("?");
        var hostFailed = "On node %s: %s. The agent does not change the host until that is fixed.";
        var requestFailed = """
                A request of the agent on node %s failed, and is being retried. Paused labels will be restored when requests succeed again. \
                Check the agent's permissions and the admission policies: %s""";
        var found = problem instanceof UncheckedIOException
                ? StatusReason.of(Reason.HOST_UNREADABLE, hostFailed.formatted(node, problem.getMessage()))
                : StatusReason.of(Reason.RETRYING, requestFailed.formatted(node, ApiClients.describe(problem)));
        if (!found.equals(error)) {
            LOG.warn("{}", found.message());
        }
        publishError(found);
    }

    /**
     * Reports only the first of a series of unexpected errors, so that an error whose text changes causes no stream of writes.
     *
     * @return false if the error prevents its own report. The pod is then not ready, and the operator reports that
     */
    boolean reportBug(Throwable problem, Duration retryInterval) {
        if (error == null || error.reason() != Reason.AGENT_ERROR) {
            LOG.error("The agent met an unexpected error, and will try again", problem);
            var message = """
                    The agent met an unexpected error, and tries again every %d seconds: %s. The agent's log has the stack trace. \
                    If the error continues, report it as a bug, with the output of: kubectl gpunode report""";
            error = StatusReason.of(Reason.AGENT_ERROR, message.formatted(retryInterval.toSeconds(), problem));
        }
        try {
            publishError(error);
            return true;
        } catch (RuntimeException | StackOverflowError e) {
            LOG.debug("Could not report the unexpected error", e);
            return false;
        }
    }

    private void publishError(StatusReason found) {
        error = found;
        try {
            api.cached()
                    .ifPresent(view -> publish(
                            view,
                            AgentReports.withError(view.published(), view.node().bootId(), found)));
        } catch (KubernetesClientException e) {
            LOG.debug("Could not report the error", e);
        }
    }
}
