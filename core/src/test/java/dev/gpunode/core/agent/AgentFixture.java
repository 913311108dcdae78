package dev.gpunode.core.agent;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.WireNames;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.node.HealthSettings;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.TestTargets;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.Phase;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.cluster.ResourceNames;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.operand.OperandRole;
import dev.gpunode.core.plan.step.HostWrite;
import io.fabric8.kubernetes.api.model.Taint;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A node, its host and its kubelet, which a test edits field by field. It starts as a node whose two GPUs serve containers. */
final class AgentFixture extends HostFixture {
    static final String LABEL = DeployLabels.PREFIX + "dcgm";
    static final String NO_PLUGINS = "devicePlugin: {source: None}, sandboxDevicePlugin: {source: None}";
    static final String PLUGINS = "devicePlugin: {source: Managed}, sandboxDevicePlugin: {source: Managed}";

    // The Node and the GpuNode.
    final Map<String, String> labels = new HashMap<>(Map.of(LABEL, "custom"));
    final Map<String, String> annotations = new HashMap<>();
    final List<PodView> pods = new ArrayList<>();
    List<String> unknownInSpec = List.of();
    Assignment assignment;
    Grant grant;
    Deferral deferral;
    HealthSettings health = HealthSettings.DEFAULT;
    boolean uninstalling;
    String taint;
    boolean quarantined;
    AgentReport report;

    /** The result of the validator's check, given the addresses of the GPUs on nvidia. Null keeps the check from ending. */
    Function<String, OperandPod.Check> check = gpus -> new OperandPod.Check(0, "boot " + bootId + "\n" + gpus, false);
    /** Changes the state of an operand's pod, which is ready by default. Null means that there is no pod. */
    UnaryOperator<OperandPod> kubelet = UnaryOperator.identity();
    /** The ResourceSlices, given the pods of the operands. */
    Function<List<PodView>, DraPool> slices = operands -> new DraPool.Unread();
    /** How many GPUs the device plugin does not list. */
    int unlisted;

    private final String settings;
    private final Map<String, Instant> createdAt = new HashMap<>();
    private OperandPod.Check checked;
    private int grants;

    AgentFixture() {
        this(NO_PLUGINS);
    }

    /** @param settings fields of the policy's spec, in YAML's flow style */
    AgentFixture(String settings) {
        this(Workload.CONTAINER, settings, host -> {});
    }

    /** @param setUp changes the host before the agent first sees it */
    AgentFixture(Workload workload, String settings, Consumer<HostFixture> setUp) {
        this.settings = settings;
        setUp.accept(this);
        assign(workload);
        settle();
    }

    void assign(Workload workload) {
        assign(workload, settings);
    }

    void assign(Workload workload, String fields) {
        var policy = TestNode.policy(
                "p",
                "workload: %s, passthrough: {hostDriver: TakeOver}, featureDiscovery: {source: None}, %s"
                        .formatted(WireNames.of(workload), fields));
        assignment = Assignment.of("p", policy.getSpec());
    }

    /** Assigns passthrough, and grants the agent's request. */
    AgentFixture granted() {
        assign(Workload.PASSTHROUGH);
        return grantRequest();
    }

    /** Answers the agent's request as the operator does once it has drained the node. */
    AgentFixture grantRequest() {
        release();
        var request = Objects.requireNonNull(settle().request(), () -> "no request in " + report.blockers());
        taint = "grant-" + ++grants;
        grant = TestApi.grant(taint, "p", request, now, true);

        return this;
    }

    /** Gives the agent the health settings of a policy that has these fields. */
    AgentFixture withHealth(String fields) {
        health = HealthSettings.of(TestTargets.policy(fields), false);
        return this;
    }

    /** Forgets what only the agent's process knows. */
    void restartAgent() {
        tried.clear();
        lastReboot = null;
    }

    /** Boots the host again. The kubelet starts the validator again too. */
    void boot() {
        restartHost();
        checkAgain();
    }

    /** Asks for a reboot, as the kubectl plugin does. */
    void requestReboot() {
        annotations.put(WellKnownKeys.REBOOT, bootId + "/" + now);
    }

    void release() {
        grant = null;
        taint = null;
    }

    Optional<Journal> journal() {
        return Journal.read(annotations.get(WellKnownKeys.JOURNAL)).readable();
    }

    AgentCheckpoint stateFile() {
        return AgentCheckpoint.read(checkpoint).readable().orElseThrow();
    }

    Phase phase() {
        var observed = observed();
        return Phase.of(observed.node(), observed.spec(), report);
    }

    Observation observed() {
        var taints = Stream.ofNullable(taint)
                .map(id -> new Taint("NoSchedule", WellKnownKeys.TRANSITION_TAINT, null, id))
                .collect(Collectors.toCollection(ArrayList::new));
        if (quarantined) {
            taints.add(new Taint("NoSchedule", WellKnownKeys.UNHEALTHY_TAINT, null, null));
        }
        var operands = operandPods();
        var node = TestNode.view("n", labels, annotations, taints, bootId, true, runtime, advertised(operands))
                .with(slices.apply(operands));
        var spec = uninstalling
                ? GpuNodeSpec.UNINSTALLING
                : TestApi.spec("p", assignment, grant, deferral).withHealth(health);
        var allPods = Stream.concat(pods.stream(), operands.stream()).toList();
        return new Observation(
                now,
                UUID.randomUUID().toString(),
                node,
                spec,
                unknownInSpec,
                report,
                allPods,
                AgentCheckpoint.read(checkpoint),
                host(),
                null,
                new Writes(inFlight, tried, unloadingSince, lastReboot),
                reading());
    }

    private List<PodView> operandPods() {
        var revisions = OperandKind.revisionsIn(labels);
        revisions.keySet().removeIf(kind -> isGated(kind) && !"true".equals(labels.get(kind.deployLabel())));
        createdAt.keySet().retainAll(revisions.values());
        if (!revisions.containsKey(OperandKind.VALIDATOR)) {
            checked = null;
        }
        var running = new ArrayList<PodView>();
        revisions.forEach((kind, revision) -> {
            var created = createdAt.computeIfAbsent(revision, unused -> now);
            var state = kubelet.apply(
                    kind == OperandKind.VALIDATOR
                            ? validator(revision, created)
                            : TestPods.operandState(kind, revision, true, created));
            if (state != null) {
                running.add(TestPods.pod(kind.toString())
                        .namespace("gpunode")
                        .kind(PodView.Kind.PER_NODE)
                        .use(PodView.Use.NONE)
                        .gates(isGated(kind) ? Set.of(kind.deployLabel()) : Set.of())
                        .operand(state)
                        .build());
            }
        });
        return running;
    }

    private static boolean isGated(OperandKind kind) {
        return kind.role().pause() == OperandRole.Pause.EVERY_TRANSITION;
    }

    /** The validator runs its check once the runtime-ready marker exists. */
    private OperandPod validator(String revision, Instant created) {
        if (checked == null && markers.containsKey("runtime-ready")) {
            checked = check.apply(gpusOn("nvidia").map(PciAddress::toString).collect(Collectors.joining("\n")));
        }
        boolean passed = checked != null && checked.exitCode() == 0;
        return new OperandPod(
                OperandKind.VALIDATOR,
                revision,
                passed,
                checked == null || passed ? 0 : 3,
                null,
                created,
                null,
                checked,
                List.of());
    }

    private Map<String, Long> advertised(List<PodView> operands) {
        var resources = new HashMap<String, Long>();
        for (var pod : operands) {
            if (pod.runs(OperandKind.DEVICE_PLUGIN) && pod.operand().ready()) {
                resources.put("nvidia.com/gpu", gpusOn("nvidia").count() - unlisted);
            } else if (pod.runs(OperandKind.SANDBOX_DEVICE_PLUGIN)
                    && pod.operand().ready()) {
                resources.put(
                        ResourceNames.fallbackFor(model), gpusOn("vfio-pci").count() - unlisted);
            }
        }
        return resources;
    }

    private Stream<PciAddress> gpusOn(String driver) {
        return drivers.keySet().stream().filter(gpu -> driver.equals(drivers.get(gpu)));
    }

    /** Keeps the pods of one operand from becoming ready. */
    void breakPods(OperandKind kind, int restarts, String waiting) {
        kubelet = pod -> pod.kind() == kind
                ? new OperandPod(kind, pod.revision(), false, restarts, waiting, pod.createdAt(), null, null, List.of())
                : pod;
    }

    void checkAgain() {
        checked = null;
    }

    Decision decide() {
        var observed = observed();
        var decision = AgentStateMachine.decide(observed);
        return decision instanceof Decision.Inspect
                ? AgentStateMachine.decide(observed.with(new DeviceUsage(processes, 0, overrides, Map.of(), Map.of())))
                : decision;
    }

    /** Carries out decisions up to the first report, and publishes that. If a granted pause is next, it continues to the report after that. */
    AgentReport settle() {
        until(Decision.Report.class::isInstance).decide().accept(this);
        boolean pausesNext = grant != null && journal().isEmpty() && decide() instanceof Decision.Patch;
        return pausesNext ? settle() : report;
    }

    AgentReport settleAfter(Duration wait) {
        now = now.plus(wait);
        return settle();
    }

    AgentReport settleAfterDeadline() {
        now = journal().orElseThrow().progress().deadline().plusSeconds(1);
        return settle();
    }

    /** Settles again and again while time passes, as through a series of failed attempts. */
    AgentReport settleOverTime() {
        settle();
        for (int i = 0; i < 10; i++) {
            settleAfter(Duration.ofSeconds(2));
        }
        return report;
    }

    /** Stops just before the first decision that is wanted. */
    AgentFixture until(Predicate<Decision> wanted) {
        for (int i = 0; i < 200; i++) {
            var decision = decide();
            if (wanted.test(decision)) {
                return this;
            }
            decision.accept(this);
        }
        throw new AssertionError("never got there; last decision: " + decide());
    }

    AgentFixture untilBind() {
        return until(AgentFixture::isBind);
    }

    static boolean isBind(Decision decision) {
        return decision instanceof Decision.Write write && write.write() instanceof HostWrite.Bind;
    }

    PastTransition lastTransition() {
        var history = stateFile().history();
        return history.get(history.size() - 1);
    }

    /** Asserts the first blocker of the last report, and returns it. */
    StatusReason assertBlockedBy(Reason reason, String... fragments) {
        assertThat(report.converged()).isFalse();
        assertThat(report.blockers()).isNotEmpty();
        var blocker = report.blockers().get(0);
        assertThat(blocker.reason()).as(blocker.message()).isEqualTo(reason);
        assertThat(blocker.message()).contains("node n");
        Stream.of(fragments).forEach(fragment -> assertThat(blocker.message()).contains(fragment));
        return blocker;
    }

    @Override
    public void inspect() {
        throw new AssertionError("a second inspection");
    }

    @Override
    public void save(AgentCheckpoint saved) {
        checkpoint = saved.write();
    }

    @Override
    public void deleteCheckpoint() {
        checkpoint = null;
    }

    @Override
    public void patch(NodeChange change, String purpose) {
        change.labels().forEach((key, value) -> labels.compute(key, (k, old) -> value.orElse(null)));
        change.annotations().forEach((key, value) -> annotations.compute(key, (k, old) -> value.orElse(null)));
        tried.clear();
    }

    @Override
    public void closeJournal(NodeChange change, AgentReport outcome) {
        report = outcome;
        patch(change, "");
    }

    @Override
    public void setMarker(String name, String text) {
        markers.compute(name, (key, old) -> text);
    }

    @Override
    public void linkDevices(List<DeviceFiles.Node> nodes) {
        deviceFiles = DeviceFiles.COMPLETE;
    }

    @Override
    public void report(Decision.Report decision) {
        report = decision.report();
    }
}
