package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.realcluster.Command;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import io.fabric8.kubernetes.client.dsl.Resource;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** This release's programs under the CRDs of a later one. It runs alone, because it edits the CRDs. */
@Scenario
@Isolated
class VersionSkewIT {
    private static final String LATER = "{\"later\": \"kept\"}";

    /** One resource, read without gpunode's types. */
    private record Stored(NodePool pool, String kind, String name) {
        JsonNode at(String pointer) {
            return pool.client()
                    .getKubernetesSerialization()
                    .convertValue(resource().require(), JsonNode.class)
                    .at(pointer);
        }

        void patchSpec(String json) {
            resource().patch(PatchContext.of(PatchType.JSON_MERGE), "{\"spec\": " + json + "}");
        }

        void patchStatus(String json) {
            resource().subresource("status").patch(PatchContext.of(PatchType.JSON_MERGE), "{\"status\": " + json + "}");
        }

        void await(String reason, String said) {
            eventually(() -> {
                assertThat(at("/status/conditions/0/reason").asText()).isEqualTo(reason);
                assertThat(at("/status/conditions/0/message").asText()).contains(said);
            });
        }

        private Resource<GenericKubernetesResource> resource() {
            return pool.client()
                    .genericKubernetesResources("gpunode.dev/v1alpha1", kind)
                    .withName(name);
        }
    }

    @Test
    @Tag("long")
    void unknownStatusFieldsStayAndAnUnknownSpecFieldChangesNothing(NodePool pool) {
        var node = pool.node(Preset.HOST_DRIVER).inService();
        var applied = pool.takeOver().set("rollout.suspend", true).apply();
        var gpuNode = new Stored(pool, "GpuNode", node.name());
        var policy = new Stored(pool, "GpuNodePolicy", applied.name());
        var operator = pool.lab().operatorPid();
        var agent = node.machine().agentPid();
        pool.afterwards(() -> {
            pool.lab().replaceDefinitions(NodePool.dist());
            eventually(() -> assertThat(
                            List.of(gpuNode.at("/status"), policy.at("/status")).toString())
                    .doesNotContain("later"));
        });
        declareLater(pool, "gpunodes", "spec", "status", "status/properties/report");
        declareLater(pool, "gpunodepolicies", "spec", "status");
        // For a second or two after a CRD changes, the API server's open watches still prune by the earlier schema.
        throughout(() -> assertThat(gpuNode.at("/spec/grant").isMissingNode()).isTrue());
        eventually(() -> {
            gpuNode.patchStatus("{\"later\": \"kept\", \"report\": " + LATER + "}");
            policy.patchStatus(LATER);
            assertStatusesKept(gpuNode, policy);
        });

        // The fields arrive in the middle of a transition, which still finishes.
        var bind = node.hangAtBind();
        policy.patchSpec("{\"rollout\": {\"suspend\": false}}");
        node.awaitReached(bind);
        var assignment = gpuNode.at("/spec/assignment");
        policy.patchSpec("{\"later\": \"kept\", \"workload\": \"Container\"}");
        gpuNode.patchSpec(LATER);
        bind.release();
        node.awaitReleased();
        node.assertAllOnVfio();
        policy.await("UnknownSpecField", "spec.later");
        gpuNode.await("UnknownSpecField", "spec.later");
        eventually(() -> {
            assertThat(gpuNode.at("/status/report/blockers/0/reason").asText()).isEqualTo("UnknownSpecField");
            assertThat(gpuNode.at("/spec/grant").isMissingNode()).isTrue();
        });
        var plugin = Command.of(NodePool.dist().resolve("bin/kubectl-gpunode"))
                .setting("KUBECONFIG", pool.lab().kubeconfig().toString());
        assertThat(plugin.attempt("why", node.name()).output()).contains("UnknownSpecField", "spec.later");

        // Events follow the status that the test waited for, so the writes may stop a little later.
        eventually(() -> {
            int soFar = apiWrites(pool, node);
            throughout(() -> assertThat(apiWrites(pool, node)).isEqualTo(soFar));
        });
        assertThat(gpuNode.at("/spec/assignment")).isEqualTo(assignment);
        assertThat(List.of(
                        gpuNode.at("/spec/later").asText(),
                        policy.at("/spec/later").asText()))
                .containsOnly("kept");
        assertStatusesKept(gpuNode, policy);

        policy.patchSpec("{\"later\": null, \"workload\": \"Passthrough\"}");
        gpuNode.patchSpec("{\"later\": null}");
        policy.await("Converged", "1 of 1");
        assertStatusesKept(gpuNode, policy);
        assertThat(pool.lab().operatorPid()).isEqualTo(operator);
        assertThat(node.machine().agentPid()).isEqualTo(agent);
    }

    private static void declareLater(NodePool pool, String plural, String... objects) {
        var additions = List.of(objects).stream()
                .map(
                        "{\"op\": \"add\", \"path\": \"/spec/versions/0/schema/openAPIV3Schema/properties/%s/properties/later\", \"value\": {\"type\": \"string\"}}"
                                ::formatted)
                .toList();
        pool.client()
                .apiextensions()
                .v1()
                .customResourceDefinitions()
                .withName(plural + ".gpunode.dev")
                .patch(PatchContext.of(PatchType.JSON), additions.toString());
    }

    private static void assertStatusesKept(Stored gpuNode, Stored policy) {
        assertThat(List.of(gpuNode.at("/status/later"), gpuNode.at("/status/report/later"), policy.at("/status/later")))
                .extracting(JsonNode::asText)
                .containsOnly("kept");
    }

    private static int apiWrites(NodePool pool, TestNode node) {
        var audit = pool.lab().audit();
        return audit.writes(Lab.OPERATOR_USER).size()
                + audit.writes(node.machine().agentUser()).size();
    }
}
