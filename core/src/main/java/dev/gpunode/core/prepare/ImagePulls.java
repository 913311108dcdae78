package dev.gpunode.core.prepare;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.policy.Timespan;
import java.time.Instant;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;

/** Decides from the state of the pull pods whether a node has the images of its next revision. */
public record ImagePulls(Timespan timeout, Instant now) {
    /** After a node fails, the next one tries. Without a limit, one mistyped tag would send the whole fleet to the registry. */
    private static final int MAX_FAILING = 3;

    /** If some node has the image, a failure is more likely to be a problem of one node. */
    private static final int MAX_FAILING_IF_IT_EXISTS = 25;

    /** Empty when every image is on the node. */
    public Optional<StatusReason> findingOf(StartingPod pod) {
        if (pod.awaited().isEmpty()) {
            return Optional.empty();
        }
        return pod.finding().or(() -> Optional.of(isOverdue(pod) ? timedOut(pod) : underWay(pod.node())));
    }

    public Instant deadlineOf(StartingPod pod) {
        return timeout.after(pod.createdAt());
    }

    /** The message names no image, so that the arrival of each image costs no write. */
    public static StatusReason underWay(String node) {
        return preparing("Node " + node + " is pulling the images of its next revision.");
    }

    public static StatusReason queued(String node) {
        return preparing(
                "Node " + node + " will pull the images of its next revision after other nodes have finished.");
    }

    /**
     * Why a node must not try these images yet.
     *
     * @param exists whether some node runs an image
     */
    public Optional<StatusReason> tooManyFailing(
            String node, List<String> images, Collection<StartingPod> all, Predicate<String> exists) {
        for (var image : images) {
            var failing = all.stream().filter(pod -> failsToPull(pod, image)).toList();
            if (failing.size() >= MAX_FAILING && (failing.size() >= MAX_FAILING_IF_IT_EXISTS || !exists.test(image))) {
                var first = findingOf(Collections.min(failing, Comparator.comparing(StartingPod::node)))
                        .orElseThrow();
                var message =
                        "Node %s does not try %s while several other nodes fail to pull it. %s If only those nodes are at fault, put them on hold."
                                .formatted(node, image, first.message());
                return Optional.of(new StatusReason(first.reason(), message, first.remedies()));
            }
        }
        return Optional.empty();
    }

    private boolean failsToPull(StartingPod pod, String image) {
        var trouble = pod.trouble();
        boolean timedOut = trouble == null && isOverdue(pod) && pod.awaited().contains(image);
        boolean failed = trouble != null && trouble.image().equals(image);
        return pod.pullsOnly() && (timedOut || failed);
    }

    private boolean isOverdue(StartingPod pod) {
        return !now.isBefore(deadlineOf(pod));
    }

    private static StatusReason timedOut(StartingPod pod) {
        var message = """
                Node %s has not pulled %s within spec.rollout.transitionTimeout, so other nodes go first. \
                The pull continues. Read the Events of pod %s in gpunode's namespace.""".formatted(pod.node(), Messages.some(pod.awaited()), pod.name());
        return StatusReason.of(Reason.IMAGE_PULL_FAILED, message);
    }

    private static StatusReason preparing(String message) {
        return StatusReason.of(Reason.PREPARING, message + " Nothing has been disrupted.");
    }
}
