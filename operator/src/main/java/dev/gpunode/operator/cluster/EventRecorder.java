package dev.gpunode.operator.cluster;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.EventBuilder;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Clock;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Objects;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Records Kubernetes Events. They only repeat what the conditions say, so an Event that cannot be written is dropped. */
public record EventRecorder(KubernetesClient client, Clock clock) {
    private static final Logger LOG = LoggerFactory.getLogger(EventRecorder.class);

    /** Records only the start and the end of a policy's problems. The Events of its nodes show the normal progress. */
    void onProblemChange(HasMetadata policy, List<Condition> before, List<Condition> after) {
        if (reasonOf(before).needsAdmin() || reasonOf(after).needsAdmin()) {
            onReasonChange(policy, before, after);
        }
    }

    /** Records an Event if the Ready condition has a new reason. */
    void onReasonChange(HasMetadata subject, List<Condition> before, List<Condition> after) {
        var reason = reasonOf(after);
        if (reason != reasonOf(before) && reason != Reason.WAITING_FOR_AGENT) {
            var ready = Condition.find(after, Condition.READY).orElseThrow();
            record(subject, reason.needsAdmin() ? "Warning" : "Normal", ready.reason(), ready.message());
        }
    }

    public void record(HasMetadata subject, String type, String reason, String message) {
        var about = subject.getMetadata();
        LOG.info("{} {}: {}: {}", subject.getKind(), about.getName(), reason, message);
        var time = clock.instant().truncatedTo(ChronoUnit.SECONDS).toString();
        var event = new EventBuilder()
                .withNewMetadata()
                .withGenerateName(about.getName() + "-")
                .withNamespace(Objects.requireNonNullElse(about.getNamespace(), "default"))
                .endMetadata()
                .withNewInvolvedObject()
                .withApiVersion(subject.getApiVersion())
                .withKind(subject.getKind())
                .withNamespace(about.getNamespace())
                .withName(about.getName())
                .withUid(about.getUid())
                .endInvolvedObject()
                .withType(type)
                .withReason(reason)
                .withMessage(Messages.clip(message, 1024))
                .withNewSource("gpunode-operator", null)
                .withFirstTimestamp(time)
                .withLastTimestamp(time)
                .withCount(1)
                .build();
        try {
            client.resource(event).create();
        } catch (KubernetesClientException e) {
            LOG.warn("Could not record an Event: {}", ApiClients.describe(e));
        }
    }

    private static Reason reasonOf(List<Condition> conditions) {
        return Condition.find(conditions, Condition.READY)
                .map(ready -> Reason.of(ready.reason()))
                .orElse(Reason.WAITING_FOR_AGENT);
    }
}
