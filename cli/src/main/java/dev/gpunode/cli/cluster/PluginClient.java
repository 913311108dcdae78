package dev.gpunode.cli.cluster;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.history.RevisionHistory;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.kubernetes.ResourceClaims;
import dev.gpunode.runtime.kubernetes.RevisionObjects;
import io.fabric8.kubernetes.api.model.Event;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.KubernetesResourceList;
import io.fabric8.kubernetes.api.model.ListOptionsBuilder;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.dsl.Listable;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import java.net.ConnectException;
import java.net.HttpURLConnection;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;

/** Every request that the plugin makes, except those of a watch. */
public final class PluginClient implements AutoCloseable {
    private static final long PAGE = 500;

    /** Beyond this many nodes, one list of all pods costs less than a list for each. */
    private static final int FEW_NODES = 20;

    private final KubernetesClient client;

    PluginClient(KubernetesClient client) {
        this.client = client;
    }

    public ClusterSnapshot fleet() {
        var gpuNodes = list(client.resources(GpuNode.class), Function.identity());
        var policies = list(client.resources(GpuNodePolicy.class), Function.identity());
        return ClusterSnapshot.of(policies, list(client.nodes(), NodeView::of), gpuNodes);
    }

    /** The names of the Nodes that a label selector picks. The API server judges its syntax. */
    public Set<String> nodesMatching(String selector) {
        try {
            return Set.copyOf(list(
                    client.nodes().withLabelSelector(selector),
                    node -> node.getMetadata().getName()));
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
        return list(client.pods().inAnyNamespace().withField("spec.nodeName", node), Function.identity());
    }

    /** The pods of each of these nodes that has any. */
    public Map<String, List<PodView>> podFactsOn(Set<String> nodes) {
        var claims = new ResourceClaims(client);
        var found = new TreeMap<String, List<PodView>>();
        Consumer<Pod> keep = pod -> Optional.ofNullable(pod.getSpec().getNodeName())
                .filter(nodes::contains)
                .ifPresent(node -> found.computeIfAbsent(node, name -> new ArrayList<>())
                        .addAll(PodView.of(List.of(pod), claims::useOf)));
        if (nodes.size() > FEW_NODES) {
            forEach(client.pods().inAnyNamespace(), keep);
        } else {
            nodes.forEach(node -> podsOn(node).forEach(keep));
        }
        return found;
    }

    public List<Pod> podsLabelled(String selector) {
        return list(client.pods().inAnyNamespace().withLabelSelector(selector), Function.identity());
    }

    public List<DaemonSet> daemonSetsLabelled(String selector) {
        return list(client.apps().daemonSets().inAnyNamespace().withLabelSelector(selector), Function.identity());
    }

    /** The Events whose involvedObject has these fields. */
    public List<Event> eventsAbout(Map<String, String> subject) {
        var fields = subject.entrySet().stream()
                .collect(Collectors.toMap(field -> "involvedObject." + field.getKey(), Map.Entry::getValue));
        return list(client.v1().events().inNamespace("default").withFields(fields), Function.identity());
    }

    public String log(Pod pod, boolean previous, int lines) {
        var resource = client.pods()
                .inNamespace(pod.getMetadata().getNamespace())
                .withName(pod.getMetadata().getName());
        return (previous ? resource.terminated().tailingLines(lines) : resource.tailingLines(lines))
                .withReadyWaitTimeout(0)
                .getLog();
    }

    public String serverVersion() {
        return client.getKubernetesVersion().getGitVersion();
    }

    /** False if the Node is no longer the version that was read. */
    public boolean patch(NodeView node, NodeChange change) {
        try {
            client.nodes().withName(node.name()).patch(PatchContext.of(PatchType.JSON_MERGE), change.asPatchOn(node));
            return true;
        } catch (KubernetesClientException e) {
            if (ApiClients.isConflict(e)) {
                return false;
            }
            throw e;
        }
    }

    public void patchPolicy(String name, String patch) {
        client.resources(GpuNodePolicy.class).withName(name).patch(PatchContext.of(PatchType.JSON_MERGE), patch);
    }

    /** Applies a JSON patch that is conditional on the policy's generation. */
    public void editPolicy(GpuNodePolicy read, String patch) {
        var policy = client.resources(GpuNodePolicy.class).withName(read.name());
        try {
            policy.patch(PatchContext.of(PatchType.JSON), patch);
        } catch (KubernetesClientException e) {
            if (!policy.require()
                    .getMetadata()
                    .getGeneration()
                    .equals(read.getMetadata().getGeneration())) {
                throw new IllegalStateException(
                        "policy " + read.name() + " was edited meanwhile; look at it, and try again");
            }
            throw e;
        }
    }

    /** Only the namespace that the operator names is read, as anyone may make a ControllerRevision in one of their own. */
    public RevisionHistory historyOf(GpuNodePolicy policy) {
        var memory = policy.getStatus().memory();
        return RevisionHistory.of(
                policy.name(), memory == null ? List.of() : new RevisionObjects(client, memory.namespace()).list());
    }

    public ClusterWatch watch() {
        return new ClusterWatch(client);
    }

    /** A failed request, in one line that says what to do. */
    public String explain(KubernetesClientException problem) {
        var at = "the cluster at " + client.getMasterUrl();
        return switch (problem.getCode()) {
            case HttpURLConnection.HTTP_NOT_FOUND ->
                String.valueOf(problem.getMessage()).contains("/apis/" + WellKnownKeys.GROUP)
                        ? at + " does not serve " + WellKnownKeys.GROUP + "/" + WellKnownKeys.VERSION
                                + "; install the gpunode chart, or choose another --context"
                        : ApiClients.describe(problem);
            case HttpURLConnection.HTTP_UNAUTHORIZED -> at + " does not accept your credentials; log in again";
            default ->
                problem.getCode() > 0
                        ? ApiClients.describe(problem)
                        : "cannot read from " + at + " (" + rootCause(problem)
                                + "); check the kubeconfig and --context";
        };
    }

    private static String rootCause(Throwable problem) {
        var cause = problem.getCause();
        if (problem instanceof ConnectException) {
            return "no connection";
        }
        return cause != null
                ? rootCause(cause)
                : Objects.requireNonNullElse(
                        problem.getMessage(), problem.getClass().getSimpleName());
    }

    private static <T extends HasMetadata, R> List<R> list(
            Listable<? extends KubernetesResourceList<T>> source, Function<T, R> keep) {
        var items = new ArrayList<R>();
        forEach(source, item -> items.add(keep.apply(item)));
        return items;
    }

    private static <T extends HasMetadata> void forEach(
            Listable<? extends KubernetesResourceList<T>> source, Consumer<T> each) {
        String next = null;
        do {
            var page = source.list(
                    new ListOptionsBuilder().withLimit(PAGE).withContinue(next).build());
            page.getItems().forEach(each);
            next = page.getMetadata().getContinue();
        } while (next != null && !next.isEmpty());
    }

    @Override
    public void close() {
        client.close();
    }
}
