package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.Phase;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.DeployLabels;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Adjusts the decisions on a DRA node whose DRA driver is not running, and whose ResourceSlices are gone. A pod with a
 * claim cannot finish terminating then. Such a pod must not hold back the work that brings the DRA driver back, or each
 * would wait for the other.
 */
final class AbsentDraDriver {
    private AbsentDraDriver() {}

    /** Decides as if the pods that have stopped, and only wait for the DRA driver, were gone. */
    static Decision decide(Observation observed, Function<Observation, Decision> usual) {
        if (!(observed.node().dra() instanceof DraPool.Published pool)
                || !pool.devices().isEmpty()) {
            return usual.apply(observed);
        }
        var stopped = observed.pods().stream()
                .filter(pod -> pod.mayClaimGpu() && pod.hasStopped(observed.now()) && !wouldBeStranded(pod, observed))
                .toList();
        var pods = new ArrayList<>(observed.pods());
        pods.removeAll(stopped);
        var adjusted = observed.with(withLastDevices(observed), pods);
        var decision = usual.apply(adjusted);
        if (!stopped.isEmpty() && decision instanceof Decision.Report asked && asksToLeaveDra(asked.report())) {
            decision = bringBackDraDriver(adjusted, stopped).orElse(decision);
        }
        return decision.mapReport(report -> withSpared(stopped, report));
    }

    private static boolean asksToLeaveDra(AgentReport report) {
        var applied = report.applied();
        var next = report.next();
        return report.request() != null && applied != null && applied.usesDra() && next != null && !next.usesDra();
    }

    /** The drain for leaving DRA would wait for the stopped pods forever, so the applied target comes first. */
    private static Optional<Decision> bringBackDraDriver(Observation observed, List<PodView> stopped) {
        boolean drained = Phase.of(observed.node(), observed.spec(), observed.published()) == Phase.DRAINED;
        var message =
                "Pod %s cannot terminate without the DRA driver, so %s must return to its earlier revision before it leaves DRA. To go on without that, delete the pod with --force.";
        var reason = StatusReason.of(Reason.DRAIN_BLOCKED, message.formatted(Messages.some(stopped), observed.where()));
        return new TransitionStarter(observed, drained ? observed.spec().grant() : null).reapplyInstead(reason);
    }

    /**
     * Whether a change is about to remove the DRA driver for good, so that the pod could never terminate. Such a change
     * must wait for the pod. If it is given up instead, the DRA driver comes back.
     */
    private static boolean wouldBeStranded(PodView pod, Observation observed) {
        var applied = observed.checkpoint().applied();
        if (applied == null || !applied.usesDra()) {
            return false;
        }
        var journal = observed.node().journal().readable().orElse(null);
        if (journal != null) {
            return !journal.to().usesDra() && !journal.progress().rollingBack();
        }
        var grant = observed.spec().grant();
        return grant != null
                && grant.cleared()
                && !grant.scope().revision().equals(applied.revision())
                && !grant.scope().spared().contains(pod.uid())
                && !grant.isUsedIn(observed.checkpoint().history());
    }

    /**
     * While the DRA driver is paused, only the last report tells which GPU the device of a claim is on. Returns the
     * node with a pool of those devices. The pool is marked as incomplete, so it never makes the node ready.
     */
    private static NodeView withLastDevices(Observation observed) {
        var node = observed.node();
        var report = observed.published();
        // After a reboot, no pod runs until the DRA driver has prepared its claim again.
        boolean podsRun = node.journal()
                .readable()
                .filter(journal -> journal.grant() != null && journal.progress().reboots() == 0)
                .isPresent();
        if (report == null
                || !podsRun
                || !LabelPause.PAUSED.equals(node.labels().get(DeployLabels.DRA_PLUGIN))) {
            return node;
        }
        var devices = report.gpus().stream()
                .flatMap(gpu -> Stream.ofNullable(gpu.draDevices())
                        .flatMap(List::stream)
                        .map(name -> new DraPool.Device(name, false, "", "", gpu.address(), "")));
        return node.with(new DraPool.Published(false, devices.toList()));
    }

    /**
     * Adds the stopped pods to those that the request spares, so that the drain does not wait for them. A node that
     * leaves DRA spares none, because they can terminate only while it still has a DRA driver.
     */
    private static AgentReport withSpared(List<PodView> stopped, AgentReport report) {
        var request = report.request();
        if (request == null || stopped.isEmpty() || asksToLeaveDra(report)) {
            return report;
        }
        var spared = Stream.concat(request.spared().stream(), stopped.stream().map(PodView::uid))
                .distinct()
                .toList();
        return report.withRequest(
                new DisruptionRequest(
                        request.revision(), request.gpus(), spared, request.otherUsers(), request.purpose(), true),
                report.next());
    }
}
