package dev.gpunode.core.plan;
import dev.gpunode.core.operand.VariableValues;

import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AppliedTarget;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.Binding;
import dev.gpunode.api.node.Division;
import dev.gpunode.api.node.HostUser;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.api.node.Stack;
import dev.gpunode.api.policy.Edits;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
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
public record Past(
        @Nullable AppliedTarget applied,
        List<Binding> firstSeen,
        List<PciAddress> lost,
        boolean verifiedThisBoot,
        boolean leftHalfway) {
    public static final Past NONE = new Past(null, List.of(), List.of(), false);

    public Past(
            @Nullable AppliedTarget applied, List<Binding> firstSeen, List<PciAddress> lost, boolean verifiedThisBoot) {
        this(applied, firstSeen, lost, verifiedThisBoot, false);
    }

    /** Also undoes the parts that a failed rollback may have left on a GPU that was found whole. No applied target names those. */
    @Nullable
    Division withLeftoversGone(PciFunction gpu, Workload workload, @Nullable Division wanted) {
        return firstBindingOf(gpu)
                .map(Binding::division)
                .filter(found -> leftHalfway && workload != Workload.UNMANAGED && !found.asksForParts())
                .map(found -> new Division(found.mig(), found.vgpu(), false))
                .map(found -> wanted == null ? found : wanted.or(found))
                .orElse(wanted);
    }

    List<AppliedTarget.Card> cards() {
        return applied == null ? List.of() : applied.cards();
    }

    List<HostUser> stopped() {
        return applied == null ? List.of() : applied.stopped();
    }

    Optional<Stack> stack() {
        return Optional.ofNullable(applied).map(AppliedTarget::stack);
    }

    /** A driver that is loaded with no sign of a container is the host's, wherever it came from. */
    boolean hasHostDriver(Host host) {
        return host.installed().driverRoot() != null
                || (host.loadedDriver(Nvidia.DRIVER).isPresent()
                        && !host.container().leftTraces()
                        && !Goal.managesDriver(applied)
                        && stack().filter(stack -> stack.driver() == Source.EXTERNAL)
                                .isEmpty());
    }

    /** The plugins and the validator list GPUs only as they start, so they know nothing of a card that has come, or come back, since. */
    boolean outdatesPlugins(AppliedTarget target, Host host) {
        Predicate<AppliedTarget.Card> managed = card -> card.workload() != Workload.UNMANAGED;
        var known = cards().stream().filter(managed).map(AppliedTarget.Card::address).toList();
        return Operand.allOf(target).stream().anyMatch(operand -> !operand.kind().needsDrain())
                && target.cards().stream().filter(managed).anyMatch(card -> host.has(card) && (lost.contains(card.address()) || !known.contains(card.address())));
    }

    boolean asksTheSameOfGpus(Assignment next) {
        return isAt(next.revision())
                || (applied != null
                        && !applied.assignment().restores()
                        && Edits.spareGpus(applied.assignment().target(), next.target()));
    }

    /** Whether no field differs for which the driver or the toolkit may be replaced. */
    boolean asksTheSameOfDriver(Assignment next, boolean vgpus) {
        return applied != null
                && applied.uses(Workload.VGPU) == vgpus
                && !Edits.reachDriver(
                        VariableValues.hashed(applied.assignment()).target().software(),
                        VariableValues.hashed(next).target().software());
    }

    boolean isAt(String revision) {
        return applied != null && applied.revision().equals(revision);
    }

    Optional<AppliedTarget.Card> cardOf(PciFunction gpu) {
        return cards().stream().filter(card -> card.address().equals(gpu.address()) && card.deviceId().equals(gpu.id())).findFirst();
    }

    boolean had(PciFunction gpu, Workload workload) {
        return cardOf(gpu).filter(card -> card.workload() == workload).isPresent();
    }

    Optional<Binding> firstBindingOf(PciFunction function) {
        return firstSeen.stream().filter(first -> first.address().equals(function.address())
                        && first.deviceId().equals(function.id())).findFirst();
    }

    /** The managed cards that are gone, or that another device has replaced. */
    public List<AppliedTarget.Card> missingFrom(Host host) {
        return cards().stream().filter(card -> !host.has(card)).toList();
    }
}
