package dev.gpunode.core.plan;

import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.api.policy.PodToleration;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.cluster.ForeignManager;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.VariableValues;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Makes workload Unmanaged take nothing away. A GPU that gpunode has given a use keeps it, with the operands that serve it, and
 * gets both back after a reboot. gpunode lets go of it as soon as someone else changes it.
 */
public record UnmanagedGpus(Host host, LastAppliedState past, List<PodView> pods) {
    private static final List<String> FOR_MACHINES = List.of("sandboxDevicePlugin");

    /** Where to look for the host's programs. Those that serve a kept GPU are where they were. */
    public static HostPaths hostPaths(@Nullable Assignment assigned, @Nullable ResolvedTarget applied) {
        if (applied != null
                && (assigned == null
                        || (applied.stack() != null
                                && assigned.target().uses().stream()
                                        .noneMatch(use -> use.workload().needsNvidia())))) {
            return applied.assignment().target().software().hostPaths();
        }
        return assigned == null
                ? HostPaths.DEFAULTS
                : assigned.target().software().hostPaths();
    }

    /** The layout, with each GPU that it leaves alone as it was. */
    List<Card> cards(Assignment assignment, List<Card> layout) {
        return assignment.restores()
                ? layout
                : layout.stream()
                        .map(card -> card.workload() != Workload.UNMANAGED && !card.staysAsItWas()
                                ? card
                                : host.find(card.address(), card.deviceId())
                                        .map(gpu -> past.cardOf(gpu)
                                                .filter(earlier -> earlier.workload() != Workload.UNMANAGED
                                                        && !isTakenOver(earlier, gpu)
                                                        && !losesItsDriver(earlier, layout))
                                                .map(this::kept)
                                                .orElse(new Card(
                                                        card.address(),
                                                        card.deviceId(),
                                                        Workload.UNMANAGED,
                                                        List.of())))
                                        .orElse(card))
                        .toList();
    }

    /** The assignment with the earlier settings of each operand that runs only for kept GPUs. It has no variable's value. */
    Assignment assignment(Assignment assigned, List<Card> cards) {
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
        if (onlyKept(cards, Workload::needsNvidia) || onlyKept(cards, workload -> workload != Workload.UNMANAGED)) {
            Stream.of(before, software).forEach(either -> either.fieldNames().forEachRemaining(fields::add));
            fields.removeAll(FOR_MACHINES);
        }
        if (onlyKept(cards, workload -> workload == Workload.PASSTHROUGH || workload == Workload.VGPU)) {
            fields.addAll(FOR_MACHINES);
        }
        fields.removeAll(List.of("startupTaint", "tolerations"));
        for (var field : fields) {
            software.set(field, before.get(field));
        }
        var tolerations = software.putArray("tolerations");
        Stream.of(
                        earlier.tolerations().stream(),
                        Stream.ofNullable(earlier.startupTaint())
                                .filter(key ->
                                        !key.equals(next.target().software().startupTaint()))
                                .map(PodToleration::of),
                        next.target().software().tolerations().stream())
                .flatMap(some -> some)
                .distinct()
                .forEach(toleration -> tolerations.add(CanonicalJson.tree(toleration)));
        return CanonicalJson.parse(tree, Assignment.class);
    }

    private static boolean onlyKept(List<Card> cards, Predicate<Workload> kind) {
        var alike = cards.stream().filter(card -> kind.test(card.workload())).toList();
        return !alike.isEmpty() && alike.stream().allMatch(Card::staysAsItWas);
    }

    /** A card's other functions are ours only while it is passed through. */
    private Card kept(Card earlier) {
        var functions = earlier.functions().stream()
                .filter(b -> earlier.workload() == Workload.PASSTHROUGH
                        || b.address().equals(earlier.address()))
                .toList();
        return new Card(
                earlier.address(),
                earlier.deviceId(),
                earlier.workload(),
                isDividedByAnother(earlier)
                        ? functions.stream().map(b -> b.with(null)).toList()
                        : functions,
                true);
    }

    /** A reboot or a hot-plug also changes a GPU's driver, and a driver that has crashed or been unloaded leaves it with none. */
    private boolean isTakenOver(Card earlier, PciFunction gpu) {
        var wanted = earlier.functions().isEmpty()
                ? null
                : earlier.functions().get(0).driver();
        boolean crashed = gpu.driver() == null
                && earlier.workload().needsNvidia()
                && (hasDriverContainer() || host.loadedDriver(Nvidia.DRIVER).isEmpty());
        return hasStood(earlier) && gpu.responding() && !gpu.isOn(wanted) && !gpu.isOn(Nvidia.PF_STUB) && !crashed;
    }

    /** A driver container that starts again loses the parts by itself, so there only another operator's manager counts. */
    private boolean isDividedByAnother(Card earlier) {
        return earlier.division().isPresent()
                && (pods.stream()
                                .anyMatch(pod -> pod.managers()
                                        .containsKey(
                                                earlier.workload() == Workload.VGPU
                                                        ? ForeignManager.VGPU
                                                        : ForeignManager.MIG))
                        || (hasStood(earlier)
                                && !hasDriverContainer()
                                && !PartitionPlanner.of(
                                                DesiredHostState.present(List.of(earlier), host),
                                                host,
                                                DeviceUsage.NOTHING)
                                        .stream()
                                        .allMatch(card -> card.isDone()
                                                || new PartitionValidator(card)
                                                        .problem()
                                                        .isPresent())));
    }

    private boolean hasDriverContainer() {
        return past.stack().filter(stack -> stack.driver() != Source.HOST).isPresent();
    }

    /** Whether the card has been in place in this boot, and neither a hot-plug nor a failed rollback has disturbed it. */
    private boolean hasStood(Card card) {
        return past.verifiedThisBoot() && !past.leftHalfway() && !past.lost().contains(card.address());
    }

    /** A node has either the driver for containers or the vGPU manager, and the policy asks for the other one. */
    private static boolean losesItsDriver(Card earlier, List<Card> layout) {
        return earlier.workload().needsNvidia()
                && layout.stream()
                        .anyMatch(card -> !card.staysAsItWas()
                                && card.workload().needsNvidia()
                                && card.workload() != earlier.workload());
    }
}
