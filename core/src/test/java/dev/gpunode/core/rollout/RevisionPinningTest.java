package dev.gpunode.core.rollout;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.core.TestNode;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RevisionPinningTest {
    private static final String FIRST = "workload: Passthrough";

    private final TestNode node = new TestNode("n", TestNode.policy("p", FIRST));
    private final Assignment first = node.spec.assignment();

    private String assigned(Assignment lastGood) {
        return RevisionPinning.assignment(node.member(), lastGood)
                .map(found -> found.equals(first) ? "first" : "current")
                .orElse("none");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            failed   | workload: Passthrough, priority: 3                       | first
            failed   | workload: Passthrough, tolerations: [{operator: Exists}] | first
            failed   | workload: Container                                      | current
            changing | workload: Passthrough, priority: 3                       | first
            changing | workload: Passthrough, tolerations: [{operator: Exists}] | current
            waiting  | workload: Passthrough, priority: 3                       | current
            """)
    void aNodeKeepsItsRevisionWhileThePolicyAsksTheSameOfTheHost(String state, String edited, String expected) {
        node.failed = state.equals("failed");
        if (state.equals("changing")) {
            node.report = report -> report.request(null);
        }
        node.policy = TestNode.policy("p", edited);
        assertThat(assigned(null)).isEqualTo(expected);
        assertThat(RevisionPinning.hasFailed(node.member(), node.policy))
                .isEqualTo(node.failed && expected.equals("first"));
    }

    @ParameterizedTest
    @CsvSource({
        "true, true, false, first",
        "false, true, false, current",
        "true, false, false, none",
        "true, true, true, current"
    })
    void onlyAnUnusedNodeGetsTheLastGoodRevisionAndOnlyWhileTheGateIsClosed(
            boolean suspended, boolean reported, boolean used, String expected) {
        node.policy = TestNode.policy("p", "workload: Container, rollout: {suspend: " + suspended + "}");
        node.reported = reported;
        node.updated = used;
        assertThat(assigned(first)).isEqualTo(expected);
    }

    @Test
    void theSetUpWithTheLastGoodRevisionEndsWhenTheNodeIsReady() {
        node.policy = TestNode.policy("p", "workload: Container, rollout: {suspend: true}");
        node.report = report -> report.applied(TestNode.target(first));
        assertThat(assigned(first)).isEqualTo("first");
        node.publishing(Reason.CONVERGED);
        assertThat(assigned(first)).isEqualTo("current");
    }

    @Test
    void aNewNodeKeepsTheLastGoodRevisionThroughAReboot() {
        node.policy = TestNode.policy("p", "workload: Container, rollout: {approval: Manual}");
        node.requesting(Purpose.REBOOT_ON_REQUEST).granted();
        assertThat(assigned(first)).isEqualTo("first");

        var reboot = new PastTransition(
                "j",
                "g0",
                first.revision(),
                PastTransition.Outcome.SUCCEEDED,
                "boot",
                TestNode.NOW,
                null,
                Purpose.REBOOT_ON_REQUEST);
        node.spec = node.spec.withGrant(null);
        node.report = report -> report.history(List.of(reboot)).applied(TestNode.target(first));
        assertThat(assigned(first)).isEqualTo("first");
    }
}
