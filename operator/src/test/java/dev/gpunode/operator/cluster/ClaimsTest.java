package dev.gpunode.operator.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.cluster.DeviceRequests;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.operator.MockApi;
import dev.gpunode.runtime.kubernetes.ResourceClaims;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.server.mock.KubernetesMockServer;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ClaimsTest {
    private static final String DEVICES = "{\"allocation\": {\"devices\": {\"results\": [{\"driver\": \"%s\"}]}}}";
    private static final String NAMED = "spec: {resourceClaims: [{name: r, resourceClaimName: %s}]}";

    @RegisterExtension
    final MockApi api = MockApi.scripted();

    private final KubernetesMockServer server = api.server;
    private final KubernetesClient client = api.client;

    /** Serves one claim on a GPU and one on a network card. */
    private void serve(String version, String status) {
        answer("", 200, "{\"preferredVersion\": {\"groupVersion\": \"resource.k8s.io/" + version + "\"}}");
        var claims = "/" + version + "/namespaces/ns/resourceclaims/";
        answer(claims + "gpu", 200, "{\"status\": " + status.formatted("gpu.nvidia.com") + "}");
        answer(claims + "nic", 200, "{\"status\": " + status.formatted("nic.example.com") + "}");
        answer(claims + "forbidden", 403, "{}");
        answer(claims + "failing", 500, "{}");
    }

    private void answer(String path, int code, String body) {
        server.expect()
                .get()
                .withPath("/apis/resource.k8s.io" + path)
                .andReturn(code, body)
                .always();
    }

    private PodView read(String labels, String body) {
        var text = "metadata: {namespace: ns, name: p, uid: u, labels: {" + labels + "}}\n" + body;
        var pod = client.getKubernetesSerialization().unmarshal(text, Pod.class);
        return PodView.of(List.of(pod), new ResourceClaims(client)::useOf).get(0);
    }

    private PodView.Use useOf(String body) {
        return read("", body).use();
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "v1 | " + DEVICES,
                "v1beta2 | " + DEVICES,
                "v1beta1 | " + DEVICES,
                "v1alpha3 | " + DEVICES,
                "v1alpha3 | {\"allocation\": {\"controller\": \"%s\"}}",
                "v1alpha2 | {\"driverName\": \"%s\"}"
            })
    void onlyAClaimOnTheGpuDriverCountsInEveryVersion(String version, String status) {
        serve(version, status);
        var pod = version.equals("v1alpha2")
                ? "spec: {resourceClaims: [{name: r, source: {resourceClaimName: %s}}]}"
                : NAMED;
        assertThat(useOf(pod.formatted("gpu"))).isEqualTo(PodView.Use.GPU_POD);
        assertThat(useOf(pod.formatted("nic"))).isEqualTo(PodView.Use.NONE);
    }

    @Test
    void readsTheClaimThatWasMadeForAnExtendedResource() {
        serve("v1", DEVICES);
        var pod = """
                spec: {containers: [{resources: {limits: {example.com/device: 1}}}]}
                status: {extendedResourceClaimStatus: {resourceClaimName: %s, requestMappings: [{resourceName: example.com/device}]}}
                """;
        assertThat(useOf(pod.formatted("gpu"))).isEqualTo(PodView.Use.GPU_POD);
        assertThat(read("", pod.formatted("nic")).requests().isEmpty()).isTrue();
    }

    @Test
    void aVmCountsOnlyIfItsClaimIsOnAGpu() {
        serve("v1", DEVICES);
        var launcher = "kubevirt.io: virt-launcher";
        assertThat(read(launcher, NAMED.formatted("gpu")).use()).isEqualTo(PodView.Use.VIRTUAL_MACHINE);
        assertThat(read(launcher, NAMED.formatted("nic")).use()).isEqualTo(PodView.Use.NONE);
    }

    @Test
    void aPodThatTheAgentSparesStillLeavesIfItAlsoClaimsAGpu() {
        serve("v1", DEVICES);
        var pod =
                "spec: {containers: [{resources: {limits: {nvidia.com/gpu: 1}}}], resourceClaims: [{resourceClaimName: %s}]}";
        var request = TestApi.request("r", List.of(PciAddress.parse("41:00.0")), List.of("u"));
        assertThat(read("", pod.formatted("gpu")).isInScopeOf(request)).isTrue();
        assertThat(read("", pod.formatted("nic")).isInScopeOf(request)).isFalse();
    }

    @Test
    void aClaimThatCannotBeReadStaysInScope() {
        assertThat(useOf(NAMED.formatted("nic"))).as("no version is served").isEqualTo(PodView.Use.GPU_POD);
        serve("v1", DEVICES);
        assertThat(useOf(NAMED.formatted("forbidden"))).isEqualTo(PodView.Use.GPU_POD);
        assertThat(useOf(NAMED.formatted("missing"))).isEqualTo(PodView.Use.GPU_POD);
        assertThatThrownBy(() -> useOf(NAMED.formatted("failing"))).isInstanceOf(KubernetesClientException.class);
    }

    /** Serves a claim whose results are given as driver/pool/device. */
    private void serveClaim(String name, String... results) {
        var json = Stream.of(results)
                .map(result -> "{\"driver\": \"%s\", \"pool\": \"%s\", \"device\": \"%s\"}"
                        .formatted((Object[]) result.split("/")));
        answer(
                "/v1/namespaces/ns/resourceclaims/" + name,
                200,
                "{\"status\": {\"allocation\": {\"devices\": {\"results\": " + json.toList() + "}}}}");
    }

    @Test
    void theDevicesOfNamedTemplatedAndExtendedClaimsAreAllListed() {
        serve("v1", DEVICES);
        serveClaim("shared", "gpu.nvidia.com/n/gpu-0", "nic.example.com/n/eth0");
        serveClaim("generated", "gpu.nvidia.com/n/gpu-1");
        serveClaim("extended", "gpu.nvidia.com/n/gpu-2");
        var pod = read("", """
        spec:
          nodeName: n
          containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]
          resourceClaims: [{name: a, resourceClaimName: shared}, {name: b, resourceClaimTemplateName: t}]
        status:
          resourceClaimStatuses: [{name: b, resourceClaimName: generated}]
          extendedResourceClaimStatus: {resourceClaimName: extended, requestMappings: [{resourceName: nvidia.com/gpu}]}
        """);

        assertThat(pod.requests())
                .isEqualTo(new DeviceRequests(
                        Set.of(), DeviceRequests.Claims.GPU, Set.of("gpu-0", "gpu-1", "gpu-2"), false));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        phase: Pending | true
        phase: Pending, containerStatuses: [{state: {waiting: {}}, lastState: {}}] | true
        phase: Pending, initContainerStatuses: [{state: {running: {}}}] | false
        phase: Pending, initContainerStatuses: [{state: {terminated: {}}}] | false
        phase: Pending, initContainerStatuses: [{state: {waiting: {}}, lastState: {terminated: {}}}] | false
        phase: Running | false
        """)
    void aClaimIsUnusedUntilAnyContainerHasStarted(String status, boolean unused) {
        serve("v1", DEVICES);
        serveClaim("shared", "gpu.nvidia.com/n/gpu-0");

        var pod = read(
                "",
                "spec: {nodeName: n, resourceClaims: [{name: a, resourceClaimName: shared}]}\nstatus: {" + status
                        + "}");

        assertThat(pod.requests().claimsUnused()).isEqualTo(unused);
    }

    @ParameterizedTest
    @CsvSource({"forbidden", "missing", "elsewhere"})
    void oneClaimWithUnknownDevicesMakesAllOfThePodsUnknown(String other) {
        serve("v1", DEVICES);
        serveClaim("known", "gpu.nvidia.com/n/gpu-0");
        serveClaim("elsewhere", "gpu.nvidia.com/m/gpu-0");
        var pod = read(
                "",
                "spec: {nodeName: n, resourceClaims: [{resourceClaimName: known}, {resourceClaimName: " + other
                        + "}]}");

        assertThat(pod.use()).isEqualTo(PodView.Use.GPU_POD);
        assertThat(pod.requests().claimedDevices()).isEmpty();
    }
}
