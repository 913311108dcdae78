package dev.gpunode.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.cli.Fleets.Machine;
import dev.gpunode.core.input.YamlDocuments;
import dev.gpunode.runtime.Program;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What plan says about a switch to or from DRA. The mock gives the answers of an API server with and without each feature. */
class DraPlanTest {
    private static final String API = "/apis/resource.k8s.io/v1";
    private static final String SLICES = API + "/resourceslices?fieldSelector=spec.driver%3Dgpu.nvidia.com&limit=200";
    private static final String TRIAL = API + "/deviceclasses?dryRun=All";
    private static final String GPU_LIMIT = "containers: [{name: c, resources: {limits: {nvidia.com/gpu: 1}}}]";

    @TempDir
    Path directory;

    private MockCluster cluster;

    @BeforeEach
    void start() throws IOException {
        cluster = new MockCluster(directory);
        var version = Map.of("groupVersion", "resource.k8s.io/v1", "version", "v1");
        answer("/apis/resource.k8s.io", 200, Map.of("name", "resource.k8s.io", "preferredVersion", version));
    }

    @AfterEach
    void stop() {
        cluster.close();
    }

    private void answer(String path, int status, Object body) {
        cluster.server.expect().get().withPath(path).andReturn(status, body).always();
    }

    private void list(String path, String... items) {
        answer(
                path,
                200,
                Map.of(
                        "items",
                        Stream.of(items)
                                .map(item -> YamlDocuments.objects(item).get(0))
                                .toList()));
    }

    private void trialAnswers(int status, Object body) {
        cluster.server.expect().post().withPath(TRIAL).andReturn(status, body).always();
    }

    private static String pod(String name, String spec, String status) {
        return "{apiVersion: v1, kind: Pod, metadata: {namespace: ml, name: %1$s, uid: %1$s}, spec: {nodeName: gpu-1, %2$s}, status: {%3$s}}"
                .formatted(name, spec, status);
    }

    private void pods(String... pods) {
        list("/api/v1/pods?fieldSelector=spec.nodeName%3Dgpu-1&limit=200", pods);
    }

    private void claim(String name, String driver) {
        var result = Map.of("driver", driver, "pool", "gpu-1", "device", "gpu-0");
        answer(
                API + "/namespaces/ml/resourceclaims/" + name,
                200,
                Map.of("status", Map.of("allocation", Map.of("devices", Map.of("results", List.of(result))))));
    }

    private MockCluster.Run plan(String allocation, String... flags) throws IOException {
        var file = Files.writeString(directory.resolve("policy.yaml"), """
                {apiVersion: gpunode.dev/v1alpha1, kind: GpuNodePolicy, metadata: {name: a},
                 spec: {nodeSelector: {matchLabels: {pool: a}}, workload: Container, allocation: %s}}""".formatted(allocation));
        return cluster.run(Stream.concat(Stream.of("plan", "-f", file.toString()), Stream.of(flags))
                .toArray(String[]::new));
    }

    private void nodeWithDevicePlugin() {
        cluster.add(Fleets.withHostSnapshot("gpu-1"));
        list(SLICES);
        pods(
                pod("whole", GPU_LIMIT, ""),
                pod("shared", GPU_LIMIT.replace("/gpu", "/gpu.shared"), ""),
                pod("done", GPU_LIMIT, "phase: Succeeded"),
                pod("web", "containers: []", ""));
    }

    private List<String> unschedulable(String allocation) throws IOException {
        return plan(allocation, "-o", "json")
                .json()
                .at("/nodes/0/unschedulable")
                .findValuesAsText("pod");
    }

    @Test
    void withoutExtendedResourcesEveryPodOfTheDevicePluginIsNamed() throws IOException {
        nodeWithDevicePlugin();
        trialAnswers(201, Map.of("spec", Map.of()));
        assertThat(plan("Dra").out())
                .contains(
                        "-> Container via DRA",
                        "ml/whole (it requests nvidia.com/gpu, and the cluster does not have the feature DRAExtendedResource; no other node offers that)",
                        "ml/shared (it requests nvidia.com/gpu.shared, which no DeviceClass serves",
                        "would leave 2 pods")
                .doesNotContain("ml/done", "ml/web");
    }

    @Test
    void withExtendedResourcesOnlyOtherResourceNamesAreNamed() throws IOException {
        nodeWithDevicePlugin();
        trialAnswers(201, Map.of("spec", Map.of("extendedResourceName", "nvidia.com/gpu")));
        assertThat(unschedulable("Dra")).containsExactly("ml/shared");
    }

    @Test
    void aForeignDeviceClassServesOnlyTheNameThatItHas() throws IOException {
        nodeWithDevicePlugin();
        list(
                API + "/deviceclasses",
                "{metadata: {name: gpu.nvidia.com}, spec: {}}",
                "{metadata: {name: own}, spec: {extendedResourceName: nvidia.com/gpu.shared}}");
        assertThat(plan("Dra").out()).contains("which is not gpunode's", "would leave 1 pod ");
    }

    @Test
    void aUserWhoMayNotTestForTheFeatureIsToldThatTheAnswerIsUncertain() throws IOException {
        nodeWithDevicePlugin();
        trialAnswers(403, MockCluster.failure(403, "forbidden"));
        var run = plan("Dra", "-o", "json");
        assertThat(run.err()).contains("cannot tell whether DRA would serve");
        assertThat(run.json().at("/nodes/0/unschedulable").findValuesAsText("certain"))
                .containsExactly("false", "true");
    }

    @Test
    void aClusterWithoutTheApiIsRefusedByName() throws IOException {
        cluster.add(Fleets.withHostSnapshot("gpu-1"));
        answer(SLICES, 404, MockCluster.failure(404, "not found"));
        var run = plan("Dra");
        assertThat(run.status()).isEqualTo(Program.BLOCKED);
        assertThat(run.out()).contains("DraUnavailable");
    }

    @Test
    void onTheWayBackOnlyPodsThatNeedDraForTheirGpuAreNamed() throws IOException {
        var dra = Fleets.policy("a", "workload: Container, allocation: Dra");
        cluster.add(dra);
        cluster.add(Fleets.withHostSnapshot("gpu-1").under(dra).applied(Fleets.GPU_0, Fleets.GPU_1));
        var other = Fleets.policy("b", "workload: Container, allocation: Dra");
        cluster.add(other);
        cluster.add(new Machine("gpu-2").under(other));
        list(SLICES);
        trialAnswers(201, Map.of("spec", Map.of()));
        claim("gpu", "gpu.nvidia.com");
        claim("nic", "net.example.com");
        var extended = "extendedResourceClaimStatus: {resourceClaimName: gpu, requestMappings: [{resourceName: '%s'}]}";
        var byClass = "deviceclass.resource.kubernetes.io/gpu.nvidia.com";
        pods(
                pod("claim", "resourceClaims: [{name: c, resourceClaimName: gpu}]", ""),
                pod("class", GPU_LIMIT.replace("nvidia.com/gpu", byClass), extended.formatted(byClass)),
                pod(
                        "plain",
                        GPU_LIMIT + ", resourceClaims: [{name: c, resourceClaimName: nic}]",
                        extended.formatted("nvidia.com/gpu")));

        assertThat(unschedulable("DevicePlugin")).containsExactly("ml/claim", "ml/class");
        assertThat(plan("DevicePlugin").out())
                .contains("Container via DRA -> Container", "still offered by 1 other node");
        assertThat(unschedulable("Dra")).isEmpty();
    }
}
