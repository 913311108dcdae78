package dev.gpunode.core.plan;

import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.plan.partition.PartitionPlanner;
import dev.gpunode.core.plan.state.DesiredHostState;
import dev.gpunode.core.plan.state.Intent;
import dev.gpunode.core.plan.state.NodeClusterState;
import dev.gpunode.core.plan.step.GpuDisruption;
import dev.gpunode.core.plan.step.GpuDisruption.Impact;
import dev.gpunode.core.plan.step.Step;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The steps from the current state of a host to a desired state. For each {@link Stage} in order, it asks each
 * {@link Component} for its steps.
 *
 * <p>The agent makes a new plan before every write and runs only its first step, so any half-finished state is a valid start.
 */
public final class TransitionPlan {
    private static final List<Stage> STAGES = List.of(Stage.values());

    private final DesiredHostState goal;
    private final Host host;
    private final DeviceUsage usage;
    private final NodeClusterState cluster;
    private final DriverLifecycle driver;
    private final List<DriverBinding> bindings;
    private final List<PciFunction> moving;
    private final List<PartitionPlanner> partitions;
    private final Map<Stage, List<Step>> stepsByStage = new EnumMap<>(Stage.class);
    private @Nullable DisruptionScope scope;

    TransitionPlan(DesiredHostState goal, Host host, DeviceUsage usage, NodeClusterState cluster) {
        this.goal = goal;
        this.host = host;
        this.usage = usage;
        this.cluster = cluster;
        driver = new DriverLifecycle(goal, host, cluster);
        bindings = driver.reachableBindings();
        moving = bindings.stream()
                .flatMap(b -> host.find(b).filter(f -> !f.isOn(b.driver())).stream())
                .toList();
        partitions = goal.bindings().stream().allMatch(binding -> binding.division() == null)
                ? List.of()
                : PartitionPlanner.of(goal.bindings(), host, usage.among(cluster.podUids()));
    }

    /** Plans the rest of an open transition, or of its rollback. */
    public static TransitionPlan of(Journal journal, Host host, DeviceUsage usage, NodeClusterState cluster) {
        return new TransitionPlan(DesiredHostState.of(journal, host), host, usage, cluster);
    }

    public List<Step> steps() {
        var steps = new ArrayList<Step>();
        STAGES.forEach(stage -> steps.addAll(stepsIn(stage)));
        return steps;
    }

    /** The union of what the steps disrupt. */
    public DisruptionScope scope() {
        if (scope == null) {
            var union = steps().stream().map(Step::disruption).reduce(GpuDisruption.NONE, GpuDisruption::and);
            scope = new DisruptionScope(this, union);
        }
        return scope;
    }

    private List<Step> stepsIn(Stage stage) {
        var steps = stepsByStage.get(stage);
        if (steps == null) {
            steps = Components.collect(component -> component.steps(stage, this));
            stepsByStage.put(stage, steps);
        }
        return steps;
    }

    boolean hasSteps(Stage stage) {
        return !stepsIn(stage).isEmpty();
    }

    boolean onlyWaits() {
        return steps().stream().allMatch(Step.AwaitReady.class::isInstance);
    }

    /** The one stage in which the GPUs are released. */
    Stage releaseStage() {
        return PartitionComponent.hasSteps(this) ? Stage.RELEASE_FOR_PARTITIONING : Stage.RELEASE;
    }

    /** Whether any work remains that must be done before a driver container may start. */
    boolean hasWorkBeforeDriver() {
        return hasSteps(releaseStage()) || hasSteps(Stage.CLEAN_UP) || hasSteps(Stage.REBIND);
    }

    /** The functions that even the daemons of the driver must close. */
    List<PciFunction> functionsToClose() {
        var changingMode =
                partitions.stream().filter(PartitionPlanner::changesMode).map(PartitionPlanner::gpu);
        return Stream.of(moving.stream(), changingMode, resetting().stream())
                .flatMap(gpus -> gpus)
                .distinct()
                .toList();
    }

    /** The GPUs that a repair has yet to reset. */
    List<PciFunction> resetting() {
        var gpus = goal.reset().gpus();
        return gpus.isEmpty() ? List.of() : host.select(f -> gpus.contains(f.address()));
    }

    /** The disruption of a step that affects every GPU on the NVIDIA driver. GPUs that are moving to it are only drained. */
    GpuDisruption driverWide(Impact impact) {
        var gpus = host.gpus();

        var vgpus = gpus.stream().flatMap(gpu -> host.vgpusOf(gpu).instances().stream());
        return GpuDisruption.of(Impact.DRAINED, arriving())
                .and(GpuDisruption.of(impact, host.gpusOnNvidia()))
                .and(GpuDisruption.ofVgpus(impact == Impact.DRAINED ? List.of() : vgpus.toList()));
    }

    /** Adds the host services and modules that have started since the journal was opened, as they do after a reboot. */
    public Journal withLateClients(Journal journal) {
        return HostServiceComponent.withLateClients(journal, this);
    }

    /** What the validator has shown about the GPUs that end on the NVIDIA driver. */
    public Validation validation(Operand validator) {
        return Validation.of(validator, arriving(), host, cluster);
    }

    /** The GPUs that end on the NVIDIA driver. */
    List<PciFunction> arriving() {
        return host.select(f -> f.isGpu() && goal.bindsToNvidia(f));
    }

    public Intent intent() {
        return goal.intent();
    }

    public DesiredHostState goal() {
        return goal;
    }

    /** The functions that are on another driver than they should be. */
    public List<PciFunction> moving() {
        return moving;
    }

    /** One planner for each GPU whose partitions gpunode manages. */
    public List<PartitionPlanner> partitions() {
        return partitions;
    }

    Host host() {
        return host;
    }

    DeviceUsage usage() {
        return usage;
    }

    NodeClusterState cluster() {
        return cluster;
    }

    DriverLifecycle driver() {
        return driver;
    }

    /** The bindings of the goal, without the drivers that are not available yet. */
    List<DriverBinding> bindings() {
        return bindings;
    }
}
