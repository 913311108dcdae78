package dev.gpunode.core.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.core.TestNode;
import dev.gpunode.core.operand.OperandKind;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.List;
import org.junit.jupiter.api.Test;

class OperandPodTest {
    private static PodView validator(String status) {
        var pod = new KubernetesSerialization()
                .unmarshal("""
                metadata:
                  {namespace: ns, name: v, uid: u, creationTimestamp: "2026-01-01T00:00:00Z",
                   labels: {%s: r1}, ownerReferences: [{kind: DaemonSet}]}
                spec: {nodeSelector: {%s: "true"}, imagePullSecrets: [{name: registry}], containers: [{name: validate}]}
                status: {%s}
                """.formatted(OperandKind.VALIDATOR.revisionLabel(), TestNode.LABEL, status), Pod.class);
        return PodView.of(List.of(pod)).get(0);
    }

    @Test
    void aReadyPodHasTheTimeAtWhichItBecameReady() {
        var pod = validator("conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-01-01T00:01:00Z'}]");
        assertThat(pod.operand())
                .isEqualTo(new OperandPod(
                        OperandKind.VALIDATOR,
                        "r1",
                        true,
                        0,
                        null,
                        TestNode.NOW,
                        TestNode.NOW.plusSeconds(60),
                        null,
                        List.of("registry")));
        assertThat(pod.pausable()).isTrue();
    }

    @Test
    void aCrashingPodHasTheResultOfItsLastCheck() {
        var state = validator("""
                initContainerStatuses: [{name: validate, restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}},
                  lastState: {terminated: {exitCode: 9, message: no GPU}}}], containerStatuses: [{name: wait, restartCount: 1}]""").operand();
        assertThat(state.ready()).isFalse();
        assertThat(state.restarts()).isEqualTo(3);
        assertThat(state.waiting()).isEqualTo("CrashLoopBackOff");
        assertThat(state.check()).isEqualTo(new OperandPod.Check(9, "no GPU", false));
    }
}
