package dev.gpunode.core.plan;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.FieldDisruptions;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.VariableValues;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * What the agent remembers of a host.
 *
 * @param firstSeen each function's driver before gpunode first moved it
 * @param lost the cards that have been missing since the plugins last started
 * @param verifiedThisBoot the applied target has been seen in place since the host started
 * @param leftHalfway a rollback has failed, and no granted change has succeeded since
 */
public record LastAppliedState(
        @Nullable ResolvedTarget applied,
        List<DriverBinding> firstSeen,
        List<PciAddress> lost,
        boolean verifiedThisBoot,
        boolean leftHalfway) {
    public static final LastAppliedState NONE = new LastAppliedState(null, List.of(), List.of(), false);

    public LastAppliedState(
            @Nullable ResolvedTarget applied,
            List<DriverBinding> firstSeen,
            List<PciAddress> lost,
            boolean verifiedThisBoot) {
        this(applied, firstSeen, lost, verifiedThisBoot, false);
    }

    /** Also undoes the parts that a failed rollback may have left on a GPU that was found whole. No applied target names those. */
    @Nullable
    GpuPartitioning withLeftoversGone(PciFunction gpu, Workload workload, @Nullable GpuPartitioning wanted) {
        return firstBindingOf(gpu)
                .map(DriverBinding::division)
                .filter(found -> leftHalfway && workload != Workload.UNMANAGED && !found.hasPartitions())
                .map(found -> new GpuPartitioning(found.mig(), found.vgpu(), false))
                .map(found -> wanted == null ? found : wanted.or(found))
                .orElse(wanted);
    }

    List<ResolvedTarget.Card> cards() {
        return applied == null ? List.of() : applied.cards();
    }

    List<HostGpuClient> stopped() {
        return applied == null ? List.of() : applied.stopped();
    }

    Optional<ResolvedStack> stack() {
        return Optional.ofNullable(applied).map(ResolvedTarget::stack);
    }

    /** A driver that is loaded with no sign of a container is the host's, wherever it came from. */
    boolean hasHostDriver(Host host) {
        return host.installed().driverRoot() != null
                || (host.loadedDriver(Nvidia.DRIVER).isPresent()
                        && !host.container().leftTraces()
                        && !DesiredHostState.managesDriver(applied)
                        && stack().filter(stack -> stack.driver() == Source.EXTERNAL)
                                .isEmpty());
    }

    /** The plugins and the validator list GPUs only as they start, so they know nothing of a card that has come, or come back, since. */
    boolean outdatesPlugins(ResolvedTarget target, Host host) {
        Predicate<ResolvedTarget.Card> managed = card -> card.workload() != Workload.UNMANAGED;
        var known = cards().stream()
                .filter(managed)
                .map(ResolvedTarget.Card::address)
                .toList();
        return Operand.allOf(target).stream()
                        .anyMatch(operand -> !operand.kind().needsDrain())
                && target.cards().stream()
                        .filter(managed)
                        .anyMatch(card ->
                                host.has(card) && (lost.contains(card.address()) || !known.contains(card.address())));
    }

    boolean asksTheSameOfGpus(Assignment next) {
        return isAt(next.revision())
                || (applied != null
                        && !applied.assignment().restores()
                        && FieldDisruptions.spareGpus(applied.assignment().target(), next.target()));
    }

    /** Whether no field differs for which the driver or the toolkit may be replaced. */
    boolean asksTheSameOfDriver(Assignment next, boolean vgpus) {
        return applied != null
                && applied.uses(Workload.VGPU) == vgpus
                && !FieldDisruptions.reachDriver(
                        VariableValues.hashed(applied.assignment()).target().software(),
                        VariableValues.hashed(next).target().software());
    }

    boolean isAt(String revision) {
        return applied != null && applied.revision().equals(revision);
    }

    Optional<ResolvedTarget.Card> cardOf(PciFunction gpu) {
        return cards().stream()
                .filter(card ->
                        card.address().equals(gpu.address()) && card.deviceId().equals(gpu.id()))
                .findFirst();
    }

    boolean had(PciFunction gpu, Workload workload) {
        return cardOf(gpu).filter(card -> card.workload() == workload).isPresent();
    }

    Optional<DriverBinding> firstBindingOf(PciFunction function) {
        return firstSeen.stream()
                .filter(first -> first.address().equals(function.address())
                        && first.deviceId().equals(function.id()))
                .findFirst();
    }

    /** The managed cards that are gone, or that another device has replaced. */
    public List<ResolvedTarget.Card> missingFrom(Host host) {
        return cards().stream().filter(card -> !host.has(card)).toList();
    }
}
