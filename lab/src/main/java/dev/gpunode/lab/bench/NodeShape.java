package dev.gpunode.lab.bench;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Nodes of a realistic size: 100 labels and 50 images, some 24 KB once stored. */
final class NodeShape {
    /** The prefix of the label that a policy selects. */
    static final String POOL = "pool.example.com/";

    private static final String FEATURE = "feature.node.kubernetes.io/";
    private static final int LABELS = 100;
    private static final int IMAGES = 50;
    private static final AtomicLong BEATS =
            new AtomicLong(Instant.parse("2026-01-01T00:00:00Z").getEpochSecond());

    private NodeShape() {}

    static Map<String, String> labels(String name, String pool) {
        var labels = new TreeMap<>(Map.of(
                POOL + pool,
                "true",
                "kubernetes.io/hostname",
                name,
                "kubernetes.io/os",
                "linux",
                "kubernetes.io/arch",
                "amd64",
                "topology.kubernetes.io/zone",
                "zone-" + Math.floorMod(name.hashCode(), 3),
                FEATURE + "pci-10de.present",
                "true"));
        while (labels.size() < LABELS) {
            labels.put(FEATURE + "cpu-cpuid.FEATURE" + labels.size(), "true");
        }
        return labels;
    }

    static ObjectNode node(String name, String pool) {
        var labels = labels(name, pool);
        var features = labels.keySet().stream()
                .filter(key -> key.startsWith(FEATURE))
                .map(key -> key.substring(FEATURE.length()))
                .collect(Collectors.joining(","));
        var resources = Map.of(
                "cpu",
                "224",
                "memory",
                "2113412344Ki",
                "pods",
                "110",
                "ephemeral-storage",
                "1843217020Ki",
                "hugepages-1Gi",
                "0",
                "hugepages-2Mi",
                "0");
        var info = Map.of(
                "architecture",
                "amd64",
                "operatingSystem",
                "linux",
                "osImage",
                "Ubuntu 24.04.2 LTS",
                "kernelVersion",
                "6.8.0-60-generic",
                "containerRuntimeVersion",
                "containerd://2.0.5",
                "kubeletVersion",
                "v1.34.3",
                "machineID",
                id(name),
                "systemUUID",
                id(name),
                "bootID",
                id(name));
        return BareClient.JSON.valueToTree(Map.of(
                "apiVersion", "v1",
                "kind", "Node",
                "metadata",
                        Map.of(
                                "name",
                                name,
                                "labels",
                                labels,
                                "annotations",
                                Map.of(
                                        "nfd.node.kubernetes.io/feature-labels",
                                        features,
                                        "node.alpha.kubernetes.io/ttl",
                                        "0",
                                        "volumes.kubernetes.io/controller-managed-attach-detach",
                                        "true")),
                "spec", Map.of("providerID", "bench://" + name),
                "status",
                        Map.of(
                                "capacity",
                                resources,
                                "allocatable",
                                resources,
                                "addresses",
                                List.of(Map.of("type", "Hostname", "address", name)),
                                "conditions",
                                conditions(),
                                "nodeInfo",
                                info,
                                "images",
                                IntStream.range(0, IMAGES)
                                        .mapToObj(NodeShape::image)
                                        .toList())));
    }

    /** Each call has a new heartbeat time. */
    static List<Map<String, String>> conditions() {
        var beat = Instant.ofEpochSecond(BEATS.incrementAndGet()).toString();
        return Stream.of("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")
                .map(type -> Map.of(
                        "type",
                        type,
                        "status",
                        type.equals("Ready") ? "True" : "False",
                        "reason",
                        "KubeletReports" + type,
                        "message",
                        "The kubelet reports on " + type,
                        "lastHeartbeatTime",
                        beat,
                        "lastTransitionTime",
                        "2026-01-01T00:00:00Z"))
                .toList();
    }

    static String id(String name) {
        return UUID.nameUUIDFromBytes(name.getBytes(StandardCharsets.UTF_8)).toString();
    }

    private static Map<String, Object> image(int number) {
        var repository = "registry.example.com/team-" + number % 7 + "/workload-" + number;
        return Map.of(
                "names",
                List.of(
                        repository + "@sha256:"
                                + id(repository).replace("-", "").repeat(2),
                        repository + ":v1." + number + ".0"),
                "sizeBytes",
                100_000_000L * (number + 1));
    }
}
