package dev.gpunode.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.Fleets.Machine;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.runtime.Program;
import dev.gpunode.runtime.kubernetes.Pages;
import io.fabric8.kubernetes.api.model.EventList;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodListBuilder;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The commands that only read, from their arguments to the requests and the output. */
class ReadCommandsTest {
    private static final String GPU_NODES = "/apis/gpunode.dev/v1alpha1/gpunodes?limit=" + Pages.SIZE;
    private static final String PODS = "/api/v1/pods?fieldSelector=spec.nodeName%3Dgpu-2&limit=" + Pages.SIZE;

    private final GpuNodePolicy policy =
            Fleets.policy("a", "workload: Container, driver: {env: [{name: KEY, value: hunter2}]}");

    @TempDir
    Path directory;

    private MockCluster cluster;

    @BeforeEach
    void oneReadyNodeAndOneThatWaits() throws IOException {
        cluster = new MockCluster(directory);
        cluster.add(policy);
        cluster.add(new Machine("gpu-1").under(policy).label("rack", "r1").state(Reason.CONVERGED, "Ready."));
        cluster.add(new Machine("gpu-2").under(policy).requesting().state(Reason.WAITING_FOR_BUDGET, "It waits."));
    }

    @AfterEach
    void stop() {
        cluster.close();
    }

    @Test
    void statusJudgesOnlyWhatItShows() {
        var all = cluster.run("status", "-o", "json");
        var selected = cluster.run("status", "-l", "rack=r1");

        assertThat(all.status()).isEqualTo(Program.BLOCKED);
        assertThat(all.json().findValuesAsText("name")).containsExactly("a", "gpu-1", "gpu-2");
        assertThat(selected.status()).isZero();
        assertThat(selected.out()).contains("gpu-1").doesNotContain("gpu-2", "REVISION");
        assertThat(cluster.run("status", "node/gpu-1").status()).isZero();
    }

    @Test
    @Timeout(60)
    void untilReadyEndsWhenTheNodeBecomesReady() throws Exception {
        int before = cluster.server.getRequestCount();
        var running = CompletableFuture.supplyAsync(() -> cluster.run("status", "gpu-2", "--until-ready"));
        // The first three requests read the snapshot that is printed before the watch starts.
        for (int i = 0; i < before + 3; i++) {
            cluster.server.takeRequest();
        }
        var ready = new Machine("gpu-2")
                .under(policy)
                .state(Reason.CONVERGED, "Ready.")
                .gpuNode()
                .getStatus();
        cluster.client
                .resources(GpuNode.class)
                .withName("gpu-2")
                .patch(
                        PatchContext.of(PatchType.JSON),
                        Serializer.json(List.of(Map.of("op", "replace", "path", "/status", "value", ready))));

        assertThat(running.get().status()).isZero();
        assertThat(running.get().out()).containsSubsequence("WaitingForBudget", "node/gpu-2  Converged, on nvidia");
    }

    @Test
    void anUnknownNameListsTheNamesThatExist() {
        var run = cluster.run("why", "GPU");

        assertThat(run.status()).isEqualTo(Program.BAD_INPUT);
        assertThat(run.err()).contains("no node named 'GPU'; it has gpu-1, gpu-2");
    }

    @ParameterizedTest
    @CsvSource({"404, install the gpunode chart", "401, log in again", "403, the server says no"})
    void aFailedRequestIsOneLineWithTheRemedy(int code, String text) {
        cluster.server
                .expect()
                .get()
                .withPath(GPU_NODES)
                .andReturn(code, MockCluster.failure(code, "the server says no"))
                .always();

        var run = cluster.run("status");

        assertThat(run.status()).isEqualTo(Program.FAILED);
        assertThat(run.err()).hasLineCount(1).contains(text);
    }

    @Test
    void whyListsThePodsOnTheNode() {
        var pod = new KubernetesSerialization().unmarshal("""
                metadata: {namespace: ml, name: train, uid: u1, ownerReferences: [{kind: Job, controller: true}]}
                spec: {nodeName: gpu-2, containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]}
                """, Pod.class);
        cluster.server
                .expect()
                .get()
                .withPath(PODS)
                .andReturn(200, new PodListBuilder().withItems(pod).build())
                .once();

        var run = cluster.run("why", "gpu-2");

        assertThat(run.status()).isEqualTo(Program.BLOCKED);
        assertThat(run.out()).contains("WaitingForBudget", "Evicts  ml/train");
    }

    @Test
    void whyAnswersAUserWhoMayNotListPods() {
        cluster.server
                .expect()
                .get()
                .withPath(PODS)
                .andReturn(403, MockCluster.failure(403, "pods is forbidden"))
                .once();

        var run = cluster.run("why", "gpu-2");

        assertThat(run.out()).contains("WaitingForBudget");
        assertThat(run.err()).contains("are not shown: pods is forbidden");
    }

    @Test
    void planReadsADirectoryAndWritesNothing() throws Exception {
        var files = Files.createDirectory(directory.resolve("policies"));
        Files.writeString(files.resolve("a.yaml"), Serializer.yaml(Fleets.policy("a", "workload: Passthrough")));

        var run = cluster.run("plan", "-f", files.toString(), "-o", "json");

        assertThat(run.status()).as(run.err()).isEqualTo(Program.BLOCKED);
        assertThat(run.json().at("/policies/0/replaces").asText()).isEqualTo(policy.revision());
        assertThat(run.json().findValuesAsText("outcome")).containsExactly("Unknown", "Unknown");
        assertThat(cluster.policy("a").revision()).isEqualTo(policy.revision());
    }

    @Test
    void aNameThatTheApiServerWouldRefuseGetsNoPreview() throws IOException {
        var file = Files.writeString(directory.resolve("policy.yaml"), """
                {apiVersion: gpunode.dev/v1alpha1, kind: GpuNodePolicy, metadata: {name: My_Pool},
                 spec: {nodeSelector: {allNodes: true}, workload: Container}}""");

        var run = cluster.run("plan", "-f", file.toString());

        assertThat(run.status()).isEqualTo(Program.BAD_INPUT);
        assertThat(run.out()).isEmpty();
        assertThat(run.err()).contains("metadata.name: \"My_Pool\" must be");
    }

    @Test
    void historyOrdersEventsOfOneSecondByVersion() {
        var events = new KubernetesSerialization().unmarshal("""
                items:
                - {metadata: {resourceVersion: "10"}, lastTimestamp: "2030-01-01T00:00:00Z", reason: Second}
                - {metadata: {resourceVersion: "9"}, lastTimestamp: "2030-01-01T00:00:00Z", reason: First}
                """, EventList.class);
        var path =
                "/api/v1/namespaces/default/events?fieldSelector=involvedObject.kind%3DGpuNode%2CinvolvedObject.name%3Dgpu-1";
        cluster.server
                .expect()
                .get()
                .withPath(path + "&limit=" + Pages.SIZE)
                .andReturn(200, events)
                .once();

        assertThat(cluster.run("history", "gpu-1").out())
                .containsSubsequence("No transition has ended", "First", "Second");
    }

    @Test
    void reportWritesANewZipFileWithoutSecrets() throws IOException {
        var file = directory.resolve("report.zip").toString();

        var run = cluster.run("report", "gpu-2", "-f", file);

        assertThat(run.status()).as(run.err()).isZero();

        try (var zip = new ZipFile(file)) {
            assertThat(zip.stream().map(entry -> entry.getName().replace("gpunode-report/", "")))
                    .contains("status.txt", "nodes/gpu-2/why.txt", "nodes/gpu-2/node.yaml", "nodes/gpu-2/gpunode.yaml")
                    .noneMatch(name -> name.contains("gpu-1"));
            var content = zip.getInputStream(zip.getEntry("gpunode-report/policies/a.yaml"))
                    .readAllBytes();
            assertThat(new String(content, StandardCharsets.UTF_8))
                    .contains("KEY")
                    .doesNotContain("hunter2");
        }
        assertThat(cluster.run("report", "-f", file).err()).contains("already exists");
    }

    @Test
    void profilesPrintsDataAndIsBlockedWithoutGpus() {
        var vgpu = Map.of("kind", "Mdev", "brand", "GRID", "offered", Map.of("T4-4Q", 4), "present", Map.of());
        var gpu = Map.of("address", Fleets.GPU_0, "deviceId", "10de:1eb8", "model", "NVIDIA Tesla T4", "vgpu", vgpu);
        cluster.add(new Machine("vms").report("gpus", List.of(gpu)));
        cluster.add(new Machine("empty").report("gpus", List.of()));

        var run = cluster.run("profiles", "node/vms", "-o", "json");

        assertThat(run.status()).as(run.err()).isZero();
        assertThat(run.json().at("/gpus/0")).hasToString("""
                {"index":0,"address":"0000:41:00.0","deviceId":"10de:1eb8","model":"NVIDIA Tesla T4",\
                "mig":{"state":"Unsupported","profiles":[]},\
                "vgpu":{"state":"Known","profiles":[{"name":"T4-4Q","max":4,"present":0}]}}""");
        assertThat(cluster.run("profiles", "vms", "-o", "yaml").out()).contains("name: T4-4Q", "max: 4");
        assertThat(cluster.run("profiles", "empty").status()).isEqualTo(Program.BLOCKED);
    }
}
