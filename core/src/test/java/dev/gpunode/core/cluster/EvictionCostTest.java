package dev.gpunode.core.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.time.Instant;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class EvictionCostTest {
    private static final Instant START = Instant.parse("2026-01-01T00:00:00Z");

    /** CA stands for Cluster Autoscaler's safe-to-evict annotation. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            true  | ''                                  | ''                          | []
            false | ''                                  | ''                          | [BARE_PODS]
            true  | ''                                  | emptyDir: {}                | [LOCAL_DATA]
            true  | ''                                  | emptyDir: {medium: Memory}  | []
            true  | ''                                  | hostPath: {path: /data}     | []
            true  | CA-local-volumes: "other, v"        | emptyDir: {}                | []
            true  | CA-local-volumes: other             | emptyDir: {}                | [LOCAL_DATA]
            true  | CA: "false"                         | ''                          | [DO_NOT_DISRUPT]
            true  | karpenter.sh/do-not-disrupt: "true" | ''                          | [DO_NOT_DISRUPT]
            true  | karpenter.sh/do-not-disrupt: "false"| ''                          | []
            true  | karpenter.sh/do-not-disrupt: 2h     | ''                          | [DO_NOT_DISRUPT]
            true  | karpenter.sh/do-not-disrupt: 30m    | ''                          | []
            false | CA: "false"                         | emptyDir: {}                | [BARE_PODS, LOCAL_DATA, DO_NOT_DISRUPT]
            false | CA: "true"                          | emptyDir: {}                | []
            """)
    void findsWhatProtectsAPodAnHourAfterItsStart(
            boolean controlled, String annotation, String volume, String expected) {
        var pod = new KubernetesSerialization()
                .unmarshal(
                        """
                apiVersion: v1
                kind: Pod
                metadata: {ownerReferences: [{kind: Job, controller: %s}], annotations: {%s}}
                spec: {volumes: [{name: v, %s}]}
                status: {startTime: "%s"}
                """.formatted(controlled, annotation.replace("CA", EvictionCost.SAFE_TO_EVICT), volume, START),
                        Pod.class);

        assertThat(EvictionCost.of(pod).protectionsAt(START.plusSeconds(3600))).hasToString(expected);
    }
}
