package dev.gpunode.operator.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.core.TestNode;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.operator.MockApi;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class DeviceTaintRulesTest {
    private static final String GROUP = "/apis/resource.k8s.io";
    private static final String RULES = GROUP + "/v1alpha3/devicetaintrules";

    @RegisterExtension
    final MockApi api = MockApi.scripted();

    private final NodeView node =
            new TestNode("n", TestNode.policy("1")).member().node();
    private final DeviceTaintRules rules = new DeviceTaintRules(api.client);

    private void answer(String path, Object body) {
        api.server.expect().get().withPath(path).andReturn(200, body).always();
    }

    private void serve(String alphaResource) {
        answer(
                GROUP,
                Map.of(
                        "versions",
                        Stream.of("v1", "v1alpha3")
                                .map(version ->
                                        Map.of("groupVersion", "resource.k8s.io/" + version, "version", version))
                                .toList()));
        answer(GROUP + "/v1", Map.of("resources", List.of(Map.of("name", "resourceslices"))));
        answer(GROUP + "/v1alpha3", Map.of("resources", List.of(Map.of("name", alphaResource))));
    }

    private void listOnce(String... names) {
        var items = Stream.of(names)
                .map(name -> Map.of("metadata", Map.of("name", name)))
                .toList();
        api.server
                .expect()
                .get()
                .withPath(RULES + "?labelSelector=gpunode.dev%2Fnode-uid%3Duid")
                .andReturn(200, Map.of("items", items))
                .once();
    }

    private List<String> writes() throws InterruptedException {
        return api.requests().stream()
                .filter(request -> !request.startsWith("GET"))
                .toList();
    }

    @Test
    void aClusterWithoutTheRulesGetsNoWrite() throws InterruptedException {
        assertThat(rules.set(node, List.of("gpu-0"))).as("without DRA").isFalse();
        serve("resourcepoolstatusrequests");

        assertThat(rules.set(node, List.of("gpu-0"))).isFalse();
        assertThat(writes()).isEmpty();
    }

    @Test
    void aRuleEvictsNothingIsCreatedOnceAndOutdatedOnesGo() throws InterruptedException {
        serve("devicetaintrules");
        listOnce();
        api.server.expect().post().withPath(RULES).andReturn(201, "{}").always();
        assertThat(rules.set(node, List.of("gpu-0"))).isTrue();
        var created = writes();
        assertThat(created)
                .singleElement()
                .asString()
                .contains("\"pool\":\"n\"", "\"device\":\"gpu-0\"", "\"effect\":\"NoSchedule\"", "\"kind\":\"Node\"");

        listOnce(created.get(0).replaceAll(".*\"name\":\"(gpunode-[^\"]+)\".*", "$1"), "outdated");
        assertThat(rules.set(node, List.of("gpu-0"))).isTrue();
        assertThat(writes()).singleElement().asString().startsWith("DELETE " + RULES + "/outdated");
    }

    @Test
    void aForbiddenWriteReturnsFalseButAServerErrorThrows() {
        serve("devicetaintrules");
        listOnce();
        listOnce();
        api.server.expect().post().withPath(RULES).andReturn(403, "").once();
        api.server.expect().post().withPath(RULES).andReturn(500, "").once();

        assertThat(rules.set(node, List.of("gpu-0"))).isFalse();
        assertThatThrownBy(() -> rules.set(node, List.of("gpu-0"))).isInstanceOf(KubernetesClientException.class);
    }

    @Test
    void aRefusedDeletionDiffersFromAClusterThatHasNothingToDelete() {
        assertThat(rules.set(node, List.of())).isTrue();

        serve("devicetaintrules");
        listOnce("old");
        api.server.expect().delete().withPath(RULES + "/old").andReturn(403, "").once();
        assertThat(rules.set(node, List.of())).isFalse();
    }
}
