package dev.gpunode.operator.cluster;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.EventBuilder;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.ObjectReferenceBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Clock;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Objects;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Kubernetes Events. They only repeat what conditions say, so one that cannot be written is dropped. */
public record EventRecorder(KubernetesClient client, Clock clock) {
    private static final Logger LOG = LoggerFactory.getLogger(EventRecorder.class);

    /** A policy's routine progress is told by its nodes' Events, so its own tell only of trouble, and of the end of that. */
    public void onTroubleChange(HasMetadata policy, List<Condition> before, List<Condition> after) {
        if (needsAdmin(before) || needsAdmin(after)) {
            onReasonChange(policy, before, after);
        }
    }

    private static boolean needsAdmin(List<Condition> conditions) {
        return Condition.find(conditions, Condition.READY)
                .filter(ready -> Reason.of(ready.reason()).needsAdmin())
                .isPresent();
    }

    /** Records that the Ready condition has a new reason. */
    public void onReasonChange(HasMetadata subject, List<Condition> before, List<Condition> after) {
        var earlier =
                Condition.find(before, Condition.READY).map(Condition::reason).orElse("");
        Condition.find(after, Condition.READY)
                .filter(ready ->
                        !ready.reason().equals(earlier) && Reason.of(ready.reason()) != Reason.WAITING_FOR_AGENT)
                .ifPresent(ready ->
                        record(subject, Reason.of(ready.reason()).needsAdmin(), ready.reason(), ready.message()));
    }

    void record(HasMetadata subject, boolean warning, String reason, String message) {
        var about = subject.getMetadata();
        LOG.info("{} {}: {}: {}", subject.getKind(), about.getName(), reason, message);
        var time = clock.instant().truncatedTo(ChronoUnit.SECONDS).toString();
        var event = new EventBuilder()
                .withNewMetadata()
                .withGenerateName(about.getName() + "-")
                .withNamespace(Objects.requireNonNullElse(about.getNamespace(), "default"))
                .endMetadata()
                .withInvolvedObject(new ObjectReferenceBuilder()
                        .withApiVersion(subject.getApiVersion())
                        .withKind(subject.getKind())
                        .withNamespace(about.getNamespace())
                        .withName(about.getName())
                        .withUid(about.getUid())
                        .build())
                .withType(warning ? "Warning" : "Normal")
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
}
