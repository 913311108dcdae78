package dev.gpunode.operator.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.cluster.DeviceTaints;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.status.Conditions;
import dev.gpunode.operator.MockApi;
import io.fabric8.kubernetes.api.model.NodeBuilder;
import io.fabric8.kubernetes.api.model.Taint;
import java.time.Clock;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class EventRecorderTest {
    @RegisterExtension
    final MockApi api = MockApi.storing();

    private final EventRecorder recorder = new EventRecorder(api.client, Clock.systemUTC());
    private List<Condition> conditions = List.of();

    private void publish(Reason ready, Reason health, String message) {
        var builder = new Conditions(conditions, 1, TestNode.NOW);
        var next = new ArrayList<>(builder.from(StatusReason.of(ready, message)));
        next.add(builder.one(Condition.GPU_HEALTHY, health == Reason.NO_GPU_FAULT, StatusReason.of(health, message)));
        recorder.onReasonChange(new TestNode("n", TestNode.policy("1")).member().gpuNode(), conditions, next);
        conditions = next;
    }

    private List<String> events() {
        return api.client.v1().events().inNamespace("default").list().getItems().stream()
                .map(event -> event.getType() + " " + event.getReason() + " "
                        + event.getInvolvedObject().getKind())
                .toList();
    }

    @Test
    void theFirstConditionOfAHealthyNodeIsNoEvent() {
        publish(Reason.WAITING_FOR_AGENT, Reason.NO_GPU_FAULT, "Fine.");
        assertThat(events()).isEmpty();
    }

    @Test
    void eachStageOfARepairIsOneEvent() {
        publish(Reason.GPU_UNHEALTHY, Reason.GPU_UNHEALTHY, "Xid 79.");
        publish(Reason.GPU_UNHEALTHY, Reason.GPU_UNHEALTHY, "Xid 79.");
        publish(Reason.REBOOTING, Reason.REPAIRING, "A reboot.");
        publish(Reason.REPAIRING, Reason.REPAIRING, "A reboot.");
        publish(Reason.CONVERGED, Reason.NO_GPU_FAULT, "Fine.");
        assertThat(events())
                .containsExactlyInAnyOrder(
                        "Warning GpuUnhealthy GpuNode",
                        "Normal Repairing GpuNode",
                        "Normal Rebooting GpuNode",
                        "Normal NoGpuFault GpuNode",
                        "Normal Converged GpuNode");
    }

    @Test
    void aSecondFaultIsAnEventEvenWhileTheNodeWaitsForSomethingElse() {
        publish(Reason.WAITING_FOR_AGENT, Reason.GPU_UNHEALTHY, "Xid 48.");
        publish(Reason.WAITING_FOR_AGENT, Reason.GPU_UNHEALTHY, "Xid 48, Xid 95.");
        assertThat(events()).containsExactly("Warning GpuUnhealthy GpuNode", "Warning GpuUnhealthy GpuNode");
    }

    @Test
    void onlyTheStartAndTheEndOfAQuarantineAreEvents() {
        var node = new NodeBuilder()
                .withNewMetadata()
                .withName("n")
                .withUid("u")
                .withResourceVersion("1")
                .endMetadata();
        var free = NodeView.of(node.build());
        var tainted = NodeView.of(node.withNewSpec()
                .withTaints(new Taint("NoSchedule", WellKnownKeys.UNHEALTHY_TAINT, null, null))
                .endSpec()
                .build());
        recorder.onQuarantineChange(free, free);
        recorder.onQuarantineChange(free, tainted);
        recorder.onQuarantineChange(tainted, tainted);
        recorder.onQuarantineChange(tainted, free);
        assertThat(events()).containsExactlyInAnyOrder("Warning Quarantined Node", "Normal QuarantineEnded Node");
    }

    @Test
    void theQuarantineOfADeviceIsOneEventAtEachEnd() {
        var states = Stream.of("", DeviceTaints.CHANGING, "gpu-1", "gpu-1", DeviceTaints.CHANGING, "")
                .map(value -> NodeView.of(new NodeBuilder()
                        .withNewMetadata()
                        .withName("n")
                        .withUid("u")
                        .withResourceVersion("1")
                        .withAnnotations(value.isEmpty() ? Map.of() : Map.of(WellKnownKeys.TAINTED_DEVICES, value))
                        .endMetadata()
                        .build()))
                .toList();
        for (int i = 1; i < states.size(); i++) {
            recorder.onQuarantineChange(states.get(i - 1), states.get(i));
        }
        assertThat(events()).containsExactlyInAnyOrder("Warning Quarantined Node", "Normal QuarantineEnded Node");
    }
}
