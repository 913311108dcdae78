package dev.gpunode.core.input;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.api.policy.GpuNodePolicy;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PolicyFileTest {
    private static String policy(String name, String fields) {
        return "{apiVersion: gpunode.dev/v1alpha1, kind: GpuNodePolicy, metadata: {name: %s},".formatted(name)
                + " spec: {nodeSelector: {allNodes: true}, " + fields + "}}\n---\n";
    }

    private static GpuNodePolicy parse(String text) {
        return PolicyFile.onlyPolicyIn(YamlDocuments.objects(text));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            priority: 1                                       | spec.workload: is required
            workload: container                               | spec.workload: "container" is not one of
            worklaod: Container                               | spec.worklaod: unknown field; did you mean workload?
            colour: red                                       | spec.colour: unknown field; the fields here are
            workload: Container, priority: high               | spec.priority: must be of type integer
            workload: Container, driver: {version: 580}       | put it in quotes
            workload: Container, rollout: {maxFailures: 0}    | spec.rollout.maxFailures: must be at least 1
            workload: Container, rollout: {drainTimeout: 0s}  | spec.rollout.drainTimeout:
            workload: Container, rollout: {soak: 1d}          | spec.rollout.soak: must be a duration
            workload: Container, rollout: {reboots: Always}   | spec.rollout.reboots: "Always" is not one of
            workload: Container, health: {action: Reset}      | spec.health.action: "Reset" is not one of
            workload: Container, health: {maxRepairs: 0}      | spec.health.maxRepairs: must be at least 1
            workload: Container, health: {maxRepairs: 11}     | spec.health.maxRepairs: must be at most 10
            workload: Container, health: {maxUnhealthy: 0}    | must be a number of at least 1
            workload: Container, health: {maxUnhealthy: 101%} | spec.health.maxUnhealthy:
            workload: Container, health: {xids: {x63: Reset}} | spec.health.xids: each key must be the number of an Xid
            workload: Container, health: {xids: {"63": Fix}}  | "Fix" is not one of
            workload: Vgpu, vgpu: {A10-4Q: 100000}            | spec.vgpu.A10-4Q: must be at most
            workload: Container, gpus: [{match: {indexes: [x]}, workload: Unmanaged}] | spec.gpus[0].match.indexes[0]:
            """)
    void anInvalidFieldIsNamedByItsPath(String fields, String message) {
        assertThatThrownBy(() -> parse(policy("p", fields)))
                .isInstanceOf(BadInputException.class)
                .hasMessageContaining(message);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            ''                                                          | contains nothing; expected kind: GpuNodePolicy
            {kind: Pod}                                                 | contains Pod; expected kind: GpuNodePolicy
            {kind: GpuNodePolicy, apiVersion: v1}                       | apiVersion: must be gpunode.dev/v1alpha1
            {kind: GpuNodePolicy, apiVersion: gpunode.dev/v1alpha1}     | metadata.name: is required
            """)
    void aFileWithoutAPolicySaysWhatItContains(String text, String message) {
        assertThatThrownBy(() -> parse(text)).hasMessage(message);
    }

    @Test
    void aNameMustBeValidInKubernetes() {
        assertThatThrownBy(() -> parse(policy("My_Pool", "workload: Container")))
                .hasMessageStartingWith("metadata.name: \"My_Pool\" must be");
    }

    @Test
    void withSeveralPoliciesTheErrorNamesThePolicy() {
        var text = policy("a", "workload: Container") + "kind: Namespace\n---\n" + policy("b", "priority: 1");

        assertThatThrownBy(() -> parse(text)).hasMessageContaining("2 policies (a, b)");
        assertThatThrownBy(() -> PolicyFile.parseAll(YamlDocuments.objects(text), name -> Optional.empty()))
                .hasMessage("policy b: spec.workload: is required");
    }
}
