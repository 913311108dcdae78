package dev.gpunode.core.plan.state;

import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.api.policy.PodToleration;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.cluster.ForeignManager;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.operand.VariableValues;
import dev.gpunode.core.plan.partition.PartitionPlanner;
import dev.gpunode.core.plan.partition.PartitionValidator;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Makes sure that workload Unmanaged takes nothing away. A GPU keeps the workload that gpunode gave it, and the operands that
 * serve it, also after a reboot. gpunode releases the GPU as soon as someone else changes it.
 */
public record UnmanagedGpus(Host host, LastAppliedState past, List<PodView> pods) {
    private static final List<String> FIELDS_FOR_VMS = Stream.of(OperandKind.values())
            .filter(kind -> kind.workloads().contains(Workload.PASSTHROUGH))
            .map(OperandKind::policyField)
            .toList();

    /** Returns where to look for the programs of the host. Programs that serve only kept GPUs are where they were before. */
    public static HostPaths hostPaths(@Nullable Assignment assigned, @Nullable ResolvedTarget applied) {
        if (applied != null && (assigned == null || (applied.stack() != null && !needsNvidia(assigned)))) {
            return applied.assignment().software().hostPaths();
        }
        return assigned == null ? HostPaths.DEFAULTS : assigned.software().hostPaths();
    }

    /** Whether the policy itself gives any GPU a workload that needs the NVIDIA driver. */
    public static boolean needsNvidia(Assignment assignment) {
        return assignment.target().uses().stream()
                .anyMatch(use -> use.workload().needsNvidia());
    }

    /** Replaces each unmanaged card with the card as it was last applied. */
    public List<Card> cards(Assignment assignment, List<Card> cards) {
        var kept = cards.stream().map(card -> keep(card, cards));
        return assignment.restores() ? cards : kept.toList();
    }

    /** Returns the assignment with the earlier settings of each operand that runs only for kept GPUs. Variables are hashed. */
    public Assignment assignment(Assignment assigned, List<Card> cards) {
        var applied = past.applied();
        var next = VariableValues.hashed(assigned);
        if (applied == null || cards.stream().noneMatch(Card::staysAsItWas)) {
            return next;
        }
        var earlier = VariableValues.hashed(applied.assignment()).target().software();
        var before = CanonicalJson.tree(earlier);
        var tree = CanonicalJson.tree(next);
        var software = tree.withObject("/target/software");
        var fields = new ArrayList<String>();
        if (areAllKept(cards, Workload::needsNvidia) || areAllKept(cards, it -> it != Workload.UNMANAGED)) {
            Stream.of(before, software).forEach(either -> either.fieldNames().forEachRemaining(fields::add));
            fields.removeAll(FIELDS_FOR_VMS);
        }
        if (areAllKept(cards, it -> it == Workload.PASSTHROUGH || it == Workload.VGPU)) {
            fields.addAll(FIELDS_FOR_VMS);
        }
        fields.removeAll(List.of("startupTaint", "tolerations"));
        fields.forEach(field -> software.set(field, before.get(field)));

        var later = next.software();
        var tolerations = new LinkedHashSet<>(earlier.tolerations());
        if (earlier.startupTaint() != null && !earlier.startupTaint().equals(later.startupTaint())) {
            tolerations.add(PodToleration.of(earlier.startupTaint()));
        }
        tolerations.addAll(later.tolerations());
        var array = software.putArray("tolerations");
        tolerations.forEach(toleration -> array.add(CanonicalJson.tree(toleration)));
        return CanonicalJson.parse(tree, Assignment.class);
    }

    private static boolean areAllKept(List<Card> cards, Predicate<Workload> workloads) {
        var chosen =
                cards.stream().filter(card -> workloads.test(card.workload())).toList();
        return !chosen.isEmpty() && chosen.stream().allMatch(Card::staysAsItWas);
    }

    private Card keep(Card card, List<Card> cards) {
        boolean unmanaged = card.workload() == Workload.UNMANAGED || card.staysAsItWas();
        var gpu = unmanaged ? host.find(card.address(), card.deviceId()).orElse(null) : null;
        if (gpu == null) {
            return card;
        }
        var earlier =
                past.had(gpu, Workload.UNMANAGED) ? null : past.cardOf(gpu).orElse(null);
        if (earlier == null || isTakenOver(earlier, gpu) || losesItsDriver(earlier, cards)) {
            return Card.unmanaged(card.address(), card.deviceId());
        }
        // gpunode manages the other functions of a card only while the card is passed through.
        boolean repartitioned = isPartitionedByAnother(earlier);
        var functions = earlier.functions().stream()
                .filter(b -> earlier.workload() == Workload.PASSTHROUGH
                        || b.address().equals(earlier.address()))
                .map(b -> repartitioned ? b.with(null) : b);
        return new Card(earlier.address(), earlier.deviceId(), earlier.workload(), functions.toList(), true);
    }

    /** A reboot or a hot-plug also changes the driver of a GPU, and a crashed or unloaded driver leaves it with none. */
    private boolean isTakenOver(Card earlier, PciFunction gpu) {
        var functions = earlier.functions();
        var wanted = functions.isEmpty() ? null : functions.get(0).driver();
        boolean mayBeGone =
                past.hasDriverContainer() || host.loadedDriver(Nvidia.DRIVER).isEmpty();
        boolean crashed = gpu.driver() == null && earlier.workload().needsNvidia() && mayBeGone;
        return wasInPlace(earlier) && !gpu.isOn(wanted) && !gpu.isOn(Nvidia.PF_STUB) && !crashed;
    }

    /** A driver container loses the partitions by itself when it restarts. With one, only another operator's manager counts. */
    private boolean isPartitionedByAnother(Card earlier) {
        if (earlier.division().isEmpty()) {
            return false;
        }
        var manager = earlier.workload() == Workload.VGPU ? ForeignManager.VGPU : ForeignManager.MIG;
        if (pods.stream().anyMatch(pod -> pod.managers().containsKey(manager))) {
            return true;
        }
        var unfinished = PartitionPlanner.of(List.of(earlier), host).stream().filter(card -> !card.isDone());
        var problems = unfinished.map(card -> new PartitionValidator(card).problem());
        return wasInPlace(earlier) && !past.hasDriverContainer() && problems.anyMatch(Optional::isEmpty);
    }

    /** Whether the card has been in place in this boot, and neither a hot-plug nor a failed rollback has changed it. */
    private boolean wasInPlace(Card card) {
        return past.verifiedThisBoot() && !past.leftHalfway() && !past.lost().contains(card.address());
    }

    /** A node has either the driver for containers or the vGPU manager, and the policy asks for the other one. */
    private static boolean losesItsDriver(Card earlier, List<Card> cards) {
        var wanted = cards.stream().filter(it -> !it.staysAsItWas()).map(Card::workload);
        return earlier.workload().needsNvidia() && wanted.anyMatch(it -> it.needsNvidia() && it != earlier.workload());
    }
}
