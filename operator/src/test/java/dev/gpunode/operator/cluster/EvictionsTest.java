package dev.gpunode.operator.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.operator.MockApi;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class EvictionsTest {
    private static final String PODS = "/api/v1/namespaces/ns/pods";
    private static final String BUDGETS = "/apis/policy/v1/namespaces/ns/poddisruptionbudgets";

    @RegisterExtension
    final MockApi api = MockApi.scripted();

    private static List<PodView> pods(String... names) {
        return Stream.of(names).map(TestPods::job).toList();
    }

    private void answer(String path, int code, String yaml) {
        var json = api.client.getKubernetesSerialization().unmarshal("---\n" + yaml, JsonNode.class);
        api.server.expect().withPath(path).andReturn(code, json.toString()).always();
    }

    @Test
    void aMissingOrReplacedPodIsNoRefusalAndTheFirstRefusalStops() throws InterruptedException {
        answer(PODS + "/replaced/eviction", 409, "{kind: Status, code: 409}");
        answer(PODS + "/held/eviction", 500, "{kind: Status, code: 500, message: It has two budgets}");

        assertThat(api.cluster().evict("n", pods("gone", "replaced", "held", "last")))
                .containsOnly(entry("held", "It has two budgets"));
        assertThat(api.requests()).hasSize(3).last().asString().contains("\"uid\":\"held\"");
    }

    @Test
    void anEvictionIsRecordedAsAnEventOfThePod() throws InterruptedException {
        answer(PODS + "/job/eviction", 201, "{}");

        assertThat(api.cluster().evict("n", pods("job"))).isEmpty();
        assertThat(api.requests())
                .last()
                .asString()
                .contains("POST /api/v1/namespaces/ns/events", "EvictedForGpuChange");
    }

    @Test
    void aDryRunNamesTheBudgetOfEveryRefusal() throws InterruptedException {
        for (var name : List.of("a", "b")) {
            answer(
                    PODS + "/" + name + "/eviction?dryRun=All",
                    429,
                    "{kind: Status, code: 429, message: No, details: {causes: [{message: budget db}]}}");
        }

        assertThat(api.cluster().dryRunEvictions("n", pods("a", "b")))
                .containsOnly(entry("a", "budget db"), entry("b", "budget db"));
        assertThat(api.requests()).hasSize(2).allMatch(request -> request.contains("\"dryRun\":[\"All\"]"));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "{selector: {}} | 1 | 2",
                "{selector: {}} | 2 | 0",
                "{} | 0 | 0",
                "{selector: {matchLabels: {app: web}}} | 0 | 0",
                "{selector: {matchExpressions: [{key: app, operator: In, values: [db]}]}} | 1 | 2",
                "{selector: {matchExpressions: [{key: app, operator: NotIn, values: [db]}]}} | 1 | 0",
                "{selector: {matchExpressions: [{key: app, operator: Exists}]}} | 1 | 2",
                "{selector: {matchExpressions: [{key: app, operator: DoesNotExist}]}} | 1 | 0"
            })
    void podsThatPassAloneMustAlsoFitTheirSharedBudget(String spec, int allowed, int refused) {
        var pod = "{metadata: {uid: %s, labels: {app: db}}, status: {conditions: [{type: Ready, status: '%s'}]}}";
        answer(
                BUDGETS,
                200,
                "items: [{metadata: {name: db}, spec: %s, status: {disruptionsAllowed: %d}}]".formatted(spec, allowed));
        answer(
                PODS + "?fieldSelector=spec.nodeName%3Dn",
                200,
                "items: "
                        + List.of(
                                pod.formatted("a", "True"),
                                pod.formatted("b", "True"),
                                pod.formatted("unready", "False"),
                                pod.formatted("spared", "True")));

        assertThat(api.cluster().dryRunEvictions("n", pods("a", "b", "unready")).values())
                .hasSize(refused)
                .allMatch(why -> why.contains("budget db"));
    }

    @Test
    void budgetsThatCannotBeReadBlockTheDrain() {
        answer(BUDGETS, 403, "{kind: Status, code: 403, message: forbidden}");

        assertThat(api.cluster().dryRunEvictions("n", pods("a", "b"))).containsOnlyKeys("a", "b");
    }
}
