package dev.gpunode.lab.bench;

import dev.gpunode.lab.e2e.controlplane.AuditLog;
import dev.gpunode.lab.e2e.local.LabNode;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.Quantity;
import io.fabric8.kubernetes.client.readiness.Readiness;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;

/** How long a busy node offers no GPUs during a driver upgrade whose images are slow to pull. */
record SlowPullBench(BenchLab rig, Figures figures, int shrink) {
    static final List<String> KEYS = List.of("slowPullDownSeconds");

    private static final Duration PULL = Duration.ofSeconds(30);

    /** The canary, and a node that follows it. */
    private static final int NODES = 2;

    private static final String THIRD_DRIVER = "580.126.41";
    private static final String JOB = """
            apiVersion: apps/v1
            kind: ReplicaSet
            metadata: {name: %1$s, namespace: default}
            spec:
              selector: {matchLabels: {job: %1$s}}
              template:
                metadata: {labels: {job: %1$s}}
                spec:
                  nodeSelector: {kubernetes.io/hostname: %1$s}
                  containers: [{name: job, image: registry.example.com/job, resources: {limits: {nvidia.com/gpu: 1}}}]
            """;

    void run() {
        var nodes = rig.growTo(NODES);
        nodes.forEach(
                node -> rig.lab.client().resource(JOB.formatted(node.name())).create());
        double slow = longestDownTime(nodes, BenchLab.NEXT_DRIVER, PULL.dividedBy(shrink));
        figures.put("slowPullDownSeconds", slow, longestDownTime(nodes, THIRD_DRIVER, Duration.ZERO));
    }

    private double longestDownTime(List<LabNode> nodes, String driver, Duration pull) {
        rig.await("a job on every node", () -> nodes.stream().allMatch(this::runsJob));
        rig.awaitQuiet();
        nodes.forEach(node -> node.host().setPullTime(pull));
        var offeringSince = new ConcurrentHashMap<String, Instant>();
        var watch = rig.watchNodes(node -> {
            if (offersGpus(node)) {
                offeringSince.putIfAbsent(node.getMetadata().getName(), Instant.now());
            } else {
                offeringSince.remove(node.getMetadata().getName());
            }
        });
        var start = Instant.now();
        try (watch) {
            rig.editPolicy(BenchLab.CONTAINERS, Map.of("driver", Map.of("version", driver)));
            rig.awaitReady(BenchLab.CONTAINERS, nodes.size());
            rig.awaitQuiet();
        }
        var seconds = new TreeMap<String, Double>();
        for (var node : nodes) {
            var evicted = firstEviction(node, start);
            var back = offeringSince.get(node.name());
            if (back == null || back.isBefore(evicted)) {
                throw new IllegalStateException(
                        "Node " + node.name() + " is Ready, but was not seen to offer its GPUs again");
            }
            seconds.put(node.name(), BenchLab.seconds(evicted, back));
            System.err.printf(
                    "With pulls of %d s, %s was drained after %.2f s, and was down for %.2f s%n",
                    pull.toSeconds(), node.name(), BenchLab.seconds(start, evicted), seconds.get(node.name()));
        }
        return Collections.max(seconds.values());
    }

    private boolean runsJob(LabNode node) {
        return rig.lab.client().pods().inNamespace("default").withLabel("job", node.name()).list().getItems().stream()
                .anyMatch(pod -> pod.getMetadata().getDeletionTimestamp() == null && Readiness.isPodReady(pod));
    }

    private Instant firstEviction(LabNode node, Instant start) {
        return rig.requestsSince(start).stream()
                .filter(request -> request.subresource().equals("eviction")
                        && !request.dryRun()
                        && request.name().startsWith(node.name() + "-"))
                .map(AuditLog.Request::time)
                .min(Instant::compareTo)
                .orElseThrow(() -> new IllegalStateException("The job on node " + node.name() + " was not evicted"));
    }

    /** Whether the scheduler would put a pod on each of the node's two GPUs. */
    private static boolean offersGpus(Node node) {
        return node.getSpec().getTaints().isEmpty()
                && new Quantity("2").equals(node.getStatus().getAllocatable().get("nvidia.com/gpu"));
    }
}
