package dev.gpunode.operator.cluster;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.DeviceTaints;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.EventBuilder;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.NodeBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Clock;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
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

    /** Records an Event if GpuHealthy has changed, and another if Ready has a new reason that is not the same fault. */
    void onReasonChange(HasMetadata subject, List<Condition> before, List<Condition> after) {
        var health = changedHealth(before, after).orElse(null);
        if (health != null) {
            record(subject, health);
        }
        var reason = reasonOf(after);
        if (reason != reasonOf(before) && reason != Reason.WAITING_FOR_AGENT && !repeatsFault(reason, after)) {
            record(subject, Condition.find(after, Condition.READY).orElseThrow());
        }
    }

    /**
     * A new message counts as a change, because it names another fault. A fault that recurs changes no message, so a flood in the kernel
     * log causes no flood of Events. The first condition of a healthy node gets no Event.
     */
    private static Optional<Condition> changedHealth(List<Condition> before, List<Condition> after) {
        var earlier = Condition.find(before, Condition.GPU_HEALTHY).orElse(null);
        return Condition.find(after, Condition.GPU_HEALTHY)
                .filter(now -> earlier == null
                        ? !now.isTrue()
                        : !now.reason().equals(earlier.reason())
                                || (!now.isTrue() && !now.message().equals(earlier.message())));
    }

    private static boolean repeatsFault(Reason ready, List<Condition> conditions) {
        return Condition.find(conditions, Condition.GPU_HEALTHY)
                .filter(health -> health.status().equals("False") && Reason.of(health.reason()) == ready)
                .isPresent();
    }

    /** Records an Event on the Node if a patch has begun or ended a quarantine of the node, or of some of its DRA devices. */
    void onQuarantineChange(NodeView before, NodeView after) {
        var name = after.name();
        var devices = DeviceTaints.recordedOn(after);
        var remedy = " now has the taint " + WellKnownKeys.UNHEALTHY_TAINT
                + ", because a GPU has a fault. See: kubectl gpunode health " + name;
        if (after.isQuarantined() && !before.isQuarantined()) {
            record(subjectOf(after), "Warning", "Quarantined", "Node " + name + remedy);
        } else if (!devices.isEmpty() && !devices.equals(DeviceTaints.recordedOn(before))) {
            record(
                    subjectOf(after),
                    "Warning",
                    "Quarantined",
                    "Device " + Messages.some(devices) + " of node " + name + remedy);
        } else if (hasQuarantine(before) && !hasQuarantine(after)) {
            record(
                    subjectOf(after),
                    "Normal",
                    "QuarantineEnded",
                    "Node " + name + " and its devices no longer have the taint " + WellKnownKeys.UNHEALTHY_TAINT
                            + ".");
        }
    }

    private static boolean hasQuarantine(NodeView node) {
        return node.isQuarantined() || node.annotations().containsKey(WellKnownKeys.TAINTED_DEVICES);
    }

    private static HasMetadata subjectOf(NodeView node) {
        return new NodeBuilder()
                .withNewMetadata()
                .withName(node.name())
                .withUid(node.uid())
                .endMetadata()
                .build();
    }

    private void record(HasMetadata subject, Condition condition) {
        record(
                subject,
                Reason.of(condition.reason()).needsAdmin() ? "Warning" : "Normal",
                condition.reason(),
                condition.message());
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
