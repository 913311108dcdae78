package dev.gpunode.cli.fleet;

import static dev.gpunode.cli.Fleets.NOW;
import static dev.gpunode.cli.Fleets.fleet;
import static dev.gpunode.cli.Fleets.policy;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.cli.Fleets.Machine;
import dev.gpunode.cli.fleet.Repair.Label;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.operand.DeployLabels;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodBuilder;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class RepairTest {
    private static final String PLUGIN = DeployLabels.PREFIX + "device-plugin";
    private static final String DCGM = DeployLabels.PREFIX + "dcgm";

    private final Machine node = new Machine("gpu-1").under(policy("a", "workload: Passthrough"));

    private Repair repair(boolean force, Pod... pods) {
        return Repair.of(fleet(List.of(), node).nodes().get(0), List.of(pods), force);
    }

    @Test
    void aPauseStaysWhileItsToolRunsUnlessForced() {
        node.label(PLUGIN, "canary_paused-for-driver-upgrade").label(DCGM, "false");
        var tool = new PodBuilder()
                .withNewMetadata()
                .withNamespace("ns")
                .withName("driver")
                .endMetadata()
                .withNewStatus()
                .addNewInitContainerStatus()
                .withName("k8s-driver-manager")
                .withNewState()
                .withNewRunning()
                .endRunning()
                .endState()
                .endInitContainerStatus()
                .endStatus()
                .build();

        assertThat(repair(false, tool).changesAnything()).isFalse();
        assertThat(repair(false, tool).refusals()).singleElement().asString().contains("ns/driver", "--force");
        assertThat(repair(true, tool).labels())
                .containsExactly(new Label(PLUGIN, "canary_paused-for-driver-upgrade", "canary"));
        assertThat(repair(false).labels()).isEqualTo(repair(true, tool).labels());
    }

    @Test
    void aTransitionIsAbandonedOnlyOnceItsAgentIsLost() {
        node.journal(true, Map.of(PLUGIN, "canary", DCGM, "true")).label(DCGM, "false");
        assertThat(repair(true).changesAnything()).isFalse();
        node.agent(Reason.WAITING_FOR_AGENT);
        assertThat(repair(true).refusals()).singleElement().asString().contains("only after " + NOW);

        node.agent(Reason.AGENT_LOST);

        assertThat(repair(false).warnings()).singleElement().asString().contains("half changed");
        assertThat(repair(false).change().asPatchOn(node.view()))
                .isEqualTo("{\"metadata\":{\"resourceVersion\":\"7\",\"labels\":{\"" + PLUGIN
                        + "\":\"canary\"},\"annotations\":{\"gpunode.dev/journal\":null}}}");
    }

    @Test
    void aPauseOnTopOfOursGoesBackToOursOrWithALostAgentToTheJournalsValue() {
        var stacked = "paused-for-gpunode_paused-for-driver-upgrade";
        node.journal(true, Map.of(PLUGIN, "canary")).label(PLUGIN, stacked);
        assertThat(repair(false).labels()).containsExactly(new Label(PLUGIN, stacked, LabelPause.PAUSED));

        node.agent(Reason.AGENT_LOST);
        assertThat(repair(false).labels()).containsExactly(new Label(PLUGIN, stacked, "canary"));
    }

    @Test
    void anUnreadableJournalAndItsPausesAreLeftAlone() {
        node.label(PLUGIN, LabelPause.PAUSED)
                .annotate(WellKnownKeys.JOURNAL, "{\"formatVersion\": 99}")
                .agent(Reason.AGENT_LOST);

        assertThat(repair(true).changesAnything()).isFalse();
        assertThat(repair(true).refusals()).singleElement().asString().contains("format version 99");
    }

    @Test
    void aPauseOfOursWithNoJournalGetsAGuessThatSaysSo() {
        node.label(PLUGIN, LabelPause.PAUSED);

        assertThat(repair(false).labels()).containsExactly(new Label(PLUGIN, LabelPause.PAUSED, "true"));
        assertThat(repair(false).warnings()).singleElement().asString().contains("No journal records");
    }
}
