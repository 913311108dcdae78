package dev.gpunode.core.plan;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.cluster.ForeignManager;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.operand.OperandRole;
import dev.gpunode.core.plan.state.NodeClusterState;
import dev.gpunode.core.plan.step.GpuDisruption;
import dev.gpunode.core.plan.step.GpuDisruption.Impact;
import dev.gpunode.core.plan.step.Step;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Starts and stops the pods of operands through revision labels on the Node. To replace a pod, it removes the label, waits
 * until the old pod is gone, and then sets the new label.
 */
final class OperandComponent implements Component {
    @Override
    public List<StatusReason> preflight(Preflight preflight) {
        var stack = preflight.target().stack();
        var blockers = new ArrayList<StatusReason>();
        conflictingManager(preflight).ifPresent(blockers::add);
        blockers.addAll(stack == null ? List.of() : preflight.resolver().blockers(stack));
        return blockers;
    }

    @Override
    public List<StatusReason> warnings(Preflight preflight) {
        var stack = preflight.target().stack();
        return stack == null ? List.of() : preflight.resolver().warnings(stack);
    }

    @Override
    public List<Step> steps(Stage stage, TransitionPlan plan) {
        return switch (stage) {
            case STOP_CONSUMERS -> stopping(OperandKind.users(), plan);
            case STOP_DRIVER -> stopping(OperandKind.drivers(), plan);
            case START_DRIVER ->
                plan.goal().driver().map(driver -> starting(driver, plan)).orElse(List.of());
            case START_CONSUMERS -> startingConsumers(plan);
            default -> List.of();
        };
    }

    @Override
    public Optional<StatusReason> unavailableReason(NodeReadiness node, Map<String, Long> advertised) {
        return node.missing(OperandKind.TOOLKIT).or(node::unvalidated);
    }

    private static List<Step> stopping(List<OperandKind> kinds, TransitionPlan plan) {
        var steps = new ArrayList<Step>();
        var cluster = plan.cluster();
        var retired = kinds.stream()
                .filter(kind -> cluster.revisionOf(kind) != null && !keeps(kind, cluster.revisionOf(kind), plan))
                .toList();
        if (!retired.isEmpty()) {
            // The clients of an MPS control daemon fail when it stops, even if the same revision starts again.
            boolean stopsMps = retired.contains(OperandKind.MPS_CONTROL_DAEMON)
                    && plan.host().markers().containsKey(NodeReadiness.MPS_READY);
            var clients = stopsMps ? plan.driverWide(Impact.INTERRUPTED) : GpuDisruption.NONE;
            steps.add(new Step.Retire(
                    retired, disruption(retired, plan).and(clients).and(DraComponent.ofRetiring(retired, plan))));
        }
        for (var kind : kinds) {
            boolean leavingDriver = plan.driver().leaves() && kind == currentDriver(cluster);
            if (leavingDriver || mustAwaitExit(kind, plan)) {
                boolean stopsDriver = leavingDriver && plan.driver().stopsRunningDriver();
                steps.add(new Step.AwaitExit(kind, stopsDriver ? DriverComponent.removal(plan) : GpuDisruption.NONE));
            }
        }
        return steps;
    }

    /** Add-ons are paused until the transition ends, so they are deployed together and last, and are not waited for. */
    private static List<Step> startingConsumers(TransitionPlan plan) {
        var steps = new ArrayList<Step>();
        var addOns = new ArrayList<Operand>();
        for (var operand : plan.goal().operands()) {
            if (!operand.kind().isAddOn() && OperandKind.users().contains(operand.kind())) {
                steps.addAll(starting(operand, plan));
            } else if (operand.kind().isAddOn() && !isDeployed(operand.kind(), plan)) {
                addOns.add(operand);
            }
        }
        if (!addOns.isEmpty()) {
            boolean newPlugin = Operand.find(addOns, OperandKind.DEVICE_PLUGIN).isPresent();
            var withdrawn = newPlugin ? SharingComponent.ofNewPlugin(plan) : GpuDisruption.NONE;
            steps.add(new Step.Deploy(addOns, withdrawn.and(DraComponent.ofDeploying(addOns, plan))));
        }
        return steps;
    }

    private static List<Step> starting(Operand operand, TransitionPlan plan) {
        var steps = new ArrayList<Step>();
        boolean deployed = isDeployed(operand.kind(), plan);
        if (!deployed) {
            steps.add(new Step.Deploy(List.of(operand), disruption(List.of(operand.kind()), plan)));
        }
        if (mustBecomeReady(operand, plan) && !(deployed && isReady(operand, plan))) {
            steps.add(new Step.AwaitReady(operand));
        }
        return steps;
    }

    /** The node is drained for another revision of an operand that running pods depend on, but not for a restart of it. */
    private static GpuDisruption disruption(List<OperandKind> kinds, TransitionPlan plan) {
        boolean drains = kinds.stream().anyMatch(kind -> kind.needsDrain() && changesRevision(kind, plan));
        return drains ? plan.driverWide(Impact.DRAINED) : GpuDisruption.NONE;
    }

    private static boolean mustBecomeReady(Operand operand, TransitionPlan plan) {
        var goal = plan.goal();
        if (!plan.intent().awaitsOperands() || !plan.cluster().allows(operand.kind())) {
            return false;
        }
        boolean hasDriver = goal.driver().isPresent()
                ? plan.driver().isWanted()
                : !plan.host().gpusOnNvidia().isEmpty();
        if (!hasDriver || operand.kind().loadsDriver() || operand.kind() == OperandKind.TOOLKIT) {
            return hasDriver;
        }
        // The other operands need the toolkit. Another operator's toolkit is paused now, and an admin can disable ours.
        boolean toolkitRuns =
                goal.operand(OperandKind.TOOLKIT).isEmpty() || plan.cluster().allows(OperandKind.TOOLKIT);
        var validator = goal.operand(OperandKind.VALIDATOR);
        return validator.filter(it -> !it.isOn(Operand.EXTERNAL_TOOLKIT)).isPresent()
                && toolkitRuns
                && !plan.arriving().isEmpty();
    }

    private static boolean isReady(Operand operand, TransitionPlan plan) {
        return operand.kind() == OperandKind.VALIDATOR
                ? plan.validation(operand).hasPassed()
                : plan.cluster().isUp(operand, plan.host());
    }

    private static boolean isDeployed(OperandKind kind, TransitionPlan plan) {
        return keeps(kind, plan.cluster().revisionOf(kind), plan)
                && plan.cluster().labels().containsKey(kind.deployLabel());
    }

    /** Whether a pod of this revision can stay. The toolkit and the validator restart when anything below them changes. */
    private static boolean keeps(OperandKind kind, @Nullable String revision, TransitionPlan plan) {
        if (revision == null || !revision.equals(plan.goal().revisionOf(kind))) {
            return false;
        }
        if (kind.isAddOn() || kind.loadsDriver()) {
            return true;
        }
        if (kind.role() == OperandRole.SERVICE) {
            // It can go on with the files of a driver container that has crashed, as long as the modules stay loaded.
            return !plan.driver().leaves()
                    && plan.driver().modulesToUnload().isEmpty()
                    && plan.functionsToClose().isEmpty()
                    && !PartitionComponent.hasSteps(plan);
        }
        // Opening the gate renews the driver root, so a toolkit that has the old root mounted must restart too.
        boolean hostChanges = plan.hasWorkBeforeDriver()
                || PartitionComponent.hasSteps(plan)
                || plan.hasSteps(Stage.RESET)
                || DriverComponent.opensGate(plan);
        return !hostChanges
                && !plan.driver().leaves()
                && !(kind == OperandKind.VALIDATOR && changesRevision(OperandKind.TOOLKIT, plan));
    }

    private static boolean changesRevision(OperandKind kind, TransitionPlan plan) {
        return !Objects.equals(plan.cluster().revisionOf(kind), plan.goal().revisionOf(kind));
    }

    /**
     * No add-on is deployed while an old pod is still on the node, so the device plugin and the DRA driver never run together.
     *
     * @implNote Rule: one-provider
     */
    private static boolean mustAwaitExit(OperandKind kind, TransitionPlan plan) {
        return hasOldPod(kind, plan);
    }

    /** Every transition is validated by a new pod, so a validator that has lost its label is never used again. */
    private static boolean hasOldPod(OperandKind kind, TransitionPlan plan) {
        boolean retired = plan.cluster().revisionOf(kind) == null;
        for (var pod : plan.cluster().podsOf(kind)) {
            var revision = Objects.requireNonNull(pod.operand()).revision();
            if (!keeps(kind, revision, plan) || (retired && (pod.terminating() || kind == OperandKind.VALIDATOR))) {
                return true;
            }
        }
        return false;
    }

    /** A container that has outlived its pod and its label is assumed to be the ordinary driver. */
    private static OperandKind currentDriver(NodeClusterState cluster) {
        return OperandKind.drivers().stream()
                .filter(kind -> cluster.revisionOf(kind) != null
                        || !cluster.podsOf(kind).isEmpty())
                .findFirst()
                .orElse(OperandKind.DRIVER);
    }

    /** Finds a pod of another operator that would undo what gpunode does to a GPU. */
    private static Optional<StatusReason> conflictingManager(Preflight preflight) {
        for (var pod : preflight.cluster().pods()) {
            for (var manager : pod.managers().keySet()) {
                var card = preflight.cards().stream()
                        .filter(it -> !it.staysAsItWas() && conflicts(manager, it))
                        .findFirst();
                if (card.isPresent()) {
                    return Optional.of(StatusReason.of(Reason.CONFLICTING_MANAGER, """
                            Pod %s on %s also manages GPU %s. Nothing was changed. Remove it from the node with the \
                            label %s=false, or give that GPU workload Unmanaged.\
                            """.formatted(
                                    pod, preflight.where(), card.get().address(), manager.deployLabel())));
                }
            }
        }
        return Optional.empty();
    }

    /** The VFIO manager takes every GPU when it starts. A driver manager is checked through the driver that it comes with. */
    private static boolean conflicts(ForeignManager manager, Card card) {
        return switch (manager) {
            case DRIVER -> false;
            case VFIO -> card.workload().needsNvidia();
            case VGPU -> card.workload() == Workload.VGPU;
            case MIG ->
                card.workload() == Workload.CONTAINER
                        && card.division().map(GpuPartitioning::mig).isPresent();
        };
    }
}
