package dev.gpunode.cli.cluster;

import static java.util.function.Function.identity;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.history.RevisionHistory;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.kubernetes.DraKinds;
import dev.gpunode.runtime.kubernetes.Pages;
import dev.gpunode.runtime.kubernetes.ResourceClaims;
import dev.gpunode.runtime.kubernetes.RevisionObjects;
import io.fabric8.kubernetes.api.model.Event;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.KubernetesResourceList;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.dsl.Listable;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import io.fabric8.kubernetes.client.utils.KubernetesResourceUtil;
import java.net.ConnectException;
import java.net.HttpURLConnection;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The plugin's requests to the API server. The other classes of this package make their own through {@link #client}. */
public record PluginClient(KubernetesClient client) implements AutoCloseable {
    /** For more nodes than this, one list of all pods is cheaper than one list for each node. */
    private static final int MAX_LISTS_BY_NODE = 20;

    private static final int MAX_PATCH_ATTEMPTS = 5;

    /** The two long lists are read at the same time. */
    public ClusterSnapshot snapshot() {
        var nodes = CompletableFuture.supplyAsync(() -> list(client.nodes(), NodeView::of));
        var gpuNodes = list(client.resources(GpuNode.class), identity());
        var policies = list(client.resources(GpuNodePolicy.class), identity());
        try {
            return ClusterSnapshot.of(policies, nodes.join(), gpuNodes);
        } catch (CompletionException e) {
            throw KubernetesClientException.launderThrowable(e.getCause());
        }
    }

    /** The names of the Nodes that match a label selector. The API server validates the selector. */
    public Set<String> nodesMatching(String selector) {
        try {
            return Set.copyOf(list(client.nodes().withLabelSelector(selector), KubernetesResourceUtil::getName));
        } catch (KubernetesClientException e) {
            if (e.getCode() == HttpURLConnection.HTTP_BAD_REQUEST) {
                throw new BadInputException("--selector '" + selector + "': " + ApiClients.describe(e));
            }
            throw e;
        }
    }

    public Node node(String name) {
        return client.nodes().withName(name).require();
    }

    public List<Pod> podsOn(String node) {
        return list(client.pods().inAnyNamespace().withField("spec.nodeName", node), identity());
    }

    /** The pods on these nodes, by node. A node with no pods has no entry. */
    public Map<String, List<PodView>> podViewsOn(Set<String> nodes) {
        var claims = new ResourceClaims(client);
        var byNode = new TreeMap<String, List<PodView>>();
        forEachPodOn(
                nodes,
                pod -> byNode.computeIfAbsent(pod.getSpec().getNodeName(), name -> new ArrayList<>())
                        .addAll(PodView.of(List.of(pod), claims::useOf)));
        return byNode;
    }

    void forEachPodOn(Set<String> nodes, Consumer<Pod> action) {
        Consumer<Pod> add = pod -> {
            var node = pod.getSpec().getNodeName();
            if (node != null && nodes.contains(node)) {
                action.accept(pod);
            }
        };
        if (nodes.size() > MAX_LISTS_BY_NODE) {
            Pages.forEach(client.pods().inAnyNamespace(), add);
        } else {
            nodes.forEach(node -> podsOn(node).forEach(add));
        }
    }

    /** The ResourceSlices of NVIDIA's DRA driver. */
    public List<JsonNode> gpuSlices() {
        return list(
                client.genericKubernetesResources(DraKinds.RESOURCE_SLICE).withField("spec.driver", DraPool.DRIVER),
                Serializer::tree);
    }

    public List<Pod> podsLabeled(String selector) {
        return list(client.pods().inAnyNamespace().withLabelSelector(selector), identity());
    }

    public List<DaemonSet> daemonSetsLabeled(String selector) {
        return list(client.apps().daemonSets().inAnyNamespace().withLabelSelector(selector), identity());
    }

    /** The Events whose involvedObject has these fields. */
    public List<Event> eventsAbout(Map<String, String> subject) {
        var fields = new TreeMap<String, String>();
        subject.forEach((key, value) -> fields.put("involvedObject." + key, value));
        return list(client.v1().events().inNamespace("default").withFields(fields), identity());
    }

    /** The Events that the operator has recorded on Nodes, whose involvedObject has these fields. */
    public List<Event> ownNodeEvents(Map<String, String> subject) {
        var fields = new TreeMap<>(subject);
        fields.put("kind", "Node");
        return eventsAbout(fields).stream()
                .filter(event -> event.getSource() != null
                        && WellKnownKeys.MANAGER.equals(event.getSource().getComponent()))
                .toList();
    }

    public String log(Pod pod, boolean previous, int lines) {
        var metadata = pod.getMetadata();
        var resource = client.pods().inNamespace(metadata.getNamespace()).withName(metadata.getName());
        var tail = previous ? resource.terminated().tailingLines(lines) : resource.tailingLines(lines);
        return tail.withReadyWaitTimeout(0).getLog();
    }

    public String serverVersion() {
        return client.getKubernetesVersion().getGitVersion();
    }

    /** Patches a Node only if it is still the version that was read. Otherwise it reads the node and decides again. */
    public void patchNode(ManagedNode read, Function<ManagedNode, NodeChange> decide) {
        for (int attempt = 0; attempt < MAX_PATCH_ATTEMPTS; attempt++) {
            var current = attempt == 0 ? read : snapshot().requireNode(read.name());
            var patch = decide.apply(current).asPatchOn(current.node());
            if (ApiClients.writeUnlessStale(() -> ApiClients.patchNode(client, read.name(), patch))) {
                return;
            }
        }
        throw new IllegalStateException("node " + read.name() + " keeps changing, so nothing was done; try again");
    }

    /** Sets an annotation whatever else has changed on the Node. A null value removes it. */
    public void annotateNode(String name, String key, @Nullable String value) {
        var annotations = Map.of("annotations", Collections.singletonMap(key, value));
        ApiClients.patchNode(client, name, Serializer.json(Map.of("metadata", annotations)));
    }

    /** Applies a JSON merge patch. */
    public void patchPolicy(String name, Map<String, ?> patch) {
        var policy = client.resources(GpuNodePolicy.class).withName(name);
        policy.patch(PatchContext.of(PatchType.JSON_MERGE), Serializer.json(patch));
    }

    /** Applies a JSON patch that starts with a test of the policy's generation. */
    public void editPolicy(GpuNodePolicy read, String patch) {
        var policy = client.resources(GpuNodePolicy.class).withName(read.name());
        try {
            policy.patch(PatchContext.of(PatchType.JSON), patch);
        } catch (KubernetesClientException e) {
            var generation = policy.require().getMetadata().getGeneration();
            if (!generation.equals(read.getMetadata().getGeneration())) {
                throw new IllegalStateException(
                        "policy " + read.name() + " has just been edited; check it, and try again");
            }
            throw e;
        }
    }

    /** Reads only the namespace that the operator names, because any user can create ControllerRevisions in their own. */
    public RevisionHistory historyOf(GpuNodePolicy policy) {
        var memory = policy.getStatus().memory();
        return RevisionHistory.of(
                policy.name(), memory == null ? List.of() : new RevisionObjects(client, memory.namespace()).list());
    }

    public ClusterWatch watch() {
        return new ClusterWatch(client);
    }

    /** Describes a failed request in one line, with the remedy. */
    public String explain(KubernetesClientException problem) {
        var cluster = "the cluster at " + client.getMasterUrl();
        if (problem.getCode() <= 0) {
            return "cannot read from " + cluster + " (" + rootCause(problem) + "); check the kubeconfig and --context";
        }
        if (problem.getCode() == HttpURLConnection.HTTP_UNAUTHORIZED) {
            return cluster + " does not accept your credentials; log in again";
        }
        if (ApiClients.isGone(problem) && WellKnownKeys.GROUP.equals(problem.getGroup())) {
            return cluster + " does not serve " + PolicyFile.API_VERSION
                    + "; install the gpunode chart, or choose another --context";
        }
        return ApiClients.describe(problem);
    }

    /** As {@link #explain}, for a request that the user lacks the permission for. Any other failure is thrown again. */
    public String explainIfForbidden(KubernetesClientException problem) {
        if (problem.getCode() != HttpURLConnection.HTTP_FORBIDDEN) {
            throw problem;
        }
        return explain(problem);
    }

    private static String rootCause(Throwable problem) {
        if (problem instanceof ConnectException) {
            return "no connection";
        }
        var cause = problem.getCause();
        return cause == null ? Objects.toString(problem.getMessage(), problem.toString()) : rootCause(cause);
    }

    /** Converts each object as its page arrives, so that a large cluster's whole objects are never all in memory. */
    private static <T extends HasMetadata, R> List<R> list(
            Listable<? extends KubernetesResourceList<T>> source, Function<T, R> convert) {
        var items = new ArrayList<R>();
        Pages.forEach(source, item -> items.add(convert.apply(item)));
        return items;
    }

    @Override
    public void close() {
        client.close();
    }
}
