package dev.gpunode.agent.loop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.agent.host.HostFiles;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.core.agent.AgentReports;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import io.fabric8.kubernetes.api.model.NodeBuilder;
import io.fabric8.kubernetes.api.model.ObjectMetaBuilder;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class ReportPublisherTest {
    private static final Duration RETRY = Duration.ofSeconds(5);
    private static final AgentReport REPORT = AgentReports.withError(
                    null, "boot", StatusReason.of(Reason.NO_IOMMU, "No IOMMU."))
            .withInventory("2x T4", List.of(), null);

    private final Api api = new Api();
    private final ReportPublisher publisher = new ReportPublisher(api);

    private static KubernetesClientException refusal(int code) {
        return new KubernetesClientException("refused", code, null);
    }

    private StatusReason blocker() {
        var blockers = api.view().published().blockers();
        assertThat(blockers).hasSize(1);
        return blockers.get(0);
    }

    @Test
    void writesAReportOnlyIfItDiffersAndTheGpuNodeExists() {
        publisher.publish(new NodeApi.View(api.view().node(), null, List.of()), REPORT);
        assertThat(api.writes).isZero();

        publisher.publish(api.view(), REPORT);
        publisher.publish(api.view(), REPORT);
        assertThat(api.writes).isEqualTo(1);
        assertThat(api.view().published()).isEqualTo(REPORT);
    }

    @Test
    void aFailedReadOfTheHostKeepsWhatWasKnownAndIsReportedOnce() {
        publisher.publish(api.view(), REPORT);
        publisher.reportFailedIo(HostFiles.unreadable("cannot read /sys"));
        publisher.reportFailedIo(HostFiles.unreadable("cannot read /sys"));

        assertThat(api.writes).isEqualTo(2);
        assertThat(api.view().published().summary()).isEqualTo("2x T4");
        assertThat(blocker().reason()).isEqualTo(Reason.HOST_UNREADABLE);
        assertThat(blocker().message()).contains("node n", "cannot read /sys");
    }

    @Test
    void anOutcomeCarriesTheLastErrorUntilAReconcileSucceeds() {
        api.failure = refusal(403);
        publisher.reportFailedIo(refusal(403));
        api.failure = null;

        publisher.publishOutcome(api.view(), REPORT);
        assertThat(blocker().reason()).isEqualTo(Reason.RETRYING);

        publisher.clearError();
        publisher.publishOutcome(api.view(), REPORT);
        assertThat(api.view().published()).isEqualTo(REPORT);
    }

    @Test
    void onlyAConflictKeepsAnOutcomeFromClosingItsJournal() {
        api.failure = refusal(500);
        publisher.publishOutcome(api.view(), REPORT);
        assertThat(api.view().published()).isNull();

        api.failure = refusal(409);
        assertThatThrownBy(() -> publisher.publishOutcome(api.view(), REPORT)).isSameAs(api.failure);
    }

    @Test
    void reportsOnlyTheFirstOfASeriesOfBugs() {
        assertThat(publisher.reportBug(new IllegalStateException("first"), RETRY))
                .isTrue();
        assertThat(publisher.reportBug(new IllegalStateException("second"), RETRY))
                .isTrue();
        assertThat(api.writes).isEqualTo(1);
        assertThat(blocker().reason()).isEqualTo(Reason.AGENT_ERROR);
        assertThat(blocker().message()).contains("first", "every 5 seconds");

        publisher.clearError();
        publisher.reportBug(new IllegalStateException("third"), RETRY);
        assertThat(blocker().message()).contains("third");
    }

    @Test
    void theAgentIsNotReadyIfABugPreventsItsOwnReportButStaysReadyThroughAnOutage() {
        api.failure = refusal(503);
        assertThat(publisher.reportBug(new IllegalStateException("a bug"), RETRY))
                .isTrue();
        api.failure = new IllegalStateException("a bug");
        assertThat(publisher.reportBug(api.failure, RETRY)).isFalse();
    }

    private static final class Api implements NodeApi {
        private GpuNode gpuNode = new GpuNode();
        RuntimeException failure;
        int writes;

        Api() {
            gpuNode.setMetadata(new ObjectMetaBuilder().withName("n").build());
        }

        View view() {
            return new View(
                    NodeView.of(new NodeBuilder()
                            .withMetadata(gpuNode.getMetadata())
                            .build()),
                    gpuNode,
                    List.of());
        }

        @Override
        public Optional<View> cached() {
            return Optional.of(view());
        }

        @Override
        public void updateStatus(GpuNode changed) {
            if (failure != null) {
                throw failure;
            }
            gpuNode = changed;
            writes++;
        }

        @Override
        public void watch(Runnable onChange) {
            throw new AssertionError("a report needs no watch");
        }

        @Override
        public Optional<View> live() {
            throw new AssertionError("a report needs no read");
        }

        @Override
        public List<PodView> livePods() {
            throw new AssertionError("a report needs no read");
        }

        @Override
        public void patch(NodeView node, NodeChange change) {
            throw new AssertionError("a report does not change the Node");
        }

        @Override
        public void dryRun(NodeView node, NodeChange change) {
            patch(node, change);
        }
    }
}
