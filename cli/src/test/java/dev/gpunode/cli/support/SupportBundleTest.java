package dev.gpunode.cli.support;

import static dev.gpunode.cli.Fleets.GPU_0;
import static dev.gpunode.cli.Fleets.policy;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.PodSettings.Variable;
import dev.gpunode.cli.Fleets.Machine;
import io.fabric8.kubernetes.api.model.PodBuilder;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class SupportBundleTest {
    private final SupportBundle bundle = new SupportBundle();

    private String all() {
        return String.join("\n", bundle.files().values());
    }

    @Test
    void aPolicysVariablesAreGoneFromEveryPlaceThatTheyAreCopiedTo() {
        var policy = policy(
                "a",
                "workload: Container, driver: {version: 580.126.20, env: [{name: KEY, value: \"it's-hunter2\"}, {name: PIN, value: z9z}]}");
        policy.getMetadata().setAnnotations(Map.of("kubectl.kubernetes.io/last-applied-configuration", "z9z"));
        var node = new Machine("gpu-1")
                .under(policy)
                .applied(GPU_0)
                .journal(true, Map.of())
                .state(Reason.OPERAND_NOT_READY, "Bad key: it's-hunter2");
        bundle.addText("log", "using it's-hunter2 now");
        bundle.add("gpunode", node.gpuNode());
        bundle.add("node", node.node());
        bundle.add("policy", policy);

        assertThat(all()).doesNotContain("hunter2", "z9z").contains("using REDACTED now");
        assertThat(bundle.files().get("node")).contains("acting: true", "name: PIN", "580.126.20");
    }

    @Test
    void aValueThatOnlyAPodStillHasIsRedactedAndSoIsItsHash() {
        var hashed = Variable.of("KEY", "earlier-password").withoutValue();
        bundle.add("gpunode", Map.of("env", List.of(hashed)));
        bundle.add("pod", Map.of("imagePullPolicy", "Always", "env", List.of(Variable.of("KEY", "earlier-password"))));
        bundle.addText("log", "using earlier-password now");

        assertThat(all()).doesNotContain("earlier-password", hashed.valueHash()).contains("using REDACTED now");
    }

    @Test
    void aPodKeepsItsImageAndItsVariablesNamesOnly() {
        bundle.add(
                "pod",
                new PodBuilder()
                        .withNewMetadata()
                        .addToAnnotations("vault.example.com/token", "secret-1")
                        .endMetadata()
                        .withNewSpec()
                        .addNewContainer()
                        .withImage("sidecar:1")
                        .withImagePullPolicy("Always")
                        .withArgs("--password=secret-2")
                        .addNewEnv()
                        .withName("TOKEN")
                        .withValue("secret-3")
                        .endEnv()
                        .endContainer()
                        .endSpec()
                        .withNewStatus()
                        .addNewContainerStatus()
                        .withNewLastState()
                        .withNewTerminated()
                        .withExitCode(1)
                        .withMessage("secret-4")
                        .endTerminated()
                        .endLastState()
                        .endContainerStatus()
                        .endStatus()
                        .build());

        assertThat(all()).doesNotContain("secret-").contains("sidecar:1", "TOKEN", "exitCode: 1");
    }

    @Test
    void whatCannotBeReadIsLeftOutAndCredentialsInTextAreRedacted() {
        bundle.add(
                "node",
                new Machine("gpu-1")
                        .annotate(WellKnownKeys.JOURNAL, "{\"value\": \"secret-1")
                        .node());
        bundle.addText(
                "log",
                "via http://me:secret-2@proxy, Authorization: Bearer secret-3-0123456789, eyJsecret-4aa.bbbbbbbb.cc");
        bundle.addMissing("events", "https://me:secret-5@api refused");

        assertThat(all()).doesNotContain("secret-").contains("unreadable", "@proxy", "@api refused");
    }
}
