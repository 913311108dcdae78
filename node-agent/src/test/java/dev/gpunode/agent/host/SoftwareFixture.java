package dev.gpunode.agent.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.Plan;
import dev.gpunode.core.plan.Planner;
import dev.gpunode.core.plan.state.LastAppliedState;
import dev.gpunode.core.plan.state.NodeClusterState;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** Checks that the readers find what a decision depends on. It plans a policy for the files of a host with one GPU. */
abstract class SoftwareFixture {
    static final String GPU = "0000:41:00.0";
    static final String KERNEL = "6.8.0-60-generic";
    static final String MANAGED = "driver: {version: 580.126.20}";

    @TempDir
    Path root;

    HostTree host;
    String workload = "Container";
    String runtime = "containerd://1.7.22";
    List<String> reportedHandlers = List.of();
    LastAppliedState past = LastAppliedState.NONE;

    @BeforeEach
    void ubuntuWithOneGpu() {
        host = new HostTree(root)
                .device(GPU, "10de:2330", "030200", null, 14)
                .file("proc/sys/kernel/osrelease", KERNEL)
                .file("etc/os-release", "ID=ubuntu\nVERSION_ID=\"24.04\"");
    }

    /** From now on, the node has reached the revision that these settings make. */
    void reach(String settings) {
        past = new LastAppliedState(target(settings), List.of(), List.of(), false, false);
    }

    Plan plan(String settings) {
        var assignment = assignment(settings);
        var paths = assignment.target().software().hostPaths();
        var reader = new HostReader(new MountedFiles(root));
        var facts = reader.read(paths);
        return new Planner("node n", facts, reader.inspect(facts, paths), past, cluster()).toReach(assignment);
    }

    List<StatusReason> warnings(String settings) {
        var assignment = assignment(settings);
        var facts = new HostReader(new MountedFiles(root))
                .read(assignment.target().software().hostPaths());
        return new Planner("node n", facts, null, past, cluster()).warnings(assignment);
    }

    ResolvedTarget target(String settings) {
        var plan = plan(settings);
        assertThat(plan).isInstanceOf(Plan.Change.class);
        return ((Plan.Change) plan).target();
    }

    ResolvedStack stack(String settings) {
        return target(settings).stack();
    }

    Operand operand(OperandKind kind, String settings) {
        return Operand.find(Operand.allOf(target(settings)), kind).orElseThrow();
    }

    void assertRefused(String settings, Reason reason, String... words) {
        var plan = plan(settings);
        assertThat(plan).isInstanceOf(Plan.Blocked.class);
        assertOnly(((Plan.Blocked) plan).blockers(), reason, words);
    }

    void assertWarned(String settings, Reason reason, String... words) {
        assertThat(plan(settings)).isNotInstanceOf(Plan.Blocked.class);
        assertOnly(warnings(settings), reason, words);
    }

    private static void assertOnly(List<StatusReason> findings, Reason reason, String... words) {
        assertThat(findings).extracting(StatusReason::reason).containsExactly(reason);
        assertThat(findings.get(0).message()).contains("node n").contains(words);
    }

    private NodeClusterState cluster() {
        return new NodeClusterState(Map.of(), List.of(), runtime, reportedHandlers, Map.of(), new DraPool.Unread());
    }

    private Assignment assignment(String settings) {
        var text = "apiVersion: gpunode.dev/v1alpha1\nkind: GpuNodePolicy\nmetadata: {name: p}\nspec:\n"
                + ("nodeSelector: {allNodes: true}\nworkload: " + workload + "\n" + settings).indent(2);
        return Assignment.of(
                "p", PolicyFile.parse(text.getBytes(StandardCharsets.UTF_8)).getSpec());
    }
}
