package dev.gpunode.core.discovery;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import java.util.Optional;
import java.util.stream.Stream;

/** What a discovery pod found. The pod's termination message and the Node's annotation use the same text. */
public enum DiscoveryResult {
    GPU("gpu"),
    NO_GPU("no-gpu");

    private final String text;

    DiscoveryResult(String text) {
        this.text = text;
    }

    public static Optional<DiscoveryResult> parse(String text) {
        return Stream.of(values())
                .filter(result -> result.text.equals(text.strip()))
                .findFirst();
    }

    public boolean isRecordedOn(NodeView node) {
        return text.equals(node.annotations().get(WellKnownKeys.DISCOVERY));
    }

    public NodeChange asAnnotation() {
        return NodeChange.NONE.annotate(WellKnownKeys.DISCOVERY, text);
    }
}
