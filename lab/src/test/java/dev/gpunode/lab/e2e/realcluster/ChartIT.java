package dev.gpunode.lab.e2e.realcluster;

import static dev.gpunode.lab.e2e.realcluster.HelmRelease.CHART;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.SOURCE;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.apache.commons.io.FileUtils;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The chart as Helm renders it, with no cluster. */
@Tag("cluster")
class ChartIT {
    private static final Command HELM =
            Command.of(RealCluster.programs(SOURCE).resolve("bin/helm")).setting("KUBECONFIG", "/dev/null");
    private static final Command TEMPLATE = HELM.with("template", "gpunode", CHART);

    @Test
    void passesLint() {
        assertThat(HELM.run(
                        "lint",
                        "--strict",
                        CHART,
                        "--set",
                        "operator.replicas=2,openshift.scc=true,criticalPodsQuota=true,networkPolicy.enabled=true"))
                .contains("0 chart(s) failed");
    }

    @ParameterizedTest
    @CsvSource({
        "operater.replicas=2, operater",
        "operator.replica=2, replica",
        "agent.resources.limits.memroy=1Gi, memroy",
        "operator.resources.limits.memory=1GB, /operator/resources/limits/memory",
        "image.pullPolicy=always, /image/pullPolicy",
        "image.registry=my-team, /image/registry",
        "registry=https://mirror.example.com, /registry",
        "image.digest=latest, /image/digest",
        "fleet.maxUnavailble=2, maxUnavailble",
        "fleet.maxUnavailable=0, /fleet/maxUnavailable",
        "fleet.maxUnavailable=0%, /fleet/maxUnavailable",
        "fleet.maxUnavailable=101%, /fleet/maxUnavailable",
        "fleet.maxUnavailable=1.5, /fleet/maxUnavailable",
        "networkPolicy.enable=true, enable",
        "networkPolicy.metricsFrom[0].podSelector.matchLabel.app=x, matchLabel",
        "networkPolicy.apiServerCidrs={192.0.2.1}, /networkPolicy/apiServerCidrs"
    })
    void refusesAMistakenValue(String value, String named) {
        assertThat(TEMPLATE.refusal("--set", value)).contains("schema", named);
    }

    @Test
    void takesTheOperatorsAndTheAgentsImageFromOneRegistry() {
        var digest = "sha256:" + "0".repeat(64);
        var image = "mirror.example.com/gpu/gpunode@" + digest;

        var manifests = TEMPLATE.run(
                "--set", "image.registry=mirror.example.com/gpu,image.pullSecrets={mirror},image.digest=" + digest);

        assertThat(manifests)
                .contains("image: \"" + image + "\"", "--agent-image=" + image)
                .contains("- name: \"mirror\"", "--agent-pull-secret=mirror")
                .doesNotContain("registry.invalid", "--image-registry");
    }

    @Test
    void oneRegistryMovesEveryImage() {
        assertThat(TEMPLATE.run("--set", "registry=mirror.example.com:5000/gpu,image.registry=team.example.com"))
                .contains("image: \"mirror.example.com:5000/gpu/gpunode:")
                .contains("--agent-image=mirror.example.com:5000/gpu/gpunode:")
                .contains("--image-registry=mirror.example.com:5000/gpu\n")
                .doesNotContain("team.example.com");
    }

    @Test
    void grantsThePrivilegedSccOnlyWhereSccsAreServed() {
        var openShift = TEMPLATE.with("--api-versions", "security.openshift.io/v1");

        assertThat(openShift.run("--show-only", "templates/pod-security.yaml"))
                .contains(
                        "securitycontextconstraints",
                        "gpunode-agent",
                        "gpunode-operand",
                        "gpunode-node-reader",
                        "gpunode-dra-driver");
        assertThat(openShift.run("--set", "openshift.scc=false")).doesNotContain("securitycontextconstraints");
        assertThat(TEMPLATE.run()).doesNotContain("securitycontextconstraints");
    }

    @ParameterizedTest
    @ValueSource(strings = {"1", "999999", "10%", "100%"})
    void passesTheFleetsBudgetToTheOperator(String budget) {
        assertThat(TEMPLATE.reading("fleet: {maxUnavailable: " + budget + "}").run("--values=-"))
                .contains("- --fleet-max-unavailable=" + budget + "\n");
    }

    /** That is how they look after --reuse-values from a chart that did not have them. */
    @Test
    void rendersTheSameWithoutTheValuesThatTheFirstReleaseLacked() {
        assertThat(TEMPLATE.run("--set", "fleet=null,networkPolicy=null,discovery=null,metricsExporter=null"))
                .isEqualTo(TEMPLATE.run())
                .doesNotContain("--fleet-max-unavailable", "kind: NetworkPolicy");
    }

    @Test
    void protectsTheOperatorWithABudgetOnlyIfItHasAStandby() {
        assertThat(TEMPLATE.run()).doesNotContain("kind: PodDisruptionBudget");
        assertThat(TEMPLATE.run("--set", "operator.replicas=2")).contains("kind: PodDisruptionBudget");
    }

    @Test
    void networkPoliciesAdmitOnlyTheNamedScrapersToTheMetricsPorts() {
        var policies = TEMPLATE.with("--show-only=templates/network-policy.yaml", "--set=networkPolicy.enabled=true");
        assertThat(policies.run()).contains("policyTypes: [Ingress]").doesNotContain("ingress:", "Egress");
        assertThat(policies.refusal("--set=metrics.serviceMonitor.enabled=true"))
                .contains("networkPolicy.metricsFrom");

        var open = policies.run(
                "--set=networkPolicy.metricsFrom[0].podSelector.matchLabels.app=prometheus",
                "--set=networkPolicy.apiServerCidrs={192.0.2.1/32}");

        assertThat(open.split("---\n"))
                .filteredOn(policy -> !policy.isBlank())
                .satisfiesExactly(
                        agent -> assertThat(agent)
                                .contains("gpunode-agent", "192.0.2.1/32")
                                .doesNotContain("ingress:"),
                        hook -> assertThat(hook)
                                .contains("gpunode-leave", "192.0.2.1/32")
                                .doesNotContain("ingress:"),
                        exporter -> assertThat(exporter)
                                .contains("prometheus", "port: 9400")
                                .doesNotContain("Egress"),
                        operator -> assertThat(operator).contains("prometheus", "port: 8080", "192.0.2.1/32"));
    }

    @Test
    void aReleasedDigestAppliesOnlyToItsOwnRepositoryAndYieldsToATag(@TempDir Path chart) throws IOException {
        var image = "registry.invalid/gpunode@sha256:" + "1".repeat(64);
        FileUtils.copyDirectory(CHART.toFile(), chart.toFile());
        Files.writeString(chart.resolve("Chart.yaml"), "  gpunode.dev/image: " + image, StandardOpenOption.APPEND);
        var template = HELM.with("template", "gpunode", chart);

        assertThat(template.run()).contains("--agent-image=" + image);
        assertThat(template.run("--set=image.tag=mine")).contains("--agent-image=registry.invalid/gpunode:mine");
        assertThat(template.run("--set=image.registry=team.example.com"))
                .contains("--agent-image=team.example.com/gpunode:" + ReleaseFiles.VERSION);
    }

    @Test
    void leavesTheCrdsOutWhenAsked() {
        assertThat(TEMPLATE.run()).contains("kind: CustomResourceDefinition");
        assertThat(TEMPLATE.run("--set", "crds.install=false")).doesNotContain("kind: CustomResourceDefinition");
    }
}
