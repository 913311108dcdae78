package dev.gpunode.core.discovery;

import dev.gpunode.core.cluster.NodeView;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** The next thing that the operator does in order to find GPU nodes. */
public sealed interface DiscoveryAction {
    record CreatePod(NodeView node) implements DiscoveryAction {}

    /** Stores the result on the Node, on condition that the Node is still the one that was read. */
    record StoreResult(NodeView node, DiscoveryResult result) implements DiscoveryAction {}

    record DeletePod(DiscoveryPod pod) implements DiscoveryAction {}

    /** Tells the admin that an attempt has failed. */
    record Warn(NodeView node, String text) implements DiscoveryAction {}

    /** Nothing is due before the next event, or before the given time if there is one. */
    record Wait(@Nullable Instant until) implements DiscoveryAction {}
}
