package dev.gpunode.core.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.core.TestPods;
import dev.gpunode.core.cluster.DeviceRequests;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.cluster.ResourceNames;
import dev.gpunode.core.host.Allocation;
import dev.gpunode.core.host.DriverContainer.Running;
import dev.gpunode.core.host.TestHost;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.state.DesiredHostState;
import dev.gpunode.core.plan.state.LastAppliedState;
import dev.gpunode.core.plan.state.NodeClusterState;
import dev.gpunode.core.plan.step.HostWrite;
import dev.gpunode.core.plan.step.Step;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.params.provider.Arguments;

/** Plans a policy for a host in memory. The host starts with one unbound H100, and the policy with workload Container. */
abstract class PlanFixture {
    static final String WHERE = "node n";
    static final String GPU = "0000:41:00.0";
    static final String SECOND = "0000:81:00.0";
    static final PciAddress ADDRESS = PciAddress.parse(GPU);
    static final String H100 = "10de:2330";
    static final String MANAGED = "driver: {version: 580.126.20}";
    static final String PASSTHROUGH = "workload: Passthrough\n";
    static final String TAKE_OVER = "passthrough: {hostDriver: TakeOver}\n";
    static final String SECOND_FOR_VMS = "\ngpus: [{match: {indexes: [1]}, workload: Passthrough}]";

    final TestHost host = new TestHost().gpu(GPU, H100, null);
    final Map<String, String> labels = new HashMap<>();
    final List<PodView> pods = new ArrayList<>();
    String runtime = "containerd://1.7.22";
    List<String> reportedHandlers = List.of();
    Map<String, Long> advertised = Map.of();
    DraPool pool = new DraPool.Unread();
    LastAppliedState past = LastAppliedState.NONE;

    /** One row of a table: how the node differs from the default, the policy, and what is expected. */
    static Arguments row(String name, Consumer<PlanFixture> setUp, Object... rest) {
        return Arguments.of(
                Stream.concat(Stream.of(Named.of(name, setUp)), Stream.of(rest)).toArray());
    }

    /** Installs the driver and the toolkit on the host, and gives it two GPUs on that driver. */
    TestHost twoGpusOnHostDriver() {
        return host.withHostStack().gpu(GPU, H100, "nvidia").gpu(SECOND, H100, "nvidia");
    }

    /** Records the revision of these settings as applied, without changing the host. */
    void reach(String settings) {
        past = new LastAppliedState(target(settings), List.of(), List.of(), false, false);
    }

    /** Also puts the bindings in place, and runs the operands. */
    void run(String settings) {
        var target = target(settings);
        var firstSeen =
                host.build().functions().stream().map(host.usage()::bindingOf).toList();
        past = new LastAppliedState(
                target, past.firstSeen().isEmpty() ? firstSeen : past.firstSeen(), List.of(), true, false);
        target.cards()
                .forEach(card ->
                        card.functions().forEach(b -> host.bind(b.address().toString(), b.driver())));
        if (DesiredHostState.managesDriver(target)) {
            host.withDriverContainer(Running.OURS);
        }
        var assumed = NodeClusterState.assumed(target);
        labels.clear();
        labels.putAll(assumed.labels());
        pods.removeIf(pod -> pod.operand() != null);
        pods.addAll(assumed.pods());
        validated(0, 0, "boot boot-1\n" + GPU + "\n" + SECOND);
    }

    void validated(int exitCode, int restarts, String output) {
        setPod(OperandKind.VALIDATOR, exitCode == 0, restarts, new OperandPod.Check(exitCode, output, false));
    }

    void setPod(OperandKind kind, boolean ready, int restarts, OperandPod.Check check) {
        pods.replaceAll(pod -> !pod.runs(kind)
                ? pod
                : TestPods.pod(kind.toString())
                        .use(PodView.Use.NONE)
                        .operand(new OperandPod(
                                kind,
                                pod.operand().revision(),
                                ready,
                                restarts,
                                ready ? null : "CrashLoopBackOff",
                                Instant.EPOCH,
                                Instant.EPOCH,
                                check,
                                List.of()))
                        .build());
    }

    /** Adds a pod with one device of each resource, given as "resource=id". Resources that cannot be GPUs are left out. */
    void addPod(String name, PodView.Use use, String... devices) {
        var allocations = Stream.of(devices)
                .map(device -> new Allocation(device.split("=")[0], device.split("=")[1]))
                .filter(device -> ResourceNames.mayBeGpu(device.resource()))
                .collect(Collectors.toSet());
        var resources = allocations.stream().map(Allocation::resource).collect(Collectors.toSet());
        pods.add(TestPods.pod(name)
                .kubeletUid("kubelet-" + name)
                .use(use)
                .requests(new DeviceRequests(resources, DeviceRequests.Claims.NO_GPU, Set.of(), false))
                .build());
        host.allocations.put("kubelet-" + name, allocations);
    }

    GpuNodePolicySpec spec(String settings) {
        var workload = settings.startsWith("workload:") ? "" : "workload: Container\n";
        var text = "apiVersion: gpunode.dev/v1alpha1\nkind: GpuNodePolicy\nmetadata: {name: p}\nspec:\n"
                + ("nodeSelector: {allNodes: true}\n" + workload + settings).indent(2);
        return PolicyFile.parse(text.getBytes(StandardCharsets.UTF_8)).getSpec();
    }

    Assignment assignment(String settings) {
        return Assignment.of("p", spec(settings));
    }

    /** The assignment that restores the host after a policy with these settings is deleted. */
    Assignment restoring(String settings) {
        var usual = assignment(settings);
        return new Assignment("p", "leaving", usual.target(), usual.transitionTimeout(), null, true);
    }

    NodeClusterState cluster() {
        return new NodeClusterState(Map.copyOf(labels), List.copyOf(pods), runtime, reportedHandlers, advertised, pool);
    }

    Planner planner() {
        return new Planner(WHERE, host.build(), host.usage(), past, cluster());
    }

    Plan plan(String settings) {
        return planner().toReach(assignment(settings));
    }

    TransitionPlan transition(String settings) {
        return transition(plan(settings));
    }

    static TransitionPlan transition(Plan plan) {
        assertThat(plan).isInstanceOf(Plan.Change.class);
        return ((Plan.Change) plan).transition();
    }

    ResolvedTarget target(String settings) {
        var plan = plan(settings);
        assertThat(plan.blockers()).isEmpty();
        return plan instanceof Plan.InPlace inPlace ? inPlace.target() : ((Plan.Change) plan).target();
    }

    List<String> hostSteps(String settings) {
        return transition(settings).steps().stream()
                .filter(Step::isOnHost)
                .map(Step::describe)
                .toList();
    }

    /** The names of the pods that the drain for these settings evicts. */
    List<String> evictedBy(String settings) {
        var request = transition(settings).scope().request("r");
        return pods.stream()
                .filter(pod -> pod.isInScopeOf(request))
                .map(PodView::name)
                .toList();
    }

    List<StatusReason> warnings(String settings) {
        return planner().warnings(assignment(settings));
    }

    NodeReadiness readiness() {
        return new NodeReadiness(WHERE, past.applied(), host.build(), cluster());
    }

    static void assertOnly(List<StatusReason> found, Reason reason, String... words) {
        assertThat(found).extracting(StatusReason::reason).containsExactly(reason);
        assertThat(found.get(0).message()).contains(WHERE).contains(words);
    }

    /** Says in one line what the first step asks the agent to do. */
    static String next(List<Step> steps) {
        return Step.runFirst(steps, new Effects());
    }

    private static final class Effects implements Step.Runner<String>, HostWrite.Visitor<String> {
        @Override
        public String write(HostWrite write) {
            return write.describe() + " | " + write.accept(this);
        }

        @Override
        public String awaitPartition(Step.Partition step) {
            return "wait for " + step.subject();
        }

        @Override
        public String retire(Step.Retire step) {
            return "retire " + step.subject();
        }

        @Override
        public String deploy(Step.Deploy step) {
            return "deploy " + step.subject();
        }

        @Override
        public String awaitExit(OperandKind kind) {
            return "wait for the exit of " + kind;
        }

        @Override
        public String awaitReady(Operand operand) {
            return "wait for " + operand.kind();
        }

        @Override
        public String writeAttribute(String path, String content) {
            return path + " < " + content.replace("\n", ";");
        }

        @Override
        public String runWithReceipt(String id, String driverRoot, String program, List<String> arguments) {
            return runInDriverRoot(driverRoot, program, arguments);
        }

        @Override
        public String runInHostNamespace(List<String> command) {
            return String.join(" ", command);
        }

        @Override
        public String runInDriverRoot(String root, String program, List<String> arguments) {
            return root + ": " + program + " " + String.join(" ", arguments);
        }

        @Override
        public String switchService(String unit, boolean on) {
            return (on ? "+" : "-") + unit;
        }

        @Override
        public String switchModule(String module, boolean on) {
            return (on ? "+" : "-") + module;
        }

        @Override
        public String removeFile(String path) {
            return "rm " + path;
        }
    }
}
