package dev.gpunode.core.plan.state;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.VariableValues;
import dev.gpunode.core.policy.PolicyChanges;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What the agent remembers about a host.
 *
 * @param firstSeen the binding of each function before gpunode first moved it
 * @param lost the cards that have been missing at some time since the plugins last started
 * @param verifiedThisBoot whether the applied target has been seen in place since the host started
 * @param leftHalfway whether a rollback has failed, and no granted change has succeeded since
 */
public record LastAppliedState(
        @Nullable ResolvedTarget applied,
        List<DriverBinding> firstSeen,
        List<PciAddress> lost,
        boolean verifiedThisBoot,
        boolean leftHalfway) {
    public static final LastAppliedState NONE = new LastAppliedState(null, List.of(), List.of(), false, false);

    public List<HostGpuClient> stopped() {
        return applied == null ? List.of() : applied.stopped();
    }

    public Optional<ResolvedStack> stack() {
        return Optional.ofNullable(applied).map(ResolvedTarget::stack);
    }

    public boolean isAt(String revision) {
        return applied != null && applied.revision().equals(revision);
    }

    /** A driver that is loaded without any sign of a container is the host's, wherever it came from. */
    public boolean hasHostDriver(Host host) {
        boolean fromContainer = host.container().leftTraces() || hasDriverContainer();
        return host.installed().driverRoot() != null
                || (host.loadedDriver(Nvidia.DRIVER).isPresent() && !fromContainer);
    }

    public boolean hasDriverContainer() {
        return stack().filter(stack -> stack.driver() != Source.HOST).isPresent();
    }

    /** The plugins and the validator list GPUs only when they start, so they miss a card that has appeared or returned since. */
    public boolean outdatesPlugins(ResolvedTarget target, Host host) {
        var recorded = managed(cards()).map(Card::address);
        var known = recorded.filter(address -> !lost.contains(address)).toList();
        return Operand.allOf(target).stream()
                        .anyMatch(operand -> !operand.kind().needsDrain())
                && managed(target.cards()).anyMatch(card -> host.has(card) && !known.contains(card.address()));
    }

    /** A failed rollback can leave the host at a target that has not passed the claim check, which runs only in a transition. */
    public boolean lacksClaimCheck(ResolvedTarget target) {
        return leftHalfway && target.usesDra() && !target.reapplies(applied);
    }

    /** Whether the next assignment differs in no field that affects GPUs. */
    public boolean hasSameGpuSettings(Assignment next) {
        var earlier = applied == null || applied.assignment().restores()
                ? null
                : applied.assignment().target();
        return isAt(next.revision()) || (earlier != null && PolicyChanges.keepsGpuUses(earlier, next.target()));
    }

    /** Whether the next assignment differs in no field for which the driver or the toolkit may be replaced. */
    public boolean hasSameDriverSettings(Assignment next, boolean vgpus) {
        var earlier = applied != null && applied.uses(Workload.VGPU) == vgpus ? applied.assignment() : null;
        return earlier != null
                && !PolicyChanges.replacesDriver(
                        VariableValues.hashed(earlier).software(),
                        VariableValues.hashed(next).software());
    }

    public Optional<Card> cardOf(PciFunction gpu) {
        return cards().stream()
                .filter(card -> gpu.is(card.address(), card.deviceId()))
                .findFirst();
    }

    public boolean had(PciFunction gpu, Workload workload) {
        return cardOf(gpu).filter(card -> card.workload() == workload).isPresent();
    }

    public Optional<DriverBinding> firstBindingOf(PciFunction function) {
        return firstSeen.stream()
                .filter(first -> function.is(first.address(), first.deviceId()))
                .findFirst();
    }

    /** Returns the managed cards that are gone, or that another device has replaced. */
    public List<Card> missingFrom(Host host) {
        return cards().stream().filter(card -> !host.has(card)).toList();
    }

    /** Whether a card is missing and an unknown one has appeared, on a host whose cards have different workloads. */
    public boolean addressesHaveShifted(Host host) {
        return !missingFrom(host).isEmpty()
                && host.gpus().stream().anyMatch(gpu -> cardOf(gpu).isEmpty())
                && cards().stream().map(Card::workload).distinct().count() > 1;
    }

    private List<Card> cards() {
        return applied == null ? List.of() : applied.cards();
    }

    private static Stream<Card> managed(List<Card> cards) {
        return cards.stream().filter(card -> card.workload() != Workload.UNMANAGED);
    }
}
