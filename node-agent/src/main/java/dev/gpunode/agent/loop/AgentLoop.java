package dev.gpunode.agent.loop;

import dev.gpunode.agent.health.HealthObserver;
import dev.gpunode.agent.host.GfdFileReader;
import dev.gpunode.agent.host.HostFiles;
import dev.gpunode.agent.host.HostObserver;
import dev.gpunode.agent.host.HostWriter;
import dev.gpunode.agent.host.Smi;
import dev.gpunode.agent.host.SmiReader;
import dev.gpunode.api.Messages;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.agent.AgentStateMachine;
import dev.gpunode.core.agent.Decision;
import dev.gpunode.core.agent.HostSnapshotPublisher;
import dev.gpunode.core.agent.InventoryPublisher;
import dev.gpunode.core.agent.Observation;
import dev.gpunode.core.agent.Writes;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.health.HealthState;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.host.GpuModels;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.DriverFiles;
import dev.gpunode.core.plan.state.UnmanagedGpus;
import dev.gpunode.core.plan.step.HostWrite;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.io.UncheckedIOException;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The agent's main loop. It observes the node, asks {@link AgentStateMachine} for one decision, carries that out, and starts again. It can be
 * killed at any point, and needs no cleanup.
 */
public final class AgentLoop {
    private static final Logger LOG = LoggerFactory.getLogger(AgentLoop.class);

    // sysfs sends no events to a container, so the host is polled.
    private static final Duration IDLE_INTERVAL = Duration.ofSeconds(5);
    private static final Duration BUSY_INTERVAL = Duration.ofMillis(500);
    private static final Duration RETRY_INTERVAL = Duration.ofSeconds(2);
    private static final int FUNCTIONS_PER_INTERVAL = 64;
    private static final int MAX_INTERVALS = 4;
    private static final Duration LIVENESS_TIMEOUT = Duration.ofMinutes(3);

    private final NodeApi api;
    private final HostFiles files;
    private final HostObserver reader;
    private final SmiReader smi;
    private final HealthObserver health;
    private final HostWriter writer;
    private final Clock clock;
    private final Supplier<String> ids;
    private final WriteTracker writes;
    private final FreshPods freshPods;
    private final StateFile stateFile;
    private final ReportPublisher publisher;
    private final InventoryPublisher inventory;
    private final HostSnapshotPublisher snapshots = new HostSnapshotPublisher();
    private final Semaphore wakeUp = new Semaphore(0);
    private volatile Instant lastReconcile;
    private volatile boolean ready;
    private Duration idleInterval = IDLE_INTERVAL;

    /** The last reconcile changed something, so there is probably more to do. */
    private boolean expectsMoreWork;

    /** The spec for which the trial writes last succeeded. A request can wait long, so they are repeated when the spec changes. */
    private @Nullable GpuNodeSpec trialSpec;

    /** The request to clear the faults for which the GPUs were last asked again. */
    private @Nullable String askedForClear;

    /** @param ids gives each journal an id that no earlier journal had */
    public AgentLoop(
            NodeApi api,
            HostFiles files,
            HostObserver reader,
            Smi smi,
            HostWriter writer,
            Clock clock,
            Supplier<String> ids,
            GpuModels models,
            HealthObserver health) {
        this.api = api;
        this.health = health;
        this.files = files;
        this.reader = reader;
        this.smi = new SmiReader(files, smi);
        this.writer = writer;
        this.clock = clock;
        this.ids = ids;
        writes = new WriteTracker(writer, wakeUp::release);
        freshPods = new FreshPods(api);
        stateFile = new StateFile(files, writer);
        publisher = new ReportPublisher(api);
        inventory = new InventoryPublisher(models, new GfdFileReader(files)::read);
        lastReconcile = clock.instant();
    }

    /** Runs until the thread is interrupted. */
    public void run() throws InterruptedException {
        health.watch(wakeUp::release);
        api.watch(wakeUp::release);
        while (true) {
            try {
                var interval = step();
                lastReconcile = clock.instant();
                ready = true;
                if (wakeUp.tryAcquire(interval.toMillis(), TimeUnit.MILLISECONDS)) {
                    wakeUp.drainPermits();
                }
            } catch (RuntimeException | StackOverflowError e) {
                lastReconcile = clock.instant();
                ready = publisher.reportBug(e, IDLE_INTERVAL);
                // No event shortens this wait. Our own report is an event, and the error is likely to recur.
                Thread.sleep(IDLE_INTERVAL.toMillis());
            }
        }
    }

    /** Reconciles once, and carries out at most one decision. Returns how long to wait if no event arrives. */
    public Duration step() throws InterruptedException {
        if (writes.hasJustStarted(clock.instant())) {
            return BUSY_INTERVAL;
        }
        try {
            var interval = reconcile();
            publisher.clearError();
            return interval;
        } catch (UncheckedIOException | KubernetesClientException e) {
            if (ApiClients.isConflict(e)) {
                return Duration.ZERO;
            }
            publisher.reportFailedIo(e);
            return RETRY_INTERVAL;
        }
    }

    public boolean isAlive() {
        return clock.instant().isBefore(lastReconcile.plus(LIVENESS_TIMEOUT));
    }

    public boolean isReady() {
        return ready && isAlive();
    }

    /** The caches only tell whether there is anything to do, so an idle node causes no request. Every write is based on a live read. */
    private Duration reconcile() throws InterruptedException {
        var cached = api.cached().map(view -> freshPods.in(view, now()));
        if (cached.isEmpty()) {
            return IDLE_INTERVAL;
        }
        stateFile.secureOnce();
        var decider = new Decider();
        if (!expectsMoreWork
                && decider.decide(cached.get()) instanceof Decision.Report report
                && isUpToDate(report, cached.get())) {
            return intervalAfter(report);
        }
        expectsMoreWork = false;
        var live = api.live().map(view -> freshPods.in(view, now()));
        if (live.isEmpty()) {
            return IDLE_INTERVAL;
        }
        var view = live.get();
        var decision = decider.decide(view);
        if (decider.needsLivePods()) {
            decision = decider.decide(view.withPods(api.livePods()));
        }
        return carryOut(decision, view);
    }

    private Duration carryOut(Decision decision, NodeApi.View view) {
        expectsMoreWork = !(decision instanceof Decision.Report);
        if (expectsMoreWork && !writer.hasClaim()) {
            // The host is claimed only now, so that a host with nothing to change is never written to.
            writer.claim();
        } else {
            decision.accept(new Effects(view));
        }
        return decision instanceof Decision.Report report ? intervalAfter(report) : Duration.ZERO;
    }

    /** The agent has nothing to do for now, so this is the time to ask the GPUs about their health. */
    private Duration intervalAfter(Decision.Report report) {
        if (health.ask(now())) {
            return Duration.ZERO;
        }
        return report.busy() ? BUSY_INTERVAL : idleInterval;
    }

    private boolean isUpToDate(Decision.Report report, NodeApi.View view) {
        return view.gpuNode() == null
                || (report.report().equals(view.published())
                        && (report.trial() == null || view.spec().equals(trialSpec)));
    }

    private Instant now() {
        return clock.instant().truncatedTo(ChronoUnit.MILLIS);
    }

    /** Makes the decisions of one reconcile. It reads the host and decides again only if the view of the cluster has changed. */
    private final class Decider {
        private NodeApi.@Nullable View lastView;
        private @Nullable Decided last;

        Decision decide(NodeApi.View view) throws InterruptedException {
            if (last == null || !view.equals(lastView)) {
                last = observeAndDecide(view);
                lastView = view;
            }
            return last.decision;
        }

        boolean needsLivePods() {
            return last != null && AgentStateMachine.needsLivePods(last.observed, last.decision);
        }
    }

    private record Decided(Observation observed, Decision decision) {}

    private Decided observeAndDecide(NodeApi.View view) throws InterruptedException {
        var inFlight = writes.inFlight();
        var checkpoint = reader.checkpoint();
        askAgainForAClear(
                view.node(),
                checkpoint
                        .readable()
                        .map(AgentCheckpoint::health)
                        .map(HealthState::cleared)
                        .orElse(null));
        var applied = checkpoint.readable().map(AgentCheckpoint::applied).orElse(null);
        var paths = UnmanagedGpus.hostPaths(view.spec().assignment(), applied);
        var host = smi.complete(reader.read(paths), inFlight != null, now());
        // Each virtual function has to be read, so a host with many of them is read less often.
        int functions = host.functions().stream()
                .mapToInt(PciFunction::virtualFunctions)
                .sum();
        idleInterval =
                IDLE_INTERVAL.multipliedBy(Math.max(1, Math.min(MAX_INTERVALS, functions / FUNCTIONS_PER_INTERVAL)));
        var ownWrites = new Writes(
                inFlight, writes.tried(view.node(), host), writes.unloadingSince(host, now()), writes.lastReboot());
        var observed = new Observation(
                now(),
                ids.get(),
                view.node(),
                view.spec(),
                view.unknownInSpec(),
                view.published(),
                view.pods(),
                checkpoint,
                host,
                null,
                ownWrites,
                health.read(host, inFlight != null, view.node().hasJournal(), now()));
        var decision =
                AgentStateMachine.willInspect(observed) ? new Decision.Inspect() : AgentStateMachine.decide(observed);
        if (decision instanceof Decision.Inspect) {
            decision =
                    AgentStateMachine.decide(observed.with(health.withoutOwnQuery(() -> reader.inspect(host, paths))));
        }
        return new Decided(observed, snapshots.attach(inventory.attach(decision, observed), observed));
    }

    /** An answer of nvidia-smi from before the admin's repair would raise the cleared fault again, and cause a needless reset. */
    private void askAgainForAClear(NodeView node, @Nullable String handled) {
        var request = node.annotations().get(WellKnownKeys.CLEAR_FAULTS);
        if (request != null && !request.equals(handled) && !request.equals(askedForClear)) {
            askedForClear = request;
            health.forgetAnswers();
        }
    }

    /** Carries out a decision that was made on a live view. */
    private final class Effects implements Decision.Handler {
        private final NodeApi.View view;

        Effects(NodeApi.View view) {
            this.view = view;
        }

        @Override
        public void inspect() {
            throw new IllegalStateException("the state machine asked for an inspection that it already had");
        }

        @Override
        public void save(AgentCheckpoint checkpoint) {
            stateFile.save(checkpoint);
        }

        @Override
        public void deleteCheckpoint() {
            stateFile.delete();
        }

        @Override
        public void patch(NodeChange change, String purpose) {
            api.patch(view.node(), change);
            LOG.info("Node: {}", purpose);
        }

        @Override
        public void closeJournal(NodeChange change, AgentReport report) {
            publisher.publishOutcome(view, report);
            patch(change, "set " + Messages.count(change.labels().size(), "label") + " and close the journal");
        }

        @Override
        public void setMarker(String name, @Nullable String text) {
            if (text == null) {
                files.remove(DriverFiles.markerPath(name));
            } else {
                files.replace(DriverFiles.markerPath(name), text + "\n");
            }
        }

        @Override
        public void linkDevices(List<DeviceFiles.Node> nodes) {
            nodes.forEach(node -> files.createLink(node.link(), node.path()));
        }

        @Override
        public void write(HostWrite write) {
            health.forgetAnswers();
            smi.expect(write);
            writes.start(write, view.node(), now());
        }

        @Override
        public void reboot() {
            writes.reboot();
        }

        /** The trial writes throw what the transition's own first writes would throw, before any pod is evicted for it. */
        @Override
        public void report(Decision.Report report) {
            var trial = report.trial();
            if (trial != null && !isUpToDate(report, view)) {
                stateFile.save(trial.checkpoint());
                if (!report.report().equals(view.published())) {
                    api.dryRun(view.node(), trial.pause());
                }
                trialSpec = view.spec();
            }
            publisher.publish(view, report.report());
        }
    }
}
