package dev.gpunode.operator.controllers;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.discovery.DiscoveryResult;
import dev.gpunode.operator.MockApi;
import io.fabric8.kubernetes.api.model.StatusBuilder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Clock;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class GpuDiscoveryTest {
    private static final String PODS = "/api/v1/namespaces/ns/pods";
    private static final AgentSettings SETTINGS =
            new AgentSettings("ns", "image", "Never", List.of("secret"), null, "/", Map.of());
    private static final NodeView NODE =
            TestNode.view("n", Map.of("kubernetes.io/os", "linux"), Map.of(), List.of(), "boot", true, "", Map.of());

    @RegisterExtension
    final MockApi api = MockApi.scripted();

    private final GpuDiscovery discovery =
            new GpuDiscovery(api.client, SETTINGS, true, Clock.fixed(TestNode.NOW, ZoneOffset.UTC));

    @TempDir
    Path root;

    private List<String> catchUp() throws InterruptedException {
        discovery.catchUp(node -> false);
        return api.requests();
    }

    /** Runs the pod's script on a directory instead of /sys. Returns its termination message, or "failed". */
    private String search() throws IOException, InterruptedException {
        var message = root.resolve("termination-log");
        var paths = Map.of("/sys", root.resolve("sys").toString(), "/dev/termination-log", message.toString());
        var command = discovery.podFor(NODE).getSpec().getContainers().get(0).getCommand();
        assertThat(command).containsAll(paths.keySet());
        var process = new ProcessBuilder(command.stream()
                        .map(word -> paths.getOrDefault(word, word))
                        .toList())
                .start();
        return process.waitFor() == 0
                ? DiscoveryResult.parse(Files.readString(message)).orElseThrow().name()
                : "failed";
    }

    private Path device(String address, String vendor, String classCode) throws IOException {
        var directory = Files.createDirectories(root.resolve("sys/bus/pci/devices/" + address));
        Files.writeString(directory.resolve("vendor"), vendor + "\n");
        return Files.writeString(directory.resolve("class"), classCode + "\n");
    }

    @ParameterizedTest
    @CsvSource({
        "0x10de, 0x030200, GPU",
        "0x10de, 0x030000, GPU",
        "0x10de, 0x040300, NO_GPU",
        "0x10de, 0x068000, NO_GPU",
        "0x1a03, 0x030000, NO_GPU"
    })
    void theScriptFindsOnlyNvidiasGpus(String vendor, String classCode, String expected) throws Exception {
        device("0000:41:00.0", vendor, classCode);
        device("0000:c1:00.0", "0x8086", "0x020000");

        assertThat(search()).isEqualTo(expected);
    }

    @Test
    void theScriptTellsAMachineWithoutPciFromOneThatItCannotRead() throws Exception {
        assertThat(search()).isEqualTo("failed");
        Files.createDirectories(root.resolve("sys/bus"));
        assertThat(search()).isEqualTo("NO_GPU");
        Files.delete(device("0000:41:00.0", "0x10de", "0x030200"));
        assertThat(search()).isEqualTo("failed");
    }

    @Test
    void thePodHasNoPrivilegeAndNothingOfTheHost() {
        var pod = discovery.podFor(NODE).getSpec();
        var container = pod.getContainers().get(0);

        assertThat(pod)
                .extracting("hostPID", "hostIPC", "hostNetwork", "priorityClassName")
                .containsOnlyNulls();
        assertThat(pod.getVolumes()).isEmpty();
        assertThat(pod.getAutomountServiceAccountToken()).isFalse();
        assertThat(pod.getSecurityContext())
                .extracting("runAsNonRoot", "seccompProfile.type")
                .containsExactly(true, "RuntimeDefault");
        assertThat(container.getSecurityContext())
                .extracting("privileged", "allowPrivilegeEscalation", "capabilities.drop")
                .containsExactly(null, false, List.of("ALL"));
        assertThat(container.getCommand())
                .as("the kubelet would expand these")
                .noneMatch(word -> word.contains("$(") || word.contains("$$"));
    }

    @Test
    void aSearchTakesThreeRequests() throws InterruptedException {
        var pod = discovery.podFor(NODE);
        api.server.expect().post().withPath(PODS).andReturn(201, pod).once();
        api.server
                .expect()
                .patch()
                .withPath("/api/v1/nodes/n")
                .andReturn(200, Map.of("apiVersion", "v1", "kind", "Node"))
                .once();

        discovery.putNode("n", NODE);
        assertThat(catchUp())
                .singleElement()
                .asString()
                .contains(
                        "POST " + PODS,
                        "\"nodeName\":\"n\"",
                        "\"image\":\"image\"",
                        "\"name\":\"secret\"",
                        "\"kind\":\"Node\"");

        discovery.putPod(
                pod.getMetadata().getName(),
                pod.edit()
                        .editMetadata()
                        .withUid("u1")
                        .endMetadata()
                        .withNewStatus()
                        .withPhase("Succeeded")
                        .addNewContainerStatus()
                        .withNewState()
                        .withNewTerminated()
                        .withExitCode(0)
                        .withMessage("gpu\n")
                        .endTerminated()
                        .endState()
                        .endContainerStatus()
                        .endStatus()
                        .build());
        assertThat(catchUp())
                .singleElement()
                .asString()
                .contains("PATCH", "\"resourceVersion\":\"1\"", "\"gpunode.dev/discovery\":\"gpu\"");

        discovery.putNode(
                "n",
                TestNode.view(
                        "n",
                        NODE.labels(),
                        Map.of(WellKnownKeys.DISCOVERY, "gpu"),
                        List.of(),
                        "boot",
                        true,
                        "",
                        Map.of()));
        assertThat(catchUp())
                .singleElement()
                .asString()
                .contains("DELETE " + PODS + "/gpunode-discovery-uid", "\"uid\":\"u1\"");
        assertThat(catchUp()).isEmpty();
    }

    @Test
    void aRefusedPodBecomesOneEventOnTheNode() throws InterruptedException {
        var refusal =
                new StatusBuilder().withCode(403).withMessage("exceeded quota").build();
        api.server.expect().post().withPath(PODS).andReturn(403, refusal).always();

        discovery.putNode("n", NODE);

        assertThat(catchUp())
                .hasSize(2)
                .last()
                .asString()
                .contains("/events", "DiscoveryFailed", "exceeded quota", "\"kind\":\"Node\"");
        assertThat(catchUp()).isEmpty();
    }
}
