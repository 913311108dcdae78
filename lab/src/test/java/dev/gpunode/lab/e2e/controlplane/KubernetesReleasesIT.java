package dev.gpunode.lab.e2e.controlplane;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.lab.e2e.realcluster.Command;
import dev.gpunode.lab.e2e.tools.Tools;
import dev.gpunode.lab.programs.ProgramFinder;
import io.fabric8.kubernetes.api.model.DeletionPropagation;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import io.fabric8.kubernetes.api.model.NodeBuilder;
import io.fabric8.kubernetes.api.model.apiextensions.v1.CustomResourceDefinition;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.ConfigBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.dsl.Resource;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import io.fabric8.kubernetes.client.dsl.base.ResourceDefinitionContext;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The chart and its validation rules on the API server of each supported Kubernetes release. */
@Tag("long")
class KubernetesReleasesIT {
    private static final PatchContext MERGE = PatchContext.of(PatchType.JSON_MERGE);
    private static final String NAMESPACE = "gpunode-system";
    private static final String NO_LABELS = "{\"spec\": {\"nodeSelector\": {\"matchLabels\": null}}}";
    private static final String UNVERSIONED = "driver: {source: Managed}";

    @TempDir
    Path dir;

    @ParameterizedTest
    @ValueSource(strings = {"1.30", "1.31", "1.32", "1.33", "1.34"})
    void theChartInstallsAndItsRulesHold(String release) throws IOException {
        var environment = new HashMap<>(System.getenv());
        environment.put("KUBEBUILDER_ASSETS", Tools.kubernetes(release).toString());
        var finder = new ProgramFinder(environment, System.err::println);
        var options = new ControlPlane.Options(finder.servers(), dir.resolve("state"), dir.resolve("logs"));
        try (var plane = ControlPlane.startApiOnly(options)) {
            var client = plane.client();
            assertThat(client.getKubernetesVersion().getGitVersion()).startsWith("v" + release + ".");
            var kubeconfig = dir.resolve("kubeconfig");
            plane.superuser(ControlPlane.ADMIN).writeKubeconfig(kubeconfig);
            var kubectl = Command.of(finder.kubectl(), "--kubeconfig", kubeconfig, "--cache-dir", dir.resolve("cache"));

            Tools.helm()
                    .setting("KUBECONFIG", kubeconfig)
                    .setting("KUBECACHEDIR", dir.resolve("cache"))
                    .run("install", "gpunode", Tools.CHART, "--namespace", NAMESPACE, "--create-namespace");
            eventually(() -> assertThat(accepts(client, "priority: 0")).isTrue());

            try (var examples = Files.list(Tools.SOURCE.resolve("examples"))) {
                assertThat(kubectl.run("apply", "--dry-run=server", "-f", Tools.SOURCE.resolve("examples"))
                                .lines())
                        .hasSameSizeAs(examples.toList());
            }
            deviceIdsAreChecked(client);
            aManagedDriverNeedsAVersion(client);
            aPolicyThatWasStoredBeforeARuleStaysWritable(client);
            theAgentMayChangeOnlyItsOwnNode(client, kubectl);
        }
    }

    private static void deviceIdsAreChecked(KubernetesClient client) {
        var rule = "gpus: [{workload: Passthrough, match: {deviceIds: [%s]}}]";
        assertThat(accepts(client, rule.formatted("'10de:2330', '0x2330', " + 0x233010DE)))
                .isTrue();
        assertRefused(client, rule.formatted("H100"), "deviceIds[0]");
        assertRefused(client, rule.formatted(0x23301002), "must be a quoted device id");
    }

    private static void aManagedDriverNeedsAVersion(KubernetesClient client) {
        assertRefused(client, UNVERSIONED, "set spec.driver.version");
        assertRefused(client, "vgpuManager: {source: Managed, version: v1}", "set spec.vgpuManager.image");
        assertRefused(client, "vgpuManager: {source: Managed, image: example.com/m}", "set spec.vgpuManager.image");
        assertThat(accepts(client, "vgpuManager: {source: Managed, image: example.com/m, version: v1}"))
                .isTrue();

        policy(client, "versioned", "driver: {source: Managed, version: v1}").create();
        assertThatThrownBy(() -> client.resources(GpuNodePolicy.class)
                        .withName("versioned")
                        .patch(MERGE, "{\"spec\": {\"driver\": {\"version\": null}}}"))
                .hasMessageContaining("set spec.driver.version");
    }

    private static void aPolicyThatWasStoredBeforeARuleStaysWritable(KubernetesClient client) {
        var definition = client.resources(CustomResourceDefinition.class).withName("gpunodepolicies.gpunode.dev");
        var installed = definition.require().getSpec();
        definition.patch(
                PatchContext.of(PatchType.JSON),
                "[{\"op\": \"remove\", \"path\": \"/spec/versions/0/schema/openAPIV3Schema/properties/spec/x-kubernetes-validations\"}]");
        eventually(() -> assertThat(accepts(client, UNVERSIONED)).isTrue());
        policy(client, "old", UNVERSIONED + ", vgpuManager: {source: Managed}").create();
        client.resources(GpuNodePolicy.class).withName("old").patch(MERGE, NO_LABELS);
        definition.edit(lenient -> lenient.edit().withSpec(installed).build());
        eventually(() -> assertThat(accepts(client, UNVERSIONED)).isFalse());

        assertThatThrownBy(() -> client.resources(GpuNodePolicy.class)
                        .withName("versioned")
                        .patch(MERGE, NO_LABELS))
                .hasMessageContaining("allNodes: true");
        var old = client.resources(GpuNodePolicy.class).withName("old");
        old.patch(MERGE, "{\"metadata\": {\"finalizers\": [\"example.com/hold\"]}}");
        var edited = old.patch(
                MERGE,
                "{\"spec\": {\"priority\": 5, \"driver\": {\"precompiled\": true}, \"vgpuManager\": {\"precompiled\": true}}}");
        assertThat(edited.getSpec().driver().precompiled()).isTrue();
        assertThat(old.subresource("status")
                        .patch(MERGE, "{\"status\": {\"observedGeneration\": 2}}")
                        .getStatus()
                        .observedGeneration())
                .isEqualTo(2);
        old.withPropagationPolicy(DeletionPropagation.BACKGROUND).delete();
        old.patch(MERGE, "{\"metadata\": {\"finalizers\": null}}");
        assertThat(old.get()).isNull();
    }

    /** An API server stores a ValidatingAdmissionPolicy whose CEL it cannot evaluate, so it has to be tried. */
    private static void theAgentMayChangeOnlyItsOwnNode(KubernetesClient client, Command kubectl) {
        for (var name : new String[] {"own", "other"}) {
            client.resource(new NodeBuilder()
                            .withNewMetadata()
                            .withName(name)
                            .endMetadata()
                            .build())
                    .create();
        }
        var pod = client.resource("""
                apiVersion: v1
                kind: Pod
                metadata: {name: agent, namespace: %s}
                spec: {nodeName: own, serviceAccountName: gpunode-agent, containers: [{name: agent, image: agent}]}
                """.formatted(NAMESPACE)).create();
        var token = kubectl.run(
                "create",
                "token",
                "gpunode-agent",
                "--namespace=" + NAMESPACE,
                "--bound-object-kind=Pod",
                "--bound-object-name=" + pod.getMetadata().getName());
        var config = new ConfigBuilder(Config.empty())
                .withMasterUrl(client.getConfiguration().getMasterUrl())
                .withCaCertData(client.getConfiguration().getCaCertData())
                .withOauthToken(token)
                .build();
        try (var agent = new KubernetesClientBuilder().withConfig(config).build()) {
            var label = "{\"metadata\": {\"labels\": {\"nvidia.com/gpu.deploy.driver\": \"true\"}}}";
            eventually(() -> assertThatThrownBy(
                            () -> agent.nodes().withName("other").patch(MERGE, label))
                    .hasMessageContaining("the node that its pod runs on"));
            var own = agent.nodes().withName("own");
            assertThat(own.patch(MERGE, label).getMetadata().getLabels()).containsKey("nvidia.com/gpu.deploy.driver");
            assertThatThrownBy(() -> own.patch(MERGE, "{\"spec\": {\"unschedulable\": true}}"))
                    .hasMessageContaining("may not change a spec");
        }
    }

    private static boolean accepts(KubernetesClient client, String settings) {
        try {
            policy(client, "trial", settings).dryRun().create();
            return true;
        } catch (KubernetesClientException refused) {
            return false;
        }
    }

    private static void assertRefused(KubernetesClient client, String settings, String message) {
        assertThatThrownBy(() -> policy(client, "trial", settings).dryRun().create())
                .hasMessageContaining(message);
    }

    /** Untyped, so that the API server alone judges it. */
    private static Resource<GenericKubernetesResource> policy(KubernetesClient client, String name, String settings) {
        var yaml = """
                apiVersion: gpunode.dev/v1alpha1
                kind: GpuNodePolicy
                metadata: {name: %s}
                spec: {nodeSelector: {matchLabels: {pool: gpus}}, workload: Container, %s}
                """.formatted(name, settings);
        return client.genericKubernetesResources(ResourceDefinitionContext.fromResourceType(GpuNodePolicy.class))
                .resource(client.getKubernetesSerialization().unmarshal(yaml, GenericKubernetesResource.class));
    }
}
