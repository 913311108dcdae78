package dev.gpunode.lab.e2e.local;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.core.input.BadInputException;
import dev.gpunode.lab.process.OwnProcesses;
import dev.gpunode.lab.process.ProcessId;
import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.readiness.Readiness;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** How the lab runs the real operator and agent. */
@Tag("long")
class LabIT {
    @TempDir
    static Path dir;

    static Lab lab;
    static LabNode node;

    @BeforeAll
    static void start() {
        lab = Lab.start(dir, LabOptions.of(Path.of(System.getProperty("gpunode.dist"))));
        node = lab.awaitReady(lab.addNode("gpu-1", Preset.CLEAN));
    }

    @AfterAll
    static void closingLeavesNoProcessAndNoCredential() {
        var started = OwnProcesses.under(dir);
        lab.close();
        assertThat(started).hasSizeGreaterThan(4).noneMatch(ProcessId::isAlive);
        assertThat(dir.toFile().list()).containsExactlyInAnyOrder(".gpunode-lab", "hosts", "logs");
    }

    @Test
    void theOperatorAndEachAgentAreUsersOfTheirOwn() {
        Awaitility.await().untilAsserted(() -> {
            assertThat(lab.audit().writes(Lab.OPERATOR_USER))
                    .anyMatch(write -> write.resource().equals("daemonsets"));
            assertThat(lab.audit().writes(node.agentUser()))
                    .anyMatch(write -> write.resource().equals("gpunodes"));
        });
    }

    @Test
    void aKilledAgentRestartsInTheSamePod() {
        var pod = agentPod(node);
        var process = agentProcess(node);

        node.killAgent();
        assertThat(process.isAlive()).isFalse();
        lab.awaitReady(node);

        assertThat(agentPod(node).getMetadata().getUid())
                .isEqualTo(pod.getMetadata().getUid());
        assertThat(restarts(agentPod(node))).isEqualTo(restarts(pod) + 1);
    }

    @Test
    void aStoppedAgentIsNotReadyEvenAfterAReboot() {
        node.stopAgent();
        assertThat(Readiness.isPodReady(agentPod(node))).isFalse();

        node.reboot();
        assertThat(node.agentPid()).isEmpty();

        node.startAgent();
        assertThat(Readiness.isPodReady(agentPod(lab.awaitReady(node)))).isTrue();
    }

    @Test
    void deletingTheAgentsPodReplacesItsProcess() {
        for (long grace : List.of(30L, 0L)) {
            var pod = agentPod(node);
            var process = agentProcess(node);

            lab.client().resource(pod).withGracePeriod(grace).delete();
            assertThat(process.awaitExit(Duration.ofSeconds(20))).isTrue();

            assertThat(agentPod(lab.awaitReady(node)).getMetadata().getUid())
                    .isNotEqualTo(pod.getMetadata().getUid());
        }
    }

    @Test
    void nodesJoinAndLeaveFromSeveralThreads() {
        var joined = Stream.of("gpu-2", "gpu-3")
                .map(name -> CompletableFuture.supplyAsync(() -> lab.awaitReady(lab.addNode(name, Preset.HOST_DRIVER))))
                .toList()
                .stream()
                .map(CompletableFuture::join)
                .toList();
        var processes = joined.stream().map(LabIT::agentProcess).toList();
        assertThatThrownBy(() -> lab.addNode("gpu-2", Preset.CLEAN)).isInstanceOf(BadInputException.class);

        joined.parallelStream().forEach(LabNode::remove);

        assertThat(processes).noneMatch(ProcessId::isAlive);
        assertThat(lab.nodes()).containsExactly(node);
        assertThat(lab.client().nodes().list().getItems()).hasSize(1);
    }

    @Test
    void podsAreServedAgainAfterAnOutageOfTheApiServer() {
        lab.controlPlane().stopApiServer();
        node.killAgent();
        lab.controlPlane().startApiServer();

        lab.awaitOperator();
        var pod = agentPod(lab.awaitReady(node));
        var process = agentProcess(node);

        lab.client().resource(pod).delete();

        assertThat(process.awaitExit(Duration.ofSeconds(60))).isTrue();
        assertThat(agentPod(lab.awaitReady(node)).getMetadata().getUid())
                .isNotEqualTo(pod.getMetadata().getUid());
    }

    private static Pod agentPod(LabNode on) {
        var pods = lab.client()
                .pods()
                .inNamespace(Lab.NAMESPACE)
                .withField("spec.nodeName", on.name())
                .list()
                .getItems();
        assertThat(pods).hasSize(1);
        return pods.get(0);
    }

    private static ProcessId agentProcess(LabNode on) {
        return ProcessId.of(on.agentPid().orElseThrow()).orElseThrow();
    }

    private static int restarts(Pod pod) {
        return pod.getStatus().getContainerStatuses().get(0).getRestartCount();
    }
}
