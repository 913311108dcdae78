package dev.gpunode.lab.e2e.realcluster;

import static dev.gpunode.lab.e2e.realcluster.HelmRelease.NAMESPACE;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Every request is a dry run, which passes through authorization and admission and stores nothing. */
@OnRealCluster
@OnRealCluster.ExpectsRefusals
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class AgentLimitsIT {
    private static final String JOURNAL = "{\"metadata\":{\"annotations\":{\"gpunode.dev/journal\":\"{}\"}}}";

    private final HelmRelease release;
    private final Command agent;

    AgentLimitsIT(HelmRelease release) {
        this.release = release;
        agent = release.cluster().kubectlAs(release.base().awaitAgent());
        release.apply("""
                apiVersion: v1
                kind: Node
                metadata: {name: other, labels: {%s: "true"}}
                """.formatted(HelmRelease.HAS_GPU));
        HelmRelease.eventually()
                .ignoreExceptions()
                .until(() -> !release.kubectl().run("get", "gpunode/other").isEmpty());
    }

    @AfterAll
    void removeTheOtherNode() {
        release.kubectl().run("delete", "node", "other");
        release.cluster()
                .client()
                .pods()
                .inAnyNamespace()
                .withField("spec.nodeName", "other")
                .withGracePeriod(0)
                .delete();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                JOURNAL,
                "{\"metadata\":{\"labels\":{\"nvidia.com/gpu.deploy.dcgm\":\"x\",\"operand.gpunode.dev/driver\":\"x\"}}}"
            })
    void mayWriteTheJournalAndTheOperandLabelsOfItsOwnNode(String patch) {
        assertThat(patch(agent, "node/base", patch).run()).isEqualTo("node/base patched");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            {"spec":{"taints":[{"key":"a","effect":"NoSchedule"}]}}           | may neither taint nor cordon
            {"spec":{"unschedulable":true}}                                   | may neither taint nor cordon
            {"metadata":{"labels":{"pool":"vms"}}}                            | only the Node labels
            {"metadata":{"labels":{"nvidia.com/gpu.deployment":"x"}}}         | only the Node labels
            {"metadata":{"labels":{"kubernetes.io/os":"windows"}}}            | only the Node labels
            {"metadata":{"labels":{"gpunode.dev/agent":null}}}                | only the Node labels
            {"metadata":{"labels":null}}                                      | only the Node labels
            {"metadata":{"annotations":{"gpunode.dev/retry":"1"}}}            | only the Node annotation
            {"metadata":{"annotations":null}}                                 | only the Node annotation
            {"metadata":{"finalizers":["example.com/hold"]}}                  | finalizers, owners or other
            {"metadata":{"generateName":"a"}}                                 | finalizers, owners or other
            """)
    void isRefusedAnythingElseOnItsOwnNode(String patch, String why) {
        assertThat(patch(agent, "node/base", patch).refusal()).contains("Forbidden", why);
    }

    /** Either admission plugin may be the one to refuse. */
    @Test
    void isRefusedAnOwnerForItsNode() {
        var owner = """
                {"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Node","name":"a","uid":"a"}]}}""";
        assertThat(patch(agent, "node/base", owner).refusal()).contains("Forbidden", "owner");
    }

    @Test
    void isRefusedAnotherNodeAndAnotherGpuNode() {
        assertThat(patch(agent, "node/other", JOURNAL).refusal()).contains("the node that its pod runs on");
        assertThat(putStatus("other", "\"status\":{", "\"status\":{").refusal())
                .contains("the node that its pod runs on");
    }

    @Test
    void mayWriteOnlyTheReportOfItsOwnGpuNode() {
        HelmRelease.eventually().until(() -> release.reason(release.base()).equals("NoPolicy"));
        assertThat(putStatus("base", "\"summary\":\"", "\"summary\":\"changed ").run())
                .contains("\"summary\":\"changed ");
        assertThat(putStatus("base", "\"reason\":\"NoPolicy\"", "\"reason\":\"Converged\"")
                        .refusal())
                .contains("no status but its GpuNode's status.report");
    }

    @Test
    void aTokenThatIsBoundToNoPodMayChangeNoNode() {
        var token = release.kubectl().run("create", "token", "gpunode-agent", "-n", NAMESPACE);
        assertThat(patch(release.cluster().kubectlWithToken(token), "node/base", JOURNAL)
                        .refusal())
                .contains("the node that its pod runs on");
    }

    @ParameterizedTest
    @CsvSource({
        "gpunode-agent, get secrets",
        "gpunode-agent, create pods --subresource=eviction",
        "gpunode-agent, update gpunodes",
        "gpunode-agent, patch nodes --subresource=status",
        "gpunode-operator, get secrets",
        "gpunode-operator, delete pods --namespace=default",
        "gpunode-operator, create pods --namespace=default",
        "gpunode-operator, get configmaps --namespace=default",
        "gpunode-operator, update configmaps",
        "gpunode-operator, create daemonsets --namespace=kube-system",
        "gpunode-operator, update runtimeclasses",
        "gpunode-operand, get nodes",
        "gpunode-node-reader, patch nodes"
    })
    void rbacRefuses(String account, String request) {
        assertThat(canI(account, request)).isEqualTo("no");
    }

    /** The other tests of this tier make these requests seldom or never. */
    @ParameterizedTest
    @CsvSource({
        "gpunode-operator, get resourceclaims --namespace=default",
        "gpunode-operator, update daemonsets",
        "gpunode-operator, create configmaps",
        "gpunode-operator, delete configmaps",
        "gpunode-node-reader, watch nodes"
    })
    void rbacAllows(String account, String request) {
        assertThat(canI(account, request)).isEqualTo("yes");
    }

    private String canI(String account, String request) {
        return release.kubectl()
                .with("auth", "can-i", "-n", NAMESPACE, "--as", HelmRelease.user(account))
                .attempt((Object[]) request.split(" ", -1))
                .output();
    }

    private static Command patch(Command kubectl, String object, String patch) {
        return kubectl.with("patch", object, "--type=merge", "--dry-run=server", "--patch", patch);
    }

    /** The API server also authorizes and admits a PUT that changes nothing. */
    private Command putStatus(String gpuNode, String from, String to) {
        var path = "/apis/gpunode.dev/v1alpha1/gpunodes/" + gpuNode;
        var stored = agent.run("get", "--raw", path);
        assertThat(stored).contains(from);
        return agent.reading(stored.replace(from, to)).with("replace", "--raw", path + "/status?dryRun=All", "-f", "-");
    }
}
