package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.api.Reason;
import dev.gpunode.core.prepare.StartingPod;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodBuilder;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A change that is known to fail is refused while every pod still runs. */
@Scenario
class PreparingIT {
    private static final String OLD = "570.195.03";
    private static final String NEW = "580.126.20";

    @Test
    void aWrongImageOrQuantityIsNamedAndCostsNoPod(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var policy =
                pool.policy("Container").set("driver.version", "570.1-missing").apply();
        node.await(Reason.IMAGE_PULL_FAILED, node.name(), "570.1-missing", "not found");
        policy.set("driver.version", OLD).apply().awaitReady();
        var job = pool.workloads().gpuPod(node);
        int seen = node.history().size();

        policy.set("driver.version", "580.1-missing").apply();
        node.await(Reason.IMAGE_PULL_FAILED, node.name(), "580.1-missing", "not found");
        policy.set("rollout.suspend", true).apply();
        eventually(() -> assertThat(pullPods(pool, node)).isEmpty());

        policy.set("rollout.suspend", false)
                .set("driver.version", NEW)
                .set("driver.resources", Map.of("requests", Map.of("memory", "2Gi"), "limits", Map.of("memory", "1Gi")))
                .apply();
        node.await(Reason.OPERAND_REJECTED, node.name(), "less than or equal to memory limit");
        policy.set("driver.resources", Map.of("requests", Map.of("memory", "2Ti")))
                .apply();
        node.await(Reason.OPERAND_REJECTED, node.name(), "2Ti of memory");

        job.assertUndisturbed();
        assertThat(node.history().stream().skip(seen))
                .allMatch(view -> view.taint().isEmpty());
        job.delete();
        policy.set("driver.resources", Map.of("requests", Map.of("memory", "1Gi")))
                .apply()
                .awaitReady();
        eventually(() -> assertThat(pullPods(pool, node)).isEmpty());
    }

    @Test
    @Tag("long")
    void aPodThatAdmissionRefusesIsNamedUntilTheRuleGoes(NodePool pool) {
        var node = pool.node(Preset.CLEAN);
        var policy = pool.policy("Container").set("driver.version", OLD).apply().awaitReady();
        var rule = "images-" + node.name();
        pool.create("""
                apiVersion: admissionregistration.k8s.io/v1
                kind: ValidatingAdmissionPolicy
                metadata: {name: %s}
                spec:
                  matchConstraints:
                    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
                  validations:
                  - {message: not on the list, expression: "!object.spec.containers[0].image.contains('-unlisted')"}
                """.formatted(rule));
        var binding = pool.create("""
                apiVersion: admissionregistration.k8s.io/v1
                kind: ValidatingAdmissionPolicyBinding
                metadata: {name: %1$s}
                spec: {policyName: %1$s, validationActions: [Deny]}
                """.formatted(rule));
        var job = pool.workloads().gpuPod(node);
        var probe = new PodBuilder()
                .withNewMetadata()
                .withName(rule)
                .withNamespace("default")
                .endMetadata()
                .withNewSpec()
                .addNewContainer()
                .withName("probe")
                .withImage("probe-unlisted")
                .endContainer()
                .endSpec()
                .build();
        eventually(() -> assertThatThrownBy(
                        () -> pool.client().resource(probe).dryRun().create())
                .hasMessageContaining("not on the list"));

        policy.set("driver.version", NEW + "-unlisted").apply();
        node.await(Reason.OPERAND_REJECTED, node.name(), "not on the list");
        job.assertUndisturbed();

        job.delete();
        pool.client().resource(binding).delete();
        policy.awaitReady();
    }

    @Test
    @Tag("long")
    void aJournalThatWouldNotFitAndAStateFileThatCannotBeSavedCostNoPod(NodePool pool) throws IOException {
        var node = pool.node(Preset.HOST_DRIVER);
        var policy = pool.takeOver().workload("Container").apply().awaitReady();
        var job = pool.workloads().gpuPod(node);
        int seen = node.history().size();
        node.edit(object -> {
            var annotations = object.getMetadata().getAnnotations();
            int used = annotations.toString().length();
            // This leaves about 1 KiB, which is less than a journal.
            annotations.put("example.com/large", "x".repeat(255 * 1024 - used));
        });

        policy.workload("Passthrough").apply();
        node.await(Reason.JOURNAL_TOO_LARGE, node.name(), "256 KiB");

        // Permissions do not stop root, but a directory in the place of the file that it writes first does.
        var inTheWay = Files.createDirectories(node.host().root().resolve("var/lib/gpunode/state.json.new/in-the-way"));
        node.edit(object -> object.getMetadata().getAnnotations().remove("example.com/large"));
        node.await(Reason.HOST_UNREADABLE, node.name(), "state.json");
        job.assertUndisturbed();
        assertThat(node.history().stream().skip(seen))
                .allMatch(view -> view.taint().isEmpty());

        job.delete();
        Files.delete(inTheWay);
        Files.delete(inTheWay.getParent());
        policy.awaitReady();
    }

    private static List<Pod> pullPods(NodePool pool, TestNode node) {
        return pool.client()
                .pods()
                .inAnyNamespace()
                .withLabel(StartingPod.NAME_LABEL, StartingPod.PULL)
                .withField("spec.nodeName", node.name())
                .list()
                .getItems();
    }
}
