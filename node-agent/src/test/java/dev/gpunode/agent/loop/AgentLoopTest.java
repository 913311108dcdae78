package dev.gpunode.agent.loop;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.agent.health.HealthReader;
import dev.gpunode.agent.host.ChildWriter;
import dev.gpunode.agent.host.HostFiles;
import dev.gpunode.agent.host.HostReader;
import dev.gpunode.agent.host.HostTree;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.GpuModels;
import io.fabric8.kubernetes.api.model.NodeBuilder;
import io.fabric8.kubernetes.api.model.ObjectMetaBuilder;
import java.nio.file.Path;
import java.time.Clock;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class AgentLoopTest {
    @Test
    void reportsAnUnexpectedErrorRestsAndCarriesOn(@TempDir Path root) throws Exception {
        new HostTree(root)
                .file("proc/sys/kernel/random/boot_id", "boot-1")
                .device("0000:41:00.0", "10de:1eb1", "030000", null, 7);
        var files = HostFiles.at(root);
        var clock = Clock.systemUTC();
        var api = new BrokenOnce();
        var loop = new AgentLoop(
                api,
                files,
                new HostReader(files),
                (driverRoot, arguments) -> "",
                new ChildWriter(files, clock),
                clock,
                () -> "id",
                GpuModels.NONE,
                HealthReader.on(files, (driverRoot, arguments) -> ""));
        var thread = Executors.newSingleThreadExecutor();
        try {
            var running = thread.submit(() -> {
                loop.run();
                return null;
            });

            assertThat(api.reports.poll(1, TimeUnit.MINUTES).blockers())
                    .singleElement()
                    .satisfies(blocker -> {
                        assertThat(blocker.reason()).isEqualTo(Reason.AGENT_ERROR);
                        assertThat(blocker.message()).contains("IllegalArgumentException: a bug");
                    });
            assertThat(api.reports.poll(1, TimeUnit.SECONDS))
                    .as("the event of its own report starts no pass")
                    .isNull();

            assertThat(api.reports.poll(1, TimeUnit.MINUTES).blockers())
                    .noneMatch(blocker -> blocker.reason() == Reason.AGENT_ERROR);
            assertThat(running).isNotDone();
            assertThat(loop.isReady()).isTrue();
        } finally {
            thread.shutdownNow();
        }
    }

    private static final class BrokenOnce implements NodeApi {
        final BlockingQueue<AgentReport> reports = new LinkedBlockingQueue<>();
        private final AtomicInteger reads = new AtomicInteger();
        private GpuNode gpuNode = new GpuNode();
        private Runnable onChange;

        @Override
        public void watch(Runnable listener) {
            gpuNode.setMetadata(new ObjectMetaBuilder().withName("n").build());
            onChange = listener;
        }

        @Override
        public Optional<View> cached() {
            var node = new NodeBuilder().withMetadata(gpuNode.getMetadata()).build();
            return Optional.of(new View(NodeView.of(node), gpuNode, List.of()));
        }

        @Override
        public Optional<View> live() {
            if (reads.getAndIncrement() == 0) {
                throw new IllegalArgumentException("a bug");
            }
            return cached();
        }

        @Override
        public List<PodView> livePods() {
            return List.of();
        }

        @Override
        public void patch(NodeView node, NodeChange change) {
            throw new UnsupportedOperationException("a node with no policy is not patched");
        }

        @Override
        public void dryRun(NodeView node, NodeChange change) {
            patch(node, change);
        }

        @Override
        public void updateStatus(GpuNode changed) {
            gpuNode = changed;
            onChange.run();
            reports.add(changed.getStatus().report());
        }
    }
}
