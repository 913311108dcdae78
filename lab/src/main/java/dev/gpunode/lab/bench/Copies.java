package dev.gpunode.lab.bench;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.Condition;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.lab.e2e.kubelet.LabKubelet;
import dev.gpunode.lab.e2e.local.LabNode;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;

/** Copies of one real node. They have no host and no agent, but look the same to the operator. */
final class Copies {
    static final String PREFIX = "node-";

    private static final String OWN = WellKnownKeys.GROUP + "/";
    private static final String NVIDIA = "nvidia.com/";

    private final BareClient api;
    private final String original;
    private final List<String> names = new CopyOnWriteArrayList<>();

    Copies(BareClient api, LabNode original) {
        this.api = api;
        this.original = original.name();
    }

    List<String> names() {
        return List.copyOf(names);
    }

    /** Creates bare Nodes until there are this many, and returns the new ones. */
    List<String> growTo(int count) {
        var added = namesUpTo(count);
        BareClient.forAll(added, name -> api.create(BareClient.NODES, NodeShape.node(name, BenchLab.CONTAINERS)));
        names.addAll(added);
        return added;
    }

    /**
     * As {@link #growTo}, but each node is in the real node's state, and has its GpuNode and its agent's pod. Use it while
     * the operator is stopped.
     */
    void growSettledTo(int count) {
        var added = namesUpTo(count);
        var model = (ObjectNode) api.get(BareClient.GPU_NODES + "/" + original);
        var status = model.remove("status").toString();
        var spec = model.remove("spec").toString();
        var real = originalNode();
        var healthy = gpuHealthyOf(real);
        var gpuLabels = real.at("/metadata/labels").<ObjectNode>deepCopy();
        gpuLabels.properties().removeIf(label -> !label.getKey().matches("nvidia[.]com/(?!gpu[.]deploy[.]).*"));
        BareClient.forAll(added, name -> {
            var node = NodeShape.node(name, BenchLab.CONTAINERS);
            node.withObject("/metadata/labels")
                    .put(WellKnownKeys.AGENT_LABEL, "true")
                    .setAll(gpuLabels);
            node.withObject("/metadata/annotations").setAll(withPrefix(real.at("/metadata/annotations"), OWN));
            node.withObject("/status/capacity").setAll(withPrefix(real.at("/status/capacity"), NVIDIA));
            node.withObject("/status/allocatable").setAll(withPrefix(real.at("/status/allocatable"), NVIDIA));
            node.withArray("/status/conditions").add(healthy);
            var uid = BareClient.parse(api.create(BareClient.NODES, node))
                    .at("/metadata/uid")
                    .asText();
            var gpuNode = model.deepCopy();
            gpuNode.set("spec", BareClient.parse(spec.replace(original, name).getBytes(StandardCharsets.UTF_8)));
            gpuNode.putObject("metadata")
                    .put("name", name)
                    .putArray("ownerReferences")
                    .addObject()
                    .put("apiVersion", "v1")
                    .put("kind", "Node")
                    .put("name", name)
                    .put("uid", uid);
            var created = (ObjectNode) BareClient.parse(api.create(BareClient.GPU_NODES, gpuNode));
            var own = (ObjectNode) BareClient.parse(status.replace(original, name)
                    .replaceAll("(\"observedGeneration\"):\\d+", "$1:1")
                    .getBytes(StandardCharsets.UTF_8));
            own.withObjectProperty("report").put("bootId", NodeShape.id(name));
            created.withObjectProperty("metadata").remove("managedFields");
            api.replace(BareClient.GPU_NODES + "/" + name + "/status", created.set("status", own));
        });
        names.addAll(added);
        addPods(added, LabKubelet.AGENT);
    }

    /** Gives the copies the labels, the annotations and the GPUs that the real Node has gained. The operator adds GpuHealthy when they report. */
    void label(List<String> nodes) {
        var real = originalNode();
        var labels = real.at("/metadata/labels").<ObjectNode>deepCopy();
        labels.remove(NodeShape.labels(original, BenchLab.CONTAINERS).keySet());
        var patch = Map.of(
                "metadata", Map.of("labels", labels, "annotations", withPrefix(real.at("/metadata/annotations"), OWN)),
                "status",
                        Map.of(
                                "capacity",
                                withPrefix(real.at("/status/capacity"), NVIDIA),
                                "allocatable",
                                withPrefix(real.at("/status/allocatable"), NVIDIA)));
        // The status of a Node is written together with its metadata.
        BareClient.forAll(nodes, name -> api.merge(BareClient.NODES + "/" + name + "/status", patch));
    }

    /**
     * Gives the copies the real node's pods with these names. Only the agent's pod is marked as running. The controllers
     * must be stopped.
     */
    void addPods(List<String> nodes, String namePrefix) {
        for (var pod : api.get(BareClient.PODS + "?fieldSelector=spec.nodeName%3D" + original)
                .path("items")) {
            var prefix = pod.at("/metadata/generateName").asText();
            if (prefix.startsWith(namePrefix)) {
                BareClient.forAll(nodes, name -> {
                    var copy = pod.<ObjectNode>deepCopy();
                    copy.withObjectProperty("metadata")
                            .put("name", prefix + name)
                            .remove(List.of("uid", "resourceVersion", "managedFields"));
                    copy.withObjectProperty("spec").put("nodeName", name);
                    api.create(BareClient.PODS, copy);
                    if (prefix.startsWith(LabKubelet.AGENT)) {
                        api.merge(
                                BareClient.PODS + "/" + prefix + name + "/status",
                                Map.of("status", pod.path("status")));
                    }
                });
            }
        }
    }

    /** Marks the pods that the controllers have put on the copies as running, and returns how many of them there are. */
    int runPods() {
        var running = Map.of(
                "status", Map.of("phase", "Running", "conditions", List.of(Map.of("type", "Ready", "status", "True"))));
        var pending = new ArrayList<String>();
        for (var pod : api.get(BareClient.PODS + "?fieldSelector=status.phase%3DPending")
                .path("items")) {
            if (names.contains(pod.at("/spec/nodeName").asText())) {
                pending.add(pod.at("/metadata/name").asText());
            }
        }
        BareClient.forAll(pending, name -> api.merge(BareClient.PODS + "/" + name + "/status", running));
        return pending.size();
    }

    ObjectNode originalReport() {
        return api.get(BareClient.GPU_NODES + "/" + original)
                .at("/status/report")
                .deepCopy();
    }

    void report(List<String> nodes, ObjectNode report) {
        BareClient.forAll(nodes, name -> report(name, report));
    }

    void report(String node, ObjectNode report) {
        api.merge(
                BareClient.GPU_NODES + "/" + node + "/status",
                Map.of("status", Map.of("report", report.deepCopy().put("bootId", NodeShape.id(node)))));
    }

    private List<String> namesUpTo(int count) {
        return IntStream.range(names.size(), count)
                .mapToObj(number -> PREFIX + "%05d".formatted(number))
                .toList();
    }

    /** A kubelet's periodic status update. */
    void heartbeat(String node) {
        api.setConditions(node, NodeShape.conditions());
    }

    private JsonNode originalNode() {
        return api.get(BareClient.NODES + "/" + original);
    }

    private JsonNode gpuHealthyOf(JsonNode node) {
        return node.at("/status/conditions")
                .valueStream()
                .filter(condition -> condition.path("type").asText().equals(Condition.GPU_HEALTHY)
                        && condition.path("status").asText().equals("True"))
                .findAny()
                .orElseThrow(() -> new IllegalStateException(
                        "Node " + original + " cannot be copied, because its GpuHealthy is not True"));
    }

    private static ObjectNode withPrefix(JsonNode map, String prefix) {
        var kept = BareClient.JSON.createObjectNode();
        map.propertyStream()
                .filter(entry -> entry.getKey().startsWith(prefix))
                .forEach(entry -> kept.set(entry.getKey(), entry.getValue()));
        return kept;
    }
}
