package dev.gpunode.lab.bench;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.lab.e2e.controlplane.AuditLog;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.local.LabNode;
import dev.gpunode.lab.simulator.host.Preset;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Measures the operator with one real node and many copies. The controllers and the scheduler are stopped once the real
 * node runs, so that two cores are enough. The benchmark creates the copies' pods itself.
 */
final class FleetBench {
    static final List<String> KEYS_1000 = List.of(
            "coldStartOverFloor",
            "statusSeconds1000",
            "operatorMiB1000",
            "restartWrites",
            "idleRequests",
            "eventMillis1000");
    static final List<String> KEYS_5000 = List.of("operatorMiB5000", "eventMillis5000");
    static final List<String> KEYS_100 = List.of("eventMillis100");

    private static final String EVERY_POD = "gpunode-";
    private static final Duration IDLE = Duration.ofSeconds(30);
    private static final Duration BETWEEN_HEARTBEATS = Duration.ofMillis(50);
    private static final int EVENTS = 20;
    private static final Duration BETWEEN_EVENTS = Duration.ofMillis(300);

    private final BenchLab rig;
    private final Figures figures;
    private final LabNode real;
    private final Copies copies;
    private final int shrink;
    private double peakMiB;

    /** @param shrink divides the size of each fleet, and the idle periods */
    FleetBench(BenchLab rig, Figures figures, int shrink) {
        this.rig = rig;
        this.figures = figures;
        this.shrink = shrink;
        this.real = rig.addNode("specimen", Preset.CLEAN.hardware(), BenchLab.CONTAINERS);
        this.copies = new Copies(rig.api, real);
    }

    void run() {
        rig.awaitReady(BenchLab.CONTAINERS, 1);
        rig.lab.controlPlane().stopControllers();
        if (figures.wantsAny(KEYS_1000)) {
            thousand();
        }
        if (figures.wantsAny(KEYS_5000)) {
            startOnReadyFleet(5000);
            eventCost(5000);
            notePeak();
            figures.put("operatorMiB5000", peakMiB);
        }
    }

    /** Measures only the cost of an event, as a baseline for the larger fleets. */
    void runSmall() {
        rig.awaitReady(BenchLab.CONTAINERS, 1);
        rig.lab.controlPlane().stopControllers();
        startOnReadyFleet(100);
        eventCost(100);
    }

    private void thousand() {
        rig.lab.stopOperator();
        var nodes = copies.growTo(1000 / shrink);
        double floor = figures.wants("coldStartOverFloor") ? floor(nodes) : 0;
        var start = Instant.now();
        rig.lab.startOperator();
        awaitAssigned();
        if (floor > 0) {
            var last = rig.requestsSince(start).stream()
                    .filter(request -> request.isWrite() && request.name().startsWith(Copies.PREFIX))
                    .map(AuditLog.Request::time)
                    .max(Instant::compareTo)
                    .orElseThrow();
            figures.put("floorSeconds", floor);
            figures.put("coldStartSeconds", BenchLab.seconds(start, last));
            figures.put("coldStartCpuSeconds", rig.operator().cpuSeconds());
            figures.put("coldStartOverFloor", BenchLab.seconds(start, last) / floor);
        }
        if (isDone()) {
            return;
        }
        converge(nodes);
        status();
        if (isDone()) {
            return;
        }
        eventCost(1000);
        figures.put("restartWrites", restart());
        if (isDone()) {
            return;
        }
        boolean idles = figures.wants("idleRequests");
        double converged = idles ? idleRequests() : 0;
        var report = copies.originalReport();
        block(nodes);
        if (idles) {
            figures.put("idleRequests", Math.max(converged, idleRequests()));
        }
        unblock(nodes, report);
        figures.put("operatorMiB1000", notePeak());
    }

    private boolean isDone() {
        return !figures.wantsAny(KEYS_1000) && !figures.wantsAny(KEYS_5000);
    }

    /** The floor fetches the same three lists. */
    private void status() {
        if (!figures.wants("statusSeconds1000")) {
            return;
        }
        var last = copies.names().get(copies.names().size() - 1);
        double seconds = new Plugin(rig.lab).medianSeconds(last, "status");
        var floors = Stream.generate(
                () -> rig.api.secondsToList(BareClient.GPU_NODES, BareClient.POLICIES, BareClient.NODES));
        figures.put(
                "statusSeconds1000",
                seconds,
                BenchLab.median(floors.limit(Plugin.RUNS).toList()));
    }

    /**
     * Measures a lower bound: the operator's three writes for a new node, with nothing to start, read or decide. The
     * writes are undone afterwards.
     */
    private double floor(List<String> nodes) {
        var model = rig.api.get(BareClient.GPU_NODES + "/" + real.name());
        var status = model.path("status").<ObjectNode>deepCopy().<ObjectNode>without("report");
        var start = Instant.now();
        BareClient.forAll(nodes, name -> {
            var gpuNode = model.<ObjectNode>deepCopy().retain("apiVersion", "kind", "spec");
            gpuNode.putObject("metadata")
                    .put("name", name)
                    .set("ownerReferences", model.at("/metadata/ownerReferences"));
            var created = (ObjectNode) BareClient.parse(rig.api.create(BareClient.GPU_NODES, gpuNode));
            labelForAgent(name, "true");
            created.withObjectProperty("metadata").remove("managedFields");
            rig.api.replace(BareClient.GPU_NODES + "/" + name + "/status", created.set("status", status));
        });
        double seconds = BenchLab.seconds(start, Instant.now());
        BareClient.forAll(nodes, name -> {
            rig.api.delete(BareClient.GPU_NODES + "/" + name);
            labelForAgent(name, null);
        });
        return seconds;
    }

    private void labelForAgent(String node, @Nullable String value) {
        var patch = BareClient.JSON.createObjectNode();
        patch.putObject("metadata").putObject("labels").put(WellKnownKeys.AGENT_LABEL, value);
        rig.api.merge(BareClient.NODES + "/" + node, patch);
    }

    private void startOnReadyFleet(int size) {
        notePeak();
        rig.lab.stopOperator();
        copies.growSettledTo(size / shrink);
        var start = Instant.now();
        rig.lab.startOperator();
        rig.awaitReady(BenchLab.CONTAINERS, copies.names().size() + 1);
        rig.awaitRest();
        rig.requireCopiesUntouchedSince(start);
    }

    private void awaitAssigned() {
        int size = copies.names().size() + 1;
        rig.awaitPolicy(
                BenchLab.CONTAINERS,
                Reason.WAITING_FOR_AGENT,
                status -> status.nodes() == size && status.waitingNodes() == size - 1);
        rig.awaitQuiet();
    }

    private void converge(List<String> nodes) {
        copies.label(nodes);
        copies.report(nodes, copies.originalReport());
        copies.addPods(nodes, EVERY_POD);
        rig.awaitReady(BenchLab.CONTAINERS, copies.names().size() + 1);
        rig.awaitQuiet();
    }

    /** Sets a new driver under a suspended rollout, so that every node requests a grant and none gets one. */
    private void block(List<String> nodes) {
        rig.editPolicy(
                BenchLab.CONTAINERS,
                Map.of("driver", Map.of("version", BenchLab.NEXT_DRIVER), "rollout", Map.of("suspend", true)));
        rig.await(real, BenchLab.CONTAINERS, Reason.SUSPENDED);
        rig.awaitQuiet();
        copies.report(nodes, copies.originalReport());
        rig.awaitPolicy(BenchLab.CONTAINERS, Reason.SUSPENDED, status -> status.waitingNodes() == nodes.size() + 1);
        rig.awaitQuiet();
    }

    private void unblock(List<String> nodes, ObjectNode report) {
        if (figures.wantsAny(KEYS_5000)) {
            rig.editPolicy(BenchLab.CONTAINERS, Map.of("driver", Map.of("version", BenchLab.DRIVER)));
            copies.report(nodes, report.putNull("request").putNull("next"));
            rig.awaitReady(BenchLab.CONTAINERS, nodes.size() + 1);
            rig.awaitQuiet();
        }
    }

    /** Requests per minute while the kubelets report. Each copy is assumed to make the same requests as the real agent. */
    private double idleRequests() {
        var start = Instant.now();
        var idle = IDLE.dividedBy(shrink);
        var names = copies.names();
        for (int beat = 0; Instant.now().isBefore(start.plus(idle)); beat++) {
            copies.heartbeat(names.get(beat % names.size()));
            BenchLab.rest(BETWEEN_HEARTBEATS);
        }
        long requests = rig.requestsSince(start).stream()
                .mapToLong(request -> request.user().equals(Lab.OPERATOR_USER) ? 1 : names.size())
                .sum();
        return requests * 60_000.0 / idle.toMillis();
    }

    /** The operator's CPU time for a report that changes a node's Ready condition and its policy's status, and one kubelet update. */
    private void eventCost(int size) {
        if (!figures.wants("eventMillis" + size)) {
            return;
        }
        var report = copies.originalReport();
        var names = copies.names();
        Runnable events = () -> {
            for (int event = 0; event < EVENTS; event++) {
                var node = names.get(event / 2 % names.size());
                copies.heartbeat(node);
                copies.report(node, report.put("converged", event % 2 == 1));
                BenchLab.rest(BETWEEN_EVENTS);
            }
        };
        // The first round warms up the JIT compiler.
        events.run();
        figures.put("eventMillis" + size, 1000 * rig.operator().cpuSecondsFor(events) / EVENTS);
    }

    /** Returns how many writes the new operator made. */
    private int restart() {
        rig.awaitQuiet();
        notePeak();
        var start = Instant.now();
        rig.lab.killOperator();
        rig.lab.awaitOperator();
        rig.awaitRest();
        notePeak();
        // The SDK checks its access to the lease with a POST, which stores nothing.
        var writes = rig.requestsSince(start).stream()
                .filter(request -> request.isWrite() && !request.resource().equals("selfsubjectrulesreviews"))
                .toList();
        writes.stream().limit(10).forEach(write -> System.err.println("After the restart: " + write));
        return writes.size();
    }

    private double notePeak() {
        peakMiB = Math.max(peakMiB, rig.operatorPeakMiB());
        return peakMiB;
    }
}
