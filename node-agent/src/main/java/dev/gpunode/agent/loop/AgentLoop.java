package dev.gpunode.agent.loop;

import dev.gpunode.agent.host.HostFiles;
import dev.gpunode.agent.host.HostObserver;
import dev.gpunode.agent.host.HostWriter;
import dev.gpunode.agent.host.Smi;
import dev.gpunode.agent.host.SmiReader;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.agent.AgentReports;
import dev.gpunode.core.agent.AgentStateMachine;
import dev.gpunode.core.agent.Decision;
import dev.gpunode.core.agent.HostSnapshotPublisher;
import dev.gpunode.core.agent.Observation;
import dev.gpunode.core.agent.Writes;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.nvidia.DriverFiles;
import dev.gpunode.core.plan.UnmanagedGpus;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.io.UncheckedIOException;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Observes, decides, carries out one effect, and starts again. Stopping it at any point needs no clean-up. */
public final class AgentLoop {
    private static final Logger LOG = LoggerFactory.getLogger(AgentLoop.class);

    // sysfs sends a container no events, so the host is polled.
    private static final Duration IDLE = Duration.ofSeconds(5);
    private static final int FUNCTIONS_PER_IDLE = 64;
    private static final int MAX_IDLES = 4;
    private static final Duration BUSY = Duration.ofMillis(500);
    private static final Duration AFTER_TROUBLE = Duration.ofSeconds(2);
    private static final Duration HUNG_AFTER = Duration.ofMinutes(3);

    private final NodeApi api;
    private final HostFiles files;
    private final HostObserver reader;
    private final SmiReader smi;
    private final HostWriter writer;
    private final WriteTracker writes;
    private final FreshPods freshPods;
    private final Clock clock;
    private final Supplier<String> ids;
    private final HostSnapshotPublisher surveyor = new HostSnapshotPublisher();
    private final Semaphore wakeUp = new Semaphore(0);
    private volatile Instant lastPass;
    private volatile boolean ready;
    private @Nullable StatusReason trouble;
    private Duration idle = IDLE;
    private boolean inheritedStateIsPrivate;
    /** The last pass had an effect, so the caches need not be asked whether there is more. */
    private boolean working;

    /** The spec under which the mirror was last saved for a request. A wait can be long, so each change of it calls for new proof. */
    private @Nullable GpuNodeSpec rehearsedUnder;

    /** @param ids gives each journal an id that no earlier one had */
    public AgentLoop(
            NodeApi api,
            HostFiles files,
            HostObserver reader,
            Smi smi,
            HostWriter writer,
            Clock clock,
            Supplier<String> ids) {
        this.api = api;
        freshPods = new FreshPods(api);
        this.files = files;
        this.reader = reader;
        this.smi = new SmiReader(files, smi);
        this.writer = writer;
        this.clock = clock;
        this.ids = ids;
        writes = new WriteTracker(writer, wakeUp::release);
        lastPass = clock.instant();
    }

    /** Runs until the thread is interrupted. */
    public void run() throws InterruptedException {
        api.watch(wakeUp::release);
        while (true) {
            try {
                var pause = step();
                lastPass = clock.instant();
                ready = true;
                if (wakeUp.tryAcquire(pause.toMillis(), TimeUnit.MILLISECONDS)) {
                    wakeUp.drainPermits();
                }
            } catch (RuntimeException | StackOverflowError e) {
                lastPass = clock.instant();
                ready = reportUnexpected(e);
                // No event shortens this rest: our own report is one, and the next pass is likely to fail in the same
                // way.
                Thread.sleep(IDLE.toMillis());
            }
        }
    }

    /** One pass, with at most one effect. Returns how long to rest if nothing changes. */
    public Duration step() throws InterruptedException {
        return writes.isBrieflyBusy(clock.instant()) ? BUSY : passOrComplain();
    }

    public boolean isAlive() {
        return clock.instant().isBefore(lastPass.plus(HUNG_AFTER));
    }

    public boolean isReady() {
        return ready && isAlive();
    }

    private Duration passOrComplain() throws InterruptedException {
        try {
            var pause = pass();
            trouble = null;
            return pause;
        } catch (UncheckedIOException | KubernetesClientException e) {
            if (ApiClients.isConflict(e)) {
                return Duration.ZERO;
            }
            complain(e);
            return AFTER_TROUBLE;
        }
    }

    /** The caches only say whether anything needs doing. Whatever is done rests on a live read. */
    private Duration pass() throws InterruptedException {
        var cached = api.cached().map(found -> freshPods.in(found, now()));
        if (cached.isEmpty()) {
            return IDLE;
        }
        if (!inheritedStateIsPrivate) {
            InheritedState.makePrivate(files, writer);
            inheritedStateIsPrivate = true;
        }
        boolean midway = working;
        working = false;
        var glance = midway ? null : decide(cached.get());
        if (glance instanceof Decision.Report report
                && (cached.get().gpuNode() == null
                        || (report.report().equals(cached.get().published())
                                && !owesRehearsal(report, cached.get())))) {
            return report.busy() ? BUSY : idle;
        }
        var live = api.live();
        if (live.isEmpty()) {
            return IDLE;
        }
        var view = freshPods.in(live.get(), now());
        var decision = glance != null && view.equals(cached.get()) ? glance : decide(view);
        if (view.node().hasJournal() && !(decision instanceof Decision.Report)) {
            // A transition goes on because no pod is in its way, and the host does not show one that has no GPU open.
            // Markers wait for this list too: a stale cache would take back each one that the list had called for.
            var pods = api.livePods();
            decision =
                    pods.equals(view.pods()) ? decision : decide(new NodeApi.View(view.node(), view.gpuNode(), pods));
        }
        working = !(decision instanceof Decision.Report);
        return carryOut(decision, view);
    }

    private Decision decide(NodeApi.View view) throws InterruptedException {
        var inFlight = writes.inFlight();
        var spec =
                view.gpuNode() == null ? GpuNodeSpec.UNASSIGNED : view.gpuNode().getSpec();
        var checkpoint = reader.checkpoint();
        var paths = UnmanagedGpus.hostPaths(
                spec.assignment(),
                checkpoint.readable().map(AgentCheckpoint::applied).orElse(null));
        var host = smi.complete(reader.read(paths), inFlight != null, now());
        idle = idleOn(host);
        var observed = new Observation(
                now(),
                ids.get(),
                view.node(),
                spec,
                view.unknownInSpec(),
                view.published(),
                view.pods(),
                checkpoint,
                host,
                null,
                new Writes(inFlight, writes.tried(view.node(), host), writes.unloadingSince(host, now())));
        var decision = AgentStateMachine.isSureToInspect(observed)
                ? new Decision.Inspect()
                : AgentStateMachine.decide(observed);
        return surveyor.attach(
                decision instanceof Decision.Inspect
                        ? AgentStateMachine.decide(observed.with(reader.inspect(host, paths)))
                        : decision,
                observed);
    }

    /** Each virtual function has to be read, so a host with many is read less often. */
    private static Duration idleOn(Host host) {
        int functions = 0;
        for (var function : host.functions()) {
            functions += function.virtualFunctions();
        }
        return IDLE.multipliedBy(Math.max(1, Math.min(MAX_IDLES, functions / FUNCTIONS_PER_IDLE)));
    }

    private Duration carryOut(Decision decision, NodeApi.View view) {
        if (decision instanceof Decision.Report report) {
            rehearse(report, view);
            publish(view, report.report());
            return report.busy() ? BUSY : idle;
        } else if (!writer.hasClaim()) {
            // Claimed only now, so that a host with nothing to change is never written to.
            writer.claim();
        } else if (decision instanceof Decision.Save save) {
            files.replacePrivately(AgentCheckpoint.PATH, save.checkpoint().write());
        } else if (decision instanceof Decision.Forget) {
            files.remove(AgentCheckpoint.PATH);
            if (files.list(AgentCheckpoint.DIRECTORY).isEmpty()) {
                files.remove(AgentCheckpoint.DIRECTORY);
            }
        } else if (decision instanceof Decision.Patch patch) {
            api.patch(view.node(), patch.change());
            LOG.info("Node: {}", patch.purpose());
        } else if (decision instanceof Decision.Restore restore) {
            restore(restore, view);
        } else if (decision instanceof Decision.Write write) {
            smi.expect(write.write());
            writes.start(write.write(), now());
        } else if (decision instanceof Decision.LinkDevices link) {
            link.nodes().forEach(node -> files.createLink(node.link(), node.path()));
        } else if (decision instanceof Decision.Mark mark && mark.text() != null) {
            files.replace(DriverFiles.markerPath(mark.name()), mark.text() + "\n");
        } else if (decision instanceof Decision.Mark mark) {
            files.remove(DriverFiles.markerPath(mark.name()));
        } else {
            throw new IllegalStateException("cannot carry out " + decision);
        }
        return Duration.ZERO;
    }

    private boolean owesRehearsal(Decision.Report report, NodeApi.View view) {
        return report.rehearsal() != null
                && view.gpuNode() != null
                && !(view.gpuNode().getSpec().equals(rehearsedUnder)
                        && report.report().equals(view.published()));
    }

    /** Throws what the transition's own first writes would, while no pod has been evicted for it. */
    private void rehearse(Decision.Report report, NodeApi.View view) {
        var rehearsal = report.rehearsal();
        var gpuNode = view.gpuNode();
        if (rehearsal == null || gpuNode == null || !owesRehearsal(report, view)) {
            return;
        }
        if (!writer.hasClaim()) {
            writer.claim();
        }
        files.replacePrivately(AgentCheckpoint.PATH, rehearsal.checkpoint().write());
        if (!report.report().equals(view.published())) {
            api.dryRun(view.node(), rehearsal.pause());
        }
        rehearsedUnder = gpuNode.getSpec();
    }

    /** The mirror already holds the outcome, so a status that cannot be written does not keep the labels paused. */
    private void restore(Decision.Restore restore, NodeApi.View view) {
        try {
            publish(
                    view,
                    trouble == null
                            ? restore.report()
                            : AgentReports.troubled(
                                    restore.report(), view.node().bootId(), trouble));
        } catch (KubernetesClientException e) {
            if (ApiClients.isConflict(e)) {
                throw e;
            }
            LOG.warn("Could not report the outcome: {}", ApiClients.describe(e));
        }
        api.patch(view.node(), restore.change());
        LOG.info(
                "Node: set {} and close the journal",
                Messages.count(restore.change().labels().size(), "label"));
    }

    /** Conditional on the GpuNode that was read, so a report never answers a spec that the agent has not seen. */
    private void publish(NodeApi.View view, AgentReport report) {
        var gpuNode = view.gpuNode();
        if (gpuNode != null && !report.equals(view.published())) {
            api.updateStatus(gpuNode.with(gpuNode.getSpec(), gpuNode.getStatus().withReport(report)));
            report.blockers().forEach(blocker -> LOG.info("{}: {}", blocker.reason(), blocker.message()));
        }
    }

    private void complain(RuntimeException problem) {
        var view = api.cached();
        var where = "node " + view.map(v -> v.node().name()).orElse("?");
        var finding = problem instanceof UncheckedIOException
                ? StatusReason.of(
                        Reason.HOST_UNREADABLE,
                        "On " + where + ": " + problem.getMessage() + ". Host work waits until that is mended.")
                : StatusReason.of(
                        Reason.RETRYING,
                        "A request by the agent on " + where
                                + " failed, and is being retried; any label restore stays owed."
                                + " Check its permissions and admission policies: " + ApiClients.describe(problem));
        if (!finding.equals(trouble)) {
            LOG.warn("{}", finding.message());
        }
        view.ifPresent(v -> publishTrouble(v, finding));
        trouble = finding;
    }

    /**
     * The first error of a series stands for all, so that one whose text changes causes no stream of writes.
     *
     * @return false if the error prevents its own report. The pod is then not ready, which the operator reports.
     */
    private boolean reportUnexpected(Throwable problem) {
        if (trouble == null || trouble.reason() != Reason.AGENT_ERROR) {
            LOG.error("The agent met an unexpected error, and will try again", problem);
            trouble = StatusReason.of(
                    Reason.AGENT_ERROR,
                    "The agent met an unexpected error, and tries again every " + IDLE.toSeconds() + " seconds: "
                            + problem
                            + ". The agent's log has the stack trace. If the error stays, report it as a bug,"
                            + " with the output of: kubectl gpunode report");
        }
        var finding = trouble;
        try {
            api.cached().ifPresent(view -> publishTrouble(view, finding));
            return true;
        } catch (RuntimeException | StackOverflowError e) {
            LOG.debug("Could not report the error", e);
            return false;
        }
    }

    private void publishTrouble(NodeApi.View view, StatusReason finding) {
        try {
            publish(view, AgentReports.troubled(view.published(), view.node().bootId(), finding));
        } catch (KubernetesClientException e) {
            LOG.debug("Could not report the trouble", e);
        }
    }

    private Instant now() {
        return clock.instant().truncatedTo(ChronoUnit.MILLIS);
    }
}
