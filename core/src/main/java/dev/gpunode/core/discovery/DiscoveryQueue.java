package dev.gpunode.core.discovery;

import dev.gpunode.api.Messages;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.NodeFeatureDiscovery;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.fleet.PolicyMatch;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Decides which nodes get a discovery pod, and what happens to each pod. It is fed by the watches, and is not thread-safe.
 *
 * <p>The only stored state is the result on each Node. A pod is deleted after the watch has shown that result, so a new leader finds
 * either the result or the pod. Failures are kept in memory, so a restart or an upgrade of the operator retries them at once.
 */
public final class DiscoveryQueue {
    static final int MAX_PODS = 5;

    /** This includes the pull of the image. */
    static final Duration POD_TIMEOUT = Duration.ofMinutes(2);

    private static final Duration FIRST_RETRY = Duration.ofMinutes(1);
    private static final Duration LONGEST_RETRY = Duration.ofDays(1);
    private static final Duration FIRST_REST = Duration.ofSeconds(5);
    private static final Duration LONGEST_REST = Duration.ofMinutes(10);
    private static final Duration DELETE_RETRY = Duration.ofMinutes(10);

    /** These nodes are not machines. A pod on one would start a container that the provider charges for. */
    private static final Map<String, String> VIRTUAL_NODES =
            Map.of("type", "virtual-kubelet", "eks.amazonaws.com/compute-type", "fargate");

    private final boolean enabled;
    private final Map<String, Candidate> candidates = new HashMap<>();

    /** The newest node is first, so it does not wait for the search of a whole cluster. A node that has failed goes to the end. */
    private final Deque<Candidate> waiting = new ArrayDeque<>();

    private final List<Candidate> running = new ArrayList<>();
    private final Map<String, DiscoveryPod> pods = new TreeMap<>();
    private final Map<String, Instant> nextDeletion = new HashMap<>();

    /** After a failure, its slot stays empty until this time. A cause that affects every node then causes few requests. */
    private final List<Instant> restingSlots = new ArrayList<>();

    private int failuresInARow;

    private static final class Candidate {
        private NodeView node;
        private int failures;

        /** The end of the attempt for a running node, and the earliest next attempt for a waiting node. */
        private Instant due = Instant.MIN;

        /** The version of the Node on which the result was stored last. */
        private @Nullable String storedOn;

        Candidate(NodeView node) {
            this.node = node;
        }
    }

    /** A queue that is not enabled only deletes the pods that an earlier operator has left. */
    public DiscoveryQueue(boolean enabled) {
        this.enabled = enabled;
    }

    /** Putting null removes the node. Returns whether the change can affect {@link #next}. */
    public boolean putNode(String name, @Nullable NodeView node) {
        var known = candidates.get(name);
        boolean wanted = enabled && node != null && isUnexamined(node);
        if (known != null && node != null && wanted && known.node.uid().equals(node.uid())) {
            boolean matters = running.contains(known) || known.node.differsFrom(node);
            known.node = node;
            return matters;
        }
        if (known != null) {
            candidates.remove(name);
            waiting.remove(known);
            running.remove(known);
        }
        if (node != null && wanted) {
            var added = new Candidate(node);
            candidates.put(name, added);
            waiting.addFirst(added);
        }
        return known != null || wanted;
    }

    /** Putting null removes the pod. Returns whether the change can affect {@link #next}. */
    public boolean putPod(String name, @Nullable DiscoveryPod pod) {
        var before = pod == null ? pods.remove(name) : pods.put(name, pod);
        if (before != null && (pod == null || !pod.uid().equals(before.uid()))) {
            nextDeletion.remove(name);
        }
        return !Objects.equals(before, pod);
    }

    /**
     * Returns the next action, and counts it as done. If it fails, the caller reports that with {@link #fail}.
     *
     * @param getsAgent whether a policy is about to bring the agent to a node
     */
    public DiscoveryAction next(Instant now, Predicate<NodeView> getsAgent) {
        restingSlots.removeIf(until -> !now.isBefore(until));
        adoptPods(now);
        return concludeAttempt(now)
                .or(() -> deletePod(now))
                .or(() -> startAttempt(now, getsAgent))
                .orElseGet(() -> new DiscoveryAction.Wait(nextTime(now)));
    }

    /** Ends the node's attempt. Returns nothing if the node no longer needs one. */
    public Optional<DiscoveryAction> fail(NodeView node, String cause, Instant now) {
        var candidate = candidates.get(node.name());
        if (candidate == null || !running.remove(candidate)) {
            return Optional.empty();
        }
        var delay = doubled(FIRST_RETRY, 2 * candidate.failures++, LONGEST_RETRY);
        candidate.due = now.plus(delay);
        candidate.storedOn = null;
        waiting.addLast(candidate);
        restingSlots.add(now.plus(doubled(FIRST_REST, failuresInARow++ / MAX_PODS, LONGEST_REST)));
        var text =
                "The search for GPUs on node %s failed, and is repeated in %s. If the node has GPUs, you can label it %s=true instead. %s"
                        .formatted(
                                node.name(),
                                Messages.count(delay.toMinutes(), "minute"),
                                WellKnownKeys.GPU_PRESENT,
                                cause);
        return Optional.of(new DiscoveryAction.Warn(node, text));
    }

    /** Any value of the two labels is somebody's answer, so {@code false} keeps the pod away too. */
    private static boolean isUnexamined(NodeView node) {
        var labels = node.labels();
        return !node.annotations().containsKey(WellKnownKeys.DISCOVERY)
                && !labels.containsKey(WellKnownKeys.AGENT_LABEL)
                && !labels.containsKey(WellKnownKeys.GPU_PRESENT)
                && "linux".equals(labels.get("kubernetes.io/os"))
                && VIRTUAL_NODES.entrySet().stream().noneMatch(labels.entrySet()::contains)
                && !PolicyMatch.isLabelledAsGpuNode(node)
                && !NodeFeatureDiscovery.foundNoGpuOn(node);
    }

    /** Continues the attempts of an earlier leader. */
    private void adoptPods(Instant now) {
        for (var pod : pods.values()) {
            var candidate = ownerOf(pod);
            if (candidate != null && candidate.failures == 0 && !running.contains(candidate)) {
                start(candidate, now);
            }
        }
    }

    private Optional<DiscoveryAction> concludeAttempt(Instant now) {
        for (var candidate : running) {
            var node = candidate.node;
            var pod = pods.get(DiscoveryPod.nameFor(node));
            var result = pod == null ? null : pod.result();
            if (!now.isBefore(candidate.due) && (result == null || candidate.storedOn != null)) {
                var state = pod == null ? "It is gone." : "Its state is " + pod.state();
                return fail(
                        node, "The pod gave no result within " + POD_TIMEOUT.toMinutes() + " minutes. " + state, now);
            }
            if (result != null && !node.resourceVersion().equals(candidate.storedOn)) {
                candidate.storedOn = node.resourceVersion();
                return Optional.of(new DiscoveryAction.StoreResult(node, result));
            }
            if (pod != null && pod.finished() && result == null) {
                return fail(node, "The pod ended without a result. Its state is " + pod.state(), now);
            }
        }
        return Optional.empty();
    }

    private Optional<DiscoveryAction> deletePod(Instant now) {
        for (var pod : pods.values()) {
            var owner = ownerOf(pod);
            if (!running.contains(owner) && !now.isBefore(nextDeletion.getOrDefault(pod.name(), Instant.MIN))) {
                if (owner == null && pod.result() != null) {
                    failuresInARow = 0;
                }
                nextDeletion.put(pod.name(), now.plus(DELETE_RETRY));
                return Optional.of(new DiscoveryAction.DeletePod(pod));
            }
        }
        return Optional.empty();
    }

    private Optional<DiscoveryAction> startAttempt(Instant now, Predicate<NodeView> getsAgent) {
        if (running.size() + restingSlots.size() >= MAX_PODS) {
            return Optional.empty();
        }
        var first = waiting.stream()
                .filter(it -> it.node.ready() && !now.isBefore(it.due))
                .filter(it -> !pods.containsKey(DiscoveryPod.nameFor(it.node)) && !getsAgent.test(it.node))
                .findFirst();
        first.ifPresent(candidate -> start(candidate, now));
        return first.map(candidate -> new DiscoveryAction.CreatePod(candidate.node));
    }

    private void start(Candidate candidate, Instant now) {
        waiting.remove(candidate);
        running.add(candidate);
        candidate.due = now.plus(POD_TIMEOUT);
    }

    private @Nullable Candidate ownerOf(DiscoveryPod pod) {
        var candidate = candidates.get(pod.node());
        return candidate != null && pod.name().equals(DiscoveryPod.nameFor(candidate.node)) ? candidate : null;
    }

    private @Nullable Instant nextTime(Instant now) {
        var ofNodes = candidates.values().stream().map(candidate -> candidate.due);
        var others = Stream.concat(restingSlots.stream(), nextDeletion.values().stream());
        return Stream.concat(ofNodes, others)
                .filter(now::isBefore)
                .min(Instant::compareTo)
                .orElse(null);
    }

    private static Duration doubled(Duration first, int times, Duration longest) {
        var grown = first.multipliedBy(1L << Math.min(times, Short.SIZE));
        return grown.compareTo(longest) < 0 ? grown : longest;
    }
}
