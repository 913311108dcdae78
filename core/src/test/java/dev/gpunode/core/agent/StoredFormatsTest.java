package dev.gpunode.core.agent;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.VariableValues;
import dev.gpunode.core.stored.Stored;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * The samples are what a release has stored. Those named mirror-* are state files. Never edit the sample of a released
 * format: add the next version beside it.
 */
class StoredFormatsTest {
    private static final KubernetesSerialization API = new KubernetesSerialization();

    static String sample(String name) throws IOException {
        try (var in = StoredFormatsTest.class.getResourceAsStream("/stored/" + name)) {
            return new String(in.readAllBytes(), StandardCharsets.UTF_8);
        }
    }

    private static JsonNode tree(String json) throws IOException {
        return new ObjectMapper().readTree(json);
    }

    @Test
    void theJournalAndTheStateFileOfFormat1OpenWhole() throws IOException {
        var journal = sample("journal-1.json");
        var checkpoint = sample("mirror-1.json");
        assertThat(tree(Journal.read(journal).readable().orElseThrow().write())).isEqualTo(asFormat2(journal));
        assertThat(tree(AgentCheckpoint.read(checkpoint)
                        .readable()
                        .orElseThrow()
                        .write()))
                .isEqualTo(asFormat2(checkpoint));
    }

    /** Format 2 has a hash for the sample's one value, an alias for the revision of each operand, and typed causes. */
    private static JsonNode asFormat2(String format1) throws IOException {
        var json = (ObjectNode) tree(format1);
        assertThat(json.path("formatVersion").asInt()).isOne();
        json.findParents("name").stream()
                .filter(variable -> variable.has("value"))
                .forEach(variable -> ((ObjectNode) variable).put("value", "").put("valueHash", "55fa6929c92493aa"));
        var aliases = tree(sample("journal-2.json")).at("/to/aliases");
        json.findParents("assignment").forEach(target -> ((ObjectNode) target).set("aliases", aliases));
        var cause = tree(
                "{\"kind\": \"UNCLASSIFIED\", \"message\": \"The change could not bind 0000:81:00.0 to vfio-pci.\"}");
        json.findParents("rollbackCause")
                .forEach(progress -> ((ObjectNode) progress)
                        .<ObjectNode>without("rollbackCause")
                        .set("cause", cause));
        if (json.has("failures")) {
            json.set("failures", tree("""
                    [{"revision": "0123456789", "cause": {"kind": "UNCLASSIFIED", "message": "The change failed."},
                      "hostState": "ROLLED_BACK", "onlyInBoot": "boot-1"}]"""));
            json.withObject("/history/0").put("cause", "The change ran out of time.");
        }
        return json.put("formatVersion", 2);
    }

    @Test
    void theJournalAndTheStateFileOfFormat2OpenWhole() throws IOException {
        var journal = sample("journal-2.json");
        var checkpoint = sample("mirror-2.json");
        var opened = Journal.read(journal).readable().orElseThrow();

        assertThat(tree(opened.write())).isEqualTo(tree(journal));
        assertThat(tree(AgentCheckpoint.read(checkpoint)
                        .readable()
                        .orElseThrow()
                        .write()))
                .isEqualTo(tree(checkpoint));
        assertThat(Stream.of(opened.to(), opened.from())
                        .flatMap(target -> Operand.allOf(target).stream())
                        .map(operand -> operand.kind().revisionLabel() + "=" + operand.revision()))
                .containsExactlyElementsOf(
                        sample("operand-labels-2.txt").lines().toList());
    }

    @Test
    void aRebootWithItsFaultsRepairsAndSoakOpensWhole() throws IOException {
        var journal = sample("journal-2-health.json");
        var checkpoint = sample("mirror-2-health.json");
        var opened = AgentCheckpoint.read(checkpoint).readable().orElseThrow();

        assertThat(tree(Journal.read(journal).readable().orElseThrow().write())).isEqualTo(tree(journal));
        assertThat(tree(opened.write())).isEqualTo(tree(checkpoint));
        assertThat(opened.journal().rebootFrom()).isEqualTo(opened.health().bootId());
        assertThat(opened.failedRevisions()).containsExactly(opened.soak().revision());
    }

    @Test
    void onlyFormat1HasValues() throws IOException {
        assertThat(List.of(sample("journal-1.json"), sample("mirror-1.json"))).allMatch(VariableValues::areIn);
        assertThat(List.of(sample("journal-2.json"), sample("mirror-2.json"))).noneMatch(VariableValues::areIn);
    }

    @Test
    void anOpenJournalOfFormat1LosesItsValuesAtOnce() throws IOException {
        var world = new AgentFixture();
        world.annotations.put(WellKnownKeys.JOURNAL, sample("journal-1.json"));

        assertThat(world.decide())
                .isInstanceOfSatisfying(
                        Decision.Patch.class,
                        patch -> assertThat(patch.change()
                                        .annotations()
                                        .get(WellKnownKeys.JOURNAL)
                                        .orElseThrow())
                                .contains("valueHash")
                                .doesNotContain("\"value\":\"b\""));
    }

    @Test
    void readingFormat1CausesNoWrite() {
        var world = new AgentFixture().granted();
        world.until(decision -> decision instanceof Decision.Write);
        var next = world.decide();
        world.checkpoint = asFormat1(world.checkpoint);
        world.annotations.compute(WellKnownKeys.JOURNAL, (key, journal) -> asFormat1(journal));
        assertThat(world.decide()).isEqualTo(next);

        var report = world.settle();
        assertThat(report.converged()).isTrue();
        world.checkpoint = asFormat1(world.checkpoint);
        assertThat(world.decide()).isEqualTo(new Decision.Report(report, false, null));
    }

    private static String asFormat1(String format2) {
        assertThat(format2).startsWith("{\"formatVersion\":2,");
        return format2.replaceFirst("2", "1");
    }

    @Test
    void theResourcesOfV1alpha1OpenWhole() throws IOException {
        var policy = sample("policy-v1alpha1.json");
        var node = sample("gpunode-v1alpha1.json");
        assertThat(tree(API.asJson(API.unmarshal(policy, GpuNodePolicy.class)))).isEqualTo(tree(policy));
        assertThat(tree(API.asJson(API.unmarshal(node, GpuNode.class)))).isEqualTo(tree(node));
    }

    /** A release that hashed differently would withdraw approvals, and replace every driver. */
    @Test
    void whatWasStoredKeepsItsRevisions() throws IOException {
        var policy = API.unmarshal(sample("policy-v1alpha1.json"), GpuNodePolicy.class);
        assertThat(policy.getSpec().revision()).isEqualTo(policy.getStatus().revision());
        var labels = Operand.allOf(Journal.read(sample("journal-1.json"))
                        .readable()
                        .orElseThrow()
                        .to())
                .stream()
                .map(operand -> operand.kind().revisionLabel() + "=" + operand.revision());
        assertThat(labels)
                .containsExactlyElementsOf(
                        sample("operand-labels-1.txt").lines().toList());
    }

    @Test
    void aJournalThatIsOnlyPartlyUnderstoodIsUnreadable() throws IOException {
        var journal = sample("journal-1.json");
        var damaged = List.of(
                journal.replace("\"acting\"", "\"akting\""),
                journal.replaceFirst("\\{", "{\"later\": 1,"),
                journal.replace("nvidia.com/gpu.deploy.dcgm", "kubernetes.io/role"),
                journal.replace("0000:81:00.0", "nowhere"),
                journal.substring(0, journal.length() / 2));
        assertThat(damaged).allSatisfy(text -> assertThat(Journal.read(text)).isInstanceOf(Stored.Unreadable.class));
    }
}
