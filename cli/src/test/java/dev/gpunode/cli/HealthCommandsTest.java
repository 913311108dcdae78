package dev.gpunode.cli;

import static dev.gpunode.cli.Fleets.GPU_0;
import static dev.gpunode.cli.Fleets.GPU_1;
import static dev.gpunode.cli.Fleets.NOW;
import static dev.gpunode.cli.Fleets.policy;
import static dev.gpunode.cli.Fleets.xid;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.cli.Fleets.Machine;
import dev.gpunode.runtime.Program;
import io.fabric8.kubernetes.api.model.EventBuilder;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The commands health and reboot, from their arguments to the annotations that they leave behind. */
class HealthCommandsTest {
    private MockCluster cluster;

    @BeforeEach
    void oneHealthyNodeOneFaultyAndOneWithoutPolicy(@TempDir Path directory) throws IOException {
        var policy = policy("a", "workload: Container");
        cluster = new MockCluster(directory);
        cluster.add(policy);
        cluster.add(new Machine("gpu-1").under(policy).applied(GPU_0).faults());
        cluster.add(new Machine("gpu-2").under(policy).applied(GPU_1).faults(xid(79, FaultClass.REBOOT)));
        cluster.add(new Machine("gpu-3").faults());
        cluster.client
                .resource(new Machine("cpu-1")
                        .label("kind", "cpu")
                        .node()
                        .edit()
                        .editMetadata()
                        .withResourceVersion(null)
                        .endMetadata()
                        .build())
                .create();
    }

    @AfterEach
    void stop() {
        cluster.close();
    }

    private String annotation(String node, String key) {
        return cluster.node(node).getAnnotations().get(key);
    }

    @Test
    void healthExitsWithThreeOnlyIfANodeThatItShowsHasAFault() {
        var all = cluster.run("health", "-o", "json");
        assertThat(all.status()).isEqualTo(Program.BLOCKED);
        assertThat(all.json().findValuesAsText("state")).containsExactly("Healthy", "Faulty", "Healthy");
        assertThat(all.json().at("/nodes/1/faults/0/code").asText()).isEqualTo("79");
        assertThat(cluster.run("health", "node/gpu-1", "gpu-3").status()).isZero();
    }

    @Test
    void eachClearWritesANewValueOnItsNodeOnly() {
        assertThat(cluster.run("health", "--clear", "gpu-2").out()).contains("will forget Xid 79 on " + GPU_1);
        var first = annotation("gpu-2", WellKnownKeys.CLEAR_FAULTS);
        assertThat(cluster.run("health", "--clear=gpu-2").status()).isZero();
        assertThat(first).isNotNull().isNotEqualTo(annotation("gpu-2", WellKnownKeys.CLEAR_FAULTS));
        assertThat(annotation("gpu-1", WellKnownKeys.CLEAR_FAULTS)).isNull();
    }

    @Test
    void aRebootNamesTheCurrentBootAndIsRequestedOnce() {
        assertThat(cluster.run("reboot", "gpu-1", "--dry-run").out())
                .contains("Evicts  nothing", "Nothing was written");
        assertThat(annotation("gpu-1", WellKnownKeys.REBOOT)).isNull();

        assertThat(cluster.run("reboot", "gpu-1", "gpu-1").out()).contains("Requested 1 reboot.");
        var request = annotation("gpu-1", WellKnownKeys.REBOOT);
        assertThat(request).startsWith("boot/");
        assertThat(cluster.run("reboot", "gpu-1").out()).contains("requested already");
        assertThat(annotation("gpu-1", WellKnownKeys.REBOOT)).isEqualTo(request);

        assertThat(cluster.run("reboot", "gpu-1", "--cancel").status()).isZero();
        assertThat(annotation("gpu-1", WellKnownKeys.REBOOT)).isNull();
    }

    @Test
    void aSelectorRebootsOnlyItsNodes() {
        assertThat(cluster.run("reboot", "-l", "pool=a", "-o", "json").json().findValuesAsText("node"))
                .containsExactly("gpu-1", "gpu-2");
        assertThat(annotation("gpu-2", WellKnownKeys.REBOOT)).startsWith("boot/");
        assertThat(annotation("gpu-3", WellKnownKeys.REBOOT)).isNull();
    }

    @Test
    void aRefusedNodeGetsNoRequestAndDoesNotStopTheOthers() {
        var run = cluster.run("reboot", "gpu-3", "gpu-1");
        assertThat(run.status()).isEqualTo(Program.BLOCKED);
        assertThat(run.out()).contains("Node gpu-3 cannot be rebooted, because no policy has ever configured it");
        assertThat(annotation("gpu-3", WellKnownKeys.REBOOT)).isNull();
        assertThat(annotation("gpu-1", WellKnownKeys.REBOOT)).isNotNull();
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "reboot | either the names",
                "reboot gpu-1 -l pool=a | either the names",
                "reboot --selector= | --selector is empty",
                "reboot -l kind=cpu | no GPU node matches",
                "reboot gpu-1 gpu-9 | no node named 'gpu-9'",
                "reboot gpu-1 cpu-1 | does not run on node cpu-1",
                "health gpu-1 --clear gpu-2 | after --clear",
                "health --clear gpu-1 cpu-1 | does not run on node cpu-1"
            })
    void badInputChangesNoNode(String line, String error) {
        var run = cluster.run(line.split(" ", -1));
        assertThat(run.status()).isEqualTo(Program.BAD_INPUT);
        assertThat(run.err()).contains(error).hasLineCount(1);
        assertThat(cluster.node("gpu-1").getAnnotations()).isEmpty();
    }

    @Test
    void historyShowsTheOperatorsEventsOnTheNodeButNotTheKubelets() {
        var events = Stream.of(WellKnownKeys.MANAGER, "kubelet")
                .map(source -> new EventBuilder()
                        .withNewMetadata()
                        .withName(source)
                        .withResourceVersion("1")
                        .endMetadata()
                        .withNewSource(source, null)
                        .withLastTimestamp(NOW.toString())
                        .withReason("By-" + source)
                        .build());
        cluster.server
                .expect()
                .get()
                .withPath(
                        "/api/v1/namespaces/default/events?fieldSelector=involvedObject.kind%3DNode%2CinvolvedObject.name%3Dgpu-2&limit=200")
                .andReturn(200, Map.of("items", events.toList()))
                .once();
        assertThat(cluster.run("history", "gpu-2").out())
                .contains("By-gpunode-operator")
                .doesNotContain("By-kubelet");
    }
}
