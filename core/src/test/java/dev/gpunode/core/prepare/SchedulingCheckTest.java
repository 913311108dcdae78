package dev.gpunode.core.prepare;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.StatusReason;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.operand.OperandKind;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.Quantity;
import io.fabric8.kubernetes.api.model.Taint;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SchedulingCheckTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            team                         | {key: team, value: a}        | {requests: {memory: 4Gi}}         | fits
            team                         | {key: team, value: b}        | {}                                | taint team:NoExecute
            team                         | {operator: Exists, effect: NoSchedule} | {}                      | taint team:NoExecute
            node.kubernetes.io/not-ready | {key: other}                 | {}                                | fits
            team                         | {operator: Exists}           | {requests: {memory: 5Gi}}         | 5Gi of memory
            team                         | {operator: Exists}           | {limits: {memory: 9Gi}}           | 9Gi of memory
            team                         | {operator: Exists}           | {limits: {memory: 512m}}          | memory limit of 512m
            team                         | {operator: Exists}           | {limits: {example.com/nic: "1"}}  | the node has 0
            team                         | {operator: Exists}           | {limits: {nvidia.com/gpu: "1"}}   | not advertised
            """)
    void saysWhatKeepsTwoOperandsOffATaintedNodeOfEightGibibytes(
            String taint, String toleration, String resources, String said) {
        var node = new TestNode("n", TestNode.policy("1"));
        node.taints = List.of(new Taint("NoExecute", taint, null, "a"));
        var pod = new KubernetesSerialization()
                .unmarshal(
                        "tolerations: [%s]\ncontainers: [{resources: %s}]".formatted(toleration, resources),
                        PodSpec.class);

        var found = new SchedulingCheck(
                        node.member().node(), Map.of(OperandKind.TOOLKIT, pod, OperandKind.DEVICE_PLUGIN, pod))
                .obstacle(() -> Map.of("memory", new Quantity("8Gi"), "nvidia.com/gpu", new Quantity("2")));

        assertThat(found.map(StatusReason::message).orElse("fits")).contains(said);
    }
}
