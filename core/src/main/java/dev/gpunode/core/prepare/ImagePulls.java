package dev.gpunode.core.prepare;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.policy.Timespan;
import java.time.Instant;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;

/** What pull pods mean for a rollout. */
public record ImagePulls(Timespan timeout, Instant now) {
    /** A node that fails gives way to the next, so without a limit one mistyped tag would send a whole fleet to the registry. */
    private static final int MAX_FAILING = 3;

    /** Once a node has the image, a failure is more likely to be that of one node. */
    private static final int MAX_FAILING_IF_IT_EXISTS = 25;

    /** Empty once every image is on the node. */
    public Optional<StatusReason> findingOf(StartingPod pod) {
        if (pod.awaited().isEmpty()) {
            return Optional.empty();
        }
        return pod.finding()
                .or(() -> Optional.of(
                        now.isBefore(deadlineOf(pod))
                                ? underWay(pod.node())
                                : StatusReason.of(
                                        Reason.IMAGE_PULL_FAILED,
                                        "Node " + pod.node() + " has not pulled " + Messages.some(pod.awaited())
                                                + " within spec.rollout.transitionTimeout, so other nodes"
                                                + " go first. The pull goes on. Read the Events of pod " + pod.name()
                                                + " in gpunode's namespace.")));
    }

    public Instant deadlineOf(StartingPod pod) {
        return timeout.after(pod.createdAt());
    }

    /** It names no image, so that each one that arrives costs no write. */
    public static StatusReason underWay(String node) {
        return StatusReason.of(
                Reason.PREPARING,
                "Node " + node + " pulls the images of its next revision. Nothing has been disrupted.");
    }

    public static StatusReason queued(String node) {
        return StatusReason.of(
                Reason.PREPARING,
                "Node " + node
                        + " pulls the images of its next revision once other nodes have finished. Nothing has been disrupted.");
    }

    /**
     * Why a node is not to try these images yet.
     *
     * @param exists whether some node runs that image
     */
    public Optional<StatusReason> tooManyFailing(
            String node, List<String> images, Collection<StartingPod> all, Predicate<String> exists) {
        var failing = all.stream()
                .filter(pod -> pod.pullsOnly() && (pod.trouble() != null || !now.isBefore(deadlineOf(pod))))
                .toList();
        for (var image : images) {
            var same = failing.stream()
                    .filter(pod -> pod.trouble() == null
                            ? pod.awaited().contains(image)
                            : pod.trouble().image().equals(image))
                    .toList();
            if (same.size() >= MAX_FAILING && (same.size() >= MAX_FAILING_IF_IT_EXISTS || !exists.test(image))) {
                var first = same.stream()
                        .min(Comparator.comparing(StartingPod::node))
                        .flatMap(this::findingOf)
                        .orElseThrow();
                return Optional.of(StatusReason.of(
                        first.reason(),
                        "Node " + node + " does not try " + image + " while several other nodes fail with it. "
                                + first.message() + " If only those nodes are at fault, put them on hold."));
            }
        }
        return Optional.empty();
    }
}
