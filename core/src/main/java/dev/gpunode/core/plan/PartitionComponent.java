package dev.gpunode.core.plan;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.policy.MigStrategy;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Sysfs;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.plan.partition.PartitionPlanner;
import dev.gpunode.core.plan.partition.PartitionValidator;
import dev.gpunode.core.plan.state.Intent;
import dev.gpunode.core.plan.step.BindStep;
import dev.gpunode.core.plan.step.GpuDisruption;
import dev.gpunode.core.plan.step.HostWrite;
import dev.gpunode.core.plan.step.Step;
import dev.gpunode.core.plan.step.Step.Partition.Work;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Manages MIG instances and vGPUs. It merges the steps that a {@link PartitionPlanner} gives for each GPU. */
final class PartitionComponent implements Component {
    /**
     * The mode of every GPU is set before any GPU is reset, so that one reboot is enough where resets do not work. Nothing is
     * created before the last reset, because a reset can include other GPUs.
     */
    private static final Comparator<Step.Partition> AROUND_RESETS =
            Comparator.comparing(step -> Integer.signum(step.work().compareTo(Work.RESET)));

    @Override
    public List<StatusReason> preflight(Preflight preflight) {
        var cards = PartitionPlanner.of(preflight.cards(), preflight.host());
        // Cards of one model all fail in the same way, so only the first is reported.
        var first = Stream.concat(
                cards.stream().flatMap(card -> refusal(card, preflight.where()).stream()),
                cards.stream().flatMap(card -> unreadable(card, preflight).stream()));
        return Stream.concat(first.limit(1), mixedProfiles(preflight).stream()).toList();
    }

    @Override
    public List<Step> steps(Stage stage, TransitionPlan plan) {
        if (plan.partitions().isEmpty()) {
            return List.of();
        }
        return switch (stage) {
            // The NVIDIA driver must do this before the GPU leaves it. On some cards, MIG mode would otherwise stay on.
            case UNPARTITION -> merge(plan, card -> plan.goal().bindsToNvidia(card.gpu()) ? List.of() : card.steps());
            case CLEAN_UP -> strandedFunctions(plan);
            case PARTITION ->
                merge(plan, card -> plan.goal().bindsToNvidia(card.gpu()) ? building(card, plan) : List.of());
            default -> List.of();
        };
    }

    @Override
    public Optional<StatusReason> unavailableReason(NodeReadiness node, Map<String, Long> advertised) {
        if (node.isPartitioned()) {
            return Optional.empty();
        }
        return Optional.of(StatusReason.of(Reason.OPERAND_NOT_READY, """
                The vGPUs or MIG instances on %s are not in place yet. They are created when the driver's nvidia-smi \
                works.""".formatted(node.where())));
    }

    static boolean hasSteps(TransitionPlan plan) {
        return plan.hasSteps(Stage.UNPARTITION) || plan.hasSteps(Stage.PARTITION);
    }

    /** A driver that is about to stop takes its partitions with it, so they are left to the next driver. */
    private static List<Step.Partition> building(PartitionPlanner card, TransitionPlan plan) {
        if (card.hasDriver() && !plan.driver().needsCleanUp()) {
            return card.steps();
        }
        boolean waitsForDriver = plan.intent().awaitsOperands()
                && (plan.goal().driver().isEmpty() || plan.driver().isWanted());
        return waitsForDriver ? card.stepsOfNextDriver() : List.of();
    }

    /** A rollback does not wait for a MIG mode that cannot be read. A broken nvidia-smi may be the reason for the rollback. */
    private static List<Step> merge(TransitionPlan plan, Function<PartitionPlanner, List<Step.Partition>> stepsOf) {
        return plan.partitions().stream()
                .flatMap(card -> stepsOf.apply(card).stream())
                .filter(step -> !(step.isPending() && step.work() == Work.SET_MODE && plan.intent() == Intent.REVERT))
                .sorted(AROUND_RESETS)
                .map(Step.class::cast)
                .toList();
    }

    /** A vGPU manager that dies leaves its virtual functions enabled. Without it, only the stub driver can disable them. */
    private static List<Step> strandedFunctions(TransitionPlan plan) {
        var steps = new ArrayList<Step>();
        for (var card : plan.partitions()) {
            var gpu = card.gpu();
            var address = gpu.address();
            if (card.hasUnwantedFunctions() && gpu.driver() == null) {
                var stub =
                        DriverBinding.unpartitioned(address, gpu.id(), Nvidia.PF_STUB, "pci_pf_stub", Nvidia.PF_STUB);
                steps.add(new BindStep(stub, plan.host(), plan.usage()));
            } else if (card.hasUnwantedFunctions() && gpu.isOn(Nvidia.PF_STUB)) {
                var description = "turn off the virtual functions of " + address;
                var write = new HostWrite.SetAttribute(description, Sysfs.attribute(address, "sriov_numvfs"), "0\n");
                steps.add(Step.Partition.of(Work.DISABLE_FUNCTIONS, address, "", write, GpuDisruption.NONE));
            }
        }
        return steps;
    }

    private static Optional<StatusReason> refusal(PartitionPlanner card, String where) {
        var field = card.wanted().vgpus().isEmpty() ? "spec.mig" : "spec.vgpu";
        return new PartitionValidator(card)
                .refusal()
                .map(why -> "On " + where + ", " + why + ". Nothing was changed. Correct the policy's vgpu or mig.")
                .map(message -> StatusReason.of(Reason.UNSUPPORTED_PROFILE, message, Remedy.edit(field)));
    }

    /** A GPU that leaves the driver is not checked. The unbind lock of an earlier attempt may hide it from nvidia-smi. */
    private static Optional<StatusReason> unreadable(PartitionPlanner card, Preflight preflight) {
        var address = card.gpu().address();
        if (preflight.cards().stream()
                .noneMatch(it -> it.workload().needsNvidia() && it.address().equals(address))) {
            return Optional.empty();
        }
        var message = "The partitions of GPU %s on %s cannot be read: %s. Make nvidia-smi work there.";
        var problem = new PartitionValidator(card).problem();
        return problem.map(
                why -> StatusReason.of(Reason.HOST_UNREADABLE, message.formatted(address, preflight.where(), why)));
    }

    private static Optional<StatusReason> mixedProfiles(Preflight preflight) {
        if (preflight.policy().software().migStrategy() != MigStrategy.SINGLE) {
            return Optional.empty();
        }
        var layouts = preflight.cards().stream()
                .filter(card -> card.workload() == Workload.CONTAINER)
                .map(card -> card.division().map(GpuPartitioning::instances).orElse(Map.of()))
                .map(Map::keySet)
                .collect(Collectors.toSet());
        if (layouts.size() <= 1 && layouts.stream().allMatch(profiles -> profiles.size() <= 1)) {
            return Optional.empty();
        }
        var message = """
                With migStrategy Single, all Container GPUs on %s must use one and the same MIG profile. Nothing was \
                changed. Set spec.migStrategy: Mixed.""".formatted(preflight.where());
        return Optional.of(
                StatusReason.of(Reason.UNSUPPORTED_PROFILE, message, Remedy.set("spec.migStrategy", "Mixed")));
    }
}
