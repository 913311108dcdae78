package dev.gpunode.lab.sweep;

import dev.gpunode.agent.health.HealthReader;
import dev.gpunode.agent.health.KernelLog;
import dev.gpunode.agent.loop.AgentLoop;
import dev.gpunode.agent.loop.NodeApi;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.GpuModels;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The real {@link AgentLoop} of one node, with its watches and its polling on the virtual clock. */
final class SimAgent {
    private static final UncheckedIOException DISK_ERROR =
            new UncheckedIOException("cannot write: Input/output error", new IOException());
    private static final long MAX_IDLE_TIME = 11 * Timeline.MINUTE;
    private static final List<Long> BUSY_POLLS = Stream.of(2, 6, 60, 70, 70, 70, 70)
            .map(seconds -> seconds * Timeline.SECOND)
            .toList();
    private static final long REACTION_TIME = 250;
    private static final long IDLE = 5 * Timeline.SECOND;

    final Watch<NodeView> nodes;
    final Watch<GpuNode> gpuNodes;
    final Watch<List<PodView>> pods;
    final Watch<DraPool> slices;

    private final World world;
    private final Timeline time;
    private final SimNode node;
    private NodeView cachedNode;
    private GpuNode cachedGpuNode;
    private List<PodView> cachedPods = List.of();
    private DraPool cachedPool = new DraPool.Published(false, List.of());
    private Process process;

    SimAgent(World world, SimNode node) {
        this.world = world;
        this.node = node;
        time = world.time;
        nodes = new Watch<>(time, (key, value) -> {
            boolean matters = value == null || cachedNode == null || value.differsFrom(cachedNode);
            cachedNode = value;
            if (matters) {
                wake(REACTION_TIME);
            }
        });
        gpuNodes = new Watch<>(time, (key, value) -> {
            boolean matters = value == null || cachedGpuNode == null || NodeApi.matters(cachedGpuNode, value);
            cachedGpuNode = value;
            if (matters) {
                wake(REACTION_TIME);
            }
        });
        pods = new Watch<>(time, (key, value) -> {
            cachedPods = value;
            wake(REACTION_TIME);
        });
        slices = new Watch<>(time, (key, value) -> {
            cachedPool = value;
            wake(REACTION_TIME);
        });
    }

    List<Watch<?>> watches() {
        return world.fleet.hasDra() ? List.of(nodes, gpuNodes, pods, slices) : List.of(nodes, gpuNodes, pods);
    }

    boolean isRunning() {
        return process != null;
    }

    void start() {
        time.tell(() -> "agent " + node.name + " starts");
        process = new Process();
        wake(5);
    }

    void stop() {
        if (process != null) {
            process.life.end();
            process = null;
        }
    }

    void wake(long within) {
        if (process != null) {
            process.polls = 0;
            process.alarm.in(time.between(within / 10, within));
        }
    }

    /** The host sends no event, so the agent sees the change at its next poll. */
    void hostChanged() {
        if (process != null) {
            wake(process.period);
        }
    }

    private final class Process implements NodeApi {
        private final ProcessLife life = new ProcessLife(world, Writer.AGENT, node::isConnected);
        private final Alarm alarm = new Alarm(time, this::step);
        private final AgentLoop loop;
        private long period = IDLE;
        private int polls;
        private boolean askedSmi;
        private boolean readsClaims;

        Process() {
            var files = new TreeFiles(node.host, this::writeFile);
            var reader = new RememberingReader(node.host, files, world.audited);
            loop = new AgentLoop(
                    this,
                    files,
                    reader,
                    reader,
                    new SimWriter(world, node, life, files),
                    time,
                    () -> world.newId("j"),
                    GpuModels.NONE,
                    new HealthReader(files, KernelLog.of(node.host::kernelLog), reader::pcieErrors, reader, queries -> {
                        askedSmi = true;
                        queries.run();
                    }));
        }

        /** While only the time changes, the agent polls less and less often, as a slow process would. This keeps the sweep fast. */
        private void step() {
            try {
                life.requireAlive();
                world.countPass();
                askedSmi = false;
                long interval = loop.step().toMillis();
                if (interval == 0 && askedSmi) {
                    // The answers come at once here. A real agent gets them a moment later, and is woken.
                    interval = loop.step().toMillis();
                }
                if (interval == 0) {
                    wake(2);
                    return;
                }
                period = interval;
                alarm.in(interval >= IDLE || polls >= BUSY_POLLS.size() ? MAX_IDLE_TIME : BUSY_POLLS.get(polls++));
            } catch (ProcessLife.Killed e) {
                // The kubelet starts its successor.
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }

        private void writeFile(String path, String text) {
            Supplier<String> what =
                    () -> (text == null ? "remove " : "write ") + path.substring(path.lastIndexOf('/') + 1);
            world.record(copy -> copy.node(node.name).host.put(path, text));
            life.land(
                    life.begin(node.name, WriteFault.Place.FILE, what),
                    node.name,
                    what,
                    () -> {
                        if (text == null && path.equals(AgentCheckpoint.PATH) && world.left && world.restores) {
                            node.gpus.forEach(GpuRecord::leftBehind);
                        }
                        return node.host.put(path, text);
                    },
                    DISK_ERROR);
        }

        @Override
        public void watch(Runnable onChange) {
            throw new UnsupportedOperationException("the sweep wakes the loop itself");
        }

        @Override
        public Optional<View> cached() {
            return Optional.ofNullable(cachedNode).map(found -> view(found, cachedGpuNode));
        }

        @Override
        public Optional<View> live() {
            life.read();
            return Optional.ofNullable(world.cluster.nodes.get(node.name))
                    .map(found -> view(found, world.cluster.gpuNodes.get(node.name)));
        }

        private View view(NodeView object, GpuNode gpuNode) {
            var plain = new View(object, gpuNode, cachedPods);
            readsClaims = world.fleet.hasDra() && plain.concernsDra();
            return readsClaims ? new View(object.with(cachedPool), gpuNode, node.claims.read(cachedPods)) : plain;
        }

        @Override
        public List<PodView> livePods() {
            life.read();
            var stored = world.cluster.podFacts(node.name);
            return readsClaims ? node.claims.read(stored) : stored;
        }

        @Override
        public void patch(NodeView read, NodeChange change) {
            life.write(node.name, () -> TraceText.of(change), () -> world.cluster.patch(read, change));
        }

        @Override
        public void dryRun(NodeView read, NodeChange change) {
            life.read();
        }

        @Override
        public void updateStatus(GpuNode gpuNode) {
            life.write(
                    node.name,
                    () -> TraceText.of(gpuNode.getStatus().report()),
                    () -> world.cluster.writeStatus(gpuNode, gpuNode.getStatus()));
        }
    }
}
