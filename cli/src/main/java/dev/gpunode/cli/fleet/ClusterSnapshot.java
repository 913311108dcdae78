package dev.gpunode.cli.fleet;

import dev.gpunode.api.Messages;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.fleet.PolicyMatch;
import dev.gpunode.core.input.BadInputException;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/** The policies and nodes of a cluster at one time, in name order. It has every Node, because a new policy may select any. */
public record ClusterSnapshot(List<GpuNodePolicy> policies, List<ManagedNode> nodes) {
    public static ClusterSnapshot of(Collection<GpuNodePolicy> policies, List<NodeView> nodes, List<GpuNode> gpuNodes) {
        var byName = gpuNodes.stream().collect(Collectors.toMap(GpuNode::name, gpuNode -> gpuNode));
        var sorted = policies.stream().sorted(Comparator.comparing(GpuNodePolicy::name));
        var managed = nodes.stream()
                .sorted(Comparator.comparing(NodeView::name))
                .map(node -> new ManagedNode(node, byName.get(node.name()), PolicyMatch.of(node, policies)));
        return new ClusterSnapshot(sorted.toList(), managed.toList());
    }

    /** The nodes that gpunode manages, or is about to manage. */
    public List<ManagedNode> gpuNodes() {
        return nodes.stream().filter(ManagedNode::isManaged).toList();
    }

    public List<ManagedNode> nodesOf(GpuNodePolicy policy) {
        return nodes.stream().filter(node -> node.selection().includes(policy)).toList();
    }

    /** The names of the policy's nodes that meet a condition. */
    public List<String> nodeNames(GpuNodePolicy policy, Predicate<ManagedNode> condition) {
        return nodesOf(policy).stream().filter(condition).map(ManagedNode::name).toList();
    }

    public Optional<ManagedNode> node(String name) {
        return nodes.stream().filter(node -> node.name().equals(name)).findFirst();
    }

    public Optional<GpuNodePolicy> policy(String name) {
        return policies.stream().filter(policy -> policy.name().equals(name)).findFirst();
    }

    /** Finds the node that a user names, or says which nodes exist. */
    public ManagedNode requireNode(String argument) {
        var name = withoutKind(argument);
        return node(name).orElseThrow(() -> notFound("node", name, gpuNodes(), ManagedNode::name));
    }

    /** Finds the nodes that a user names, each once. gpunode must run on all of them. */
    public List<ManagedNode> requireGpuNodes(List<String> arguments) {
        var found = new LinkedHashMap<String, ManagedNode>();
        for (var argument : arguments) {
            var node = requireNode(argument);
            if (!node.isManaged()) {
                throw new BadInputException(
                        "gpunode does not run on node " + node.name() + "; see: kubectl gpunode why " + node.name());
            }
            found.put(node.name(), node);
        }
        return List.copyOf(found.values());
    }

    /** Finds the policy that a user names, or says which policies exist. */
    public GpuNodePolicy requirePolicy(String argument) {
        var name = withoutKind(argument);
        return policy(name).orElseThrow(() -> notFound("policy", name, policies, GpuNodePolicy::name));
    }

    /** An argument may start with a kind, as in kubectl: node/gpu-1. */
    static String withoutKind(String argument) {
        return argument.replaceFirst("(?i)^(no|nodes?|gn|gnp|policy|gpunode[a-z.]*)/", "");
    }

    private static <T> BadInputException notFound(String kind, String name, List<T> known, Function<T, String> nameOf) {
        var all = known.stream().map(nameOf).toList();
        var typed = name.toLowerCase(Locale.ROOT);
        var similar = all.stream().filter(other -> other.contains(typed)).toList();
        var hint = all.isEmpty() ? "" : "; it has " + Messages.some(similar.isEmpty() ? all : similar);
        return new BadInputException("the cluster has no " + kind + " named '" + name + "'" + hint);
    }
}
