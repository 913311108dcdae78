package dev.gpunode.lab.e2e.realcluster;

import static dev.gpunode.lab.e2e.realcluster.HelmRelease.CHART;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.SOURCE;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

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
                        "operator.replicas=2,openshift.scc=true,criticalPodsQuota=true"))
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
        "image.digest=latest, /image/digest"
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
                .contains("securitycontextconstraints", "gpunode-agent", "gpunode-operand", "gpunode-node-reader");
        assertThat(openShift.run("--set", "openshift.scc=false")).doesNotContain("securitycontextconstraints");
        assertThat(TEMPLATE.run()).doesNotContain("securitycontextconstraints");
    }

    @Test
    void leavesTheCrdsOutWhenAsked() {
        assertThat(TEMPLATE.run()).contains("kind: CustomResourceDefinition");
        assertThat(TEMPLATE.run("--set", "crds.install=false")).doesNotContain("kind: CustomResourceDefinition");
    }
}
