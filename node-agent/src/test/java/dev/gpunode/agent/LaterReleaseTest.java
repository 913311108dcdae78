package dev.gpunode.agent;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.core.JsonPointer;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.skew.HasUnknownFields;
import dev.gpunode.api.skew.UnknownFields;
import dev.gpunode.core.TestApi;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The frozen samples of both resources, as a later release might have written them. */
class LaterReleaseTest {
    private static final KubernetesSerialization API = ApiClients.serialization();
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final String NODE = "gpunode-v1alpha1.json";
    private static final String POLICY = "policy-v1alpha1.json";
    private static final Map<String, Class<? extends HasUnknownFields>> TYPES =
            Map.of(NODE, GpuNode.class, POLICY, GpuNodePolicy.class);
    private static final Set<String> MAPS = Set.of("matchLabels", "requests", "limits");

    private static ObjectNode sample(String name) throws IOException {
        return (ObjectNode) JSON.readTree(StoredSamples.sample(name));
    }

    private static JsonNode written(Object resource) throws IOException {
        // fabric8 clones a resource before it sends it.
        return JSON.readTree(API.asJson(API.clone(resource)));
    }

    private static List<JsonPointer> places(JsonNode tree, JsonPointer at) {
        var places = new ArrayList<>(List.of(at));
        var value = tree.at(at);
        value.fieldNames().forEachRemaining(name -> places.addAll(places(tree, at.appendProperty(name))));
        for (int i = 0; value.isArray() && i < value.size(); i++) {
            places.addAll(places(tree, at.appendIndex(i)));
        }
        return places;
    }

    private static String path(JsonPointer place) {
        return place.toString().substring(1).replaceAll("/(\\d+)", "[$1]").replace('/', '.');
    }

    @ParameterizedTest
    @ValueSource(strings = {NODE, POLICY})
    void aResourceThatIsWhollyKnownCarriesNothingMore(String name) throws IOException {
        var read = API.unmarshal(sample(name).toString(), TYPES.get(name));
        assertThat(read.unknowns()).isSameAs(UnknownFields.NONE);
        assertThat(written(read)).isEqualTo(sample(name));
    }

    @ParameterizedTest
    @ValueSource(strings = {NODE, POLICY})
    void anUnknownFieldAtAnyDepthIsIgnoredAndWrittenBack(String name) throws IOException {
        var plain = API.unmarshal(sample(name).toString(), TYPES.get(name));
        int tried = 0;
        for (var place : places(sample(name), JsonPointer.empty())) {
            var later = sample(name);
            if (later.at(place) instanceof ObjectNode object
                    && !place.toString().equals("/metadata")
                    && MAPS.stream().noneMatch(place.toString()::endsWith)) {
                object.putObject("later").putArray("list").add(1);
                var read = API.unmarshal(later.toString(), TYPES.get(name));
                assertThat(read).as("%s", place).isEqualTo(plain);
                assertThat(written(read)).as("%s", place).isEqualTo(later);
                assertThat(read.unknowns().inSpec())
                        .isEqualTo(place.toString().startsWith("/spec") ? List.of(path(place) + ".later") : List.of());
                tried++;
            }
        }
        assertThat(tried).isGreaterThan(20);
    }

    @ParameterizedTest
    @ValueSource(strings = {NODE, POLICY})
    void anUnknownValueAtAnyDepthIsWrittenBack(String name) throws IOException {
        var named = new ArrayList<String>();
        for (var place : places(sample(name), JsonPointer.empty())) {
            var later = sample(name);
            if (later.at(place).isTextual() && place.toString().startsWith("/s")) {
                if (later.at(place.head()) instanceof ArrayNode list) {
                    list.set(place.last().getMatchingIndex(), "Later");
                } else {
                    ((ObjectNode) later.at(place.head())).put(place.last().getMatchingProperty(), "Later");
                }
                var read = API.unmarshal(later.toString(), TYPES.get(name));
                assertThat(written(read)).as("%s", place).isEqualTo(later);
                named.addAll(read.unknowns().inSpec());
            }
        }
        var target = name.equals(NODE) ? "spec.assignment.target" : "spec";
        assertThat(named)
                .contains(
                        target + ".workload=Later",
                        target + ".gpus[0].workload=Later",
                        target + ".passthrough.hostDriver=Later")
                .noneMatch(field -> field.contains("reason") || field.contains("image"));
    }

    @Test
    void writingConditionsKeepsTheWholeReport() throws IOException {
        var later = sample(NODE);
        later.withObject("/status").put("later", 1);
        later.withObject("/status/report/applied/stack").put("driver", "Later");
        later.withObject("/status/report/blockers/0").put("reason", "Later");
        later.withObject("/status/report/history/0").put("outcome", "Later");
        var read = API.unmarshal(later.toString(), GpuNode.class);
        var report = read.getStatus().report();
        assertThat(report.blockers().get(0).reason()).isEqualTo(Reason.UNKNOWN);

        var status = written(read.with(read.getSpec(), TestApi.status(2, List.of(), null, report)))
                .path("status");
        assertThat(status.path("report")).isEqualTo(later.at("/status/report"));
        assertThat(status.path("later").asInt()).isOne();
        assertThat(status.path("conditions")).isEmpty();
    }

    @Test
    void anUnknownFieldOfTheReportStaysWithWhatItDescribes() throws IOException {
        var later = sample(NODE);
        for (var place : List.of("", "/gpus/0", "/history/0", "/blockers/0", "/applied/assignment/target")) {
            later.withObject("/status/report" + place).put("later", 1);
        }
        later.withObject("/status/conditions/0").put("later", 1);
        var read = API.unmarshal(later.toString(), GpuNode.class);

        var next = sample(NODE).withObject("/status/report").put("revision", "next");
        next.withArray("/gpus").insertObject(0).put("address", "0000:01:00.0").put("deviceId", "10de:1eb1");
        next.withObject("/history/0").put("id", "another");
        next.withObject("/blockers/0").put("message", "Another cause.");
        next.withObject("/applied/assignment").put("revision", "next");
        var report = API.convertValue(next, AgentReport.class);
        var sent = written(read.with(read.getSpec(), read.getStatus().withReport(report)));

        assertThat(places(sent, JsonPointer.empty()).stream()
                        .map(JsonPointer::toString)
                        .filter(place -> place.endsWith("/later")))
                .containsExactlyInAnyOrder(
                        "/status/conditions/0/later", "/status/report/later", "/status/report/gpus/1/later");
        // The chart's admission policy refuses an agent that changes any other part of the status.
        assertThat(sent.at("/status/conditions")).isEqualTo(later.at("/status/conditions"));
        // What is read back is what was meant, so the next pass has nothing to write.
        assertThat(API.unmarshal(sent.toString(), GpuNode.class).getStatus().report())
                .isEqualTo(report);
    }

    @Test
    void releasingAGrantKeepsTheRestOfTheSpec() throws IOException {
        var later = sample(NODE);
        later.withObject("/spec").put("later", 1).put("uninstalling", true).remove("deferral");
        later.withObject("/spec/assignment/target").put("workload", "Later");
        var read = API.unmarshal(later.toString(), GpuNode.class);
        assertThat(written(read.with(read.getSpec().withGrant(null), read.getStatus()))
                        .path("spec"))
                .isEqualTo(later.withObject("/spec").without("grant"));
    }
}
