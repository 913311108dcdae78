package dev.gpunode.agent.loop;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.agent.host.HostWriter;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.agent.Writes;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.TestHost;
import dev.gpunode.core.plan.step.HostWrite;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class WriteTrackerTest {
    private static final HostWrite WRITE = new HostWrite.Remove("run/one");
    private static final Writes.Result FAILED = new Writes.Result(TestNode.NOW, "Input/output error", false);

    private final Host host = new TestHost().build();
    private final WriteTracker tracker = new WriteTracker(new FailingWriter(), () -> {});

    private static NodeView withJournal(String text) {
        return TestNode.view("n", Map.of(), Map.of(WellKnownKeys.JOURNAL, text), List.of(), "boot", true, "", Map.of());
    }

    private void write(HostWrite write, String journal) throws InterruptedException {
        tracker.start(write, withJournal(journal), TestNode.NOW);
        assertThat(tracker.inFlight()).isNull();
    }

    @Test
    void aStaleNodeDoesNotMakeTheAgentForgetAFailedWrite() throws InterruptedException {
        write(WRITE, "current");

        assertThat(tracker.tried(withJournal("stale"), host)).isEmpty();
        assertThat(tracker.tried(withJournal("current"), host)).containsEntry(WRITE, FAILED);
    }

    @Test
    void aWriteMayBeTriedAgainUnderAChangedJournal() throws InterruptedException {
        var other = new HostWrite.Remove("run/other");
        write(WRITE, "first");
        write(other, "second");

        assertThat(tracker.tried(withJournal("second"), host)).containsOnlyKeys(other);
    }

    private static final class FailingWriter implements HostWriter {
        @Override
        public boolean hasClaim() {
            return true;
        }

        @Override
        public void claim() {}

        @Override
        public CompletableFuture<Writes.Result> start(HostWrite write) {
            return CompletableFuture.completedFuture(FAILED);
        }

        @Override
        public Writes.Result reboot() {
            return FAILED;
        }

        @Override
        public Optional<Writes.InFlight> inherited() {
            return Optional.empty();
        }
    }
}
