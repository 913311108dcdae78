package dev.gpunode.core.plan.state;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Source;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The state that a transition brings a host to.
 *
 * @param bindings the bindings of the cards that are completely present
 * @param mayStop the host's own GPU clients that the transition may stop, in order
 * @param resume the clients that must run at the end
 * @param target null for a rollback to a host that had none
 * @param operands the operands that must be deployed at the end
 * @param ownsDriver whether gpunode cleans up after a driver container: the old or the new target has one, or one has run here
 * @param reset the repair that has yet to be done
 */
public record DesiredHostState(
        List<DriverBinding> bindings,
        List<HostGpuClient> mayStop,
        List<HostGpuClient> resume,
        @Nullable ResolvedTarget target,
        List<Operand> operands,
        boolean ownsDriver,
        Intent intent,
        Reset reset) {

    /** The GPUs that one command resets. The id names the receipt that it leaves on the host. */
    public record Reset(String id, List<PciAddress> gpus) {
        static final Reset NONE = new Reset("", List.of());
    }

    public static DesiredHostState forward(
            @Nullable ResolvedTarget from, ResolvedTarget to, List<HostGpuClient> running, Host host) {
        var mayStop = usersOf(from, running);
        var resume = new ArrayList<>(mayStop);
        resume.removeAll(to.stopped());
        boolean ownsDriver =
                managesDriver(from) || managesDriver(to) || host.container().started() != null;
        var intent = to.reapplies(from) ? Intent.REAPPLY : Intent.APPLY;
        return new DesiredHostState(
                host.bindingsOf(to.cards()), mayStop, resume, to, Operand.allOf(to), ownsDriver, intent, Reset.NONE);
    }

    /** The state that an open transition leads to, in its current direction. */
    public static DesiredHostState of(Journal journal, Host host) {
        var forward = forward(journal.from(), journal.to(), journal.running(), host);
        var maintenance = journal.maintenance();
        if (maintenance != null && journal.keepsTarget()) {
            // A repair that has failed has nothing to undo. It only starts again what it has stopped.
            return journal.progress().rollingBack()
                    ? forward.with(forward.bindings, Intent.REAPPLY, Reset.NONE)
                    : forward.withLayouts(journal.before())
                            .remediating(new Reset(journal.id(), maintenance.pendingResets()));
        }
        if (!journal.progress().rollingBack()) {
            return forward;
        }
        var present = forward.bindings.stream().map(DriverBinding::address).toList();
        var before = journal.before().stream()
                .filter(it -> present.contains(it.address()))
                .toList();
        var operands = Operand.allOf(journal.from());
        return new DesiredHostState(
                before,
                forward.mayStop,
                journal.running(),
                journal.from(),
                operands,
                forward.ownsDriver,
                Intent.REVERT,
                Reset.NONE);
    }

    /** The vGPUs of a GPU must be removed before its reset. Its MIG instances go with the reset, so a broken GPU is not asked about them. */
    public DesiredHostState remediating(Reset pending) {
        var emptied = bindings.stream().map(binding -> {
            if (!pending.gpus.contains(binding.address())) {
                return binding;
            }
            return binding.with(binding.managesVgpus() ? new GpuPartitioning(null, Map.of(), false) : null);
        });
        return with(emptied.toList(), Intent.REMEDIATE, pending);
    }

    /** A reset also destroys the MIG instances that someone else has made. They are made again as they were. */
    private DesiredHostState withLayouts(List<DriverBinding> before) {
        var restored = bindings.stream()
                .map(binding -> before.stream()
                        .filter(found ->
                                binding.division() == null && found.address().equals(binding.address()))
                        .findFirst()
                        .map(found -> binding.with(found.division()))
                        .orElse(binding));
        return with(restored.toList(), intent, reset);
    }

    private DesiredHostState with(List<DriverBinding> newBindings, Intent newIntent, Reset newReset) {
        return new DesiredHostState(newBindings, mayStop, resume, target, operands, ownsDriver, newIntent, newReset);
    }

    /** Returns the running clients and those that an earlier target stopped, in the order of stopping. */
    public static List<HostGpuClient> usersOf(@Nullable ResolvedTarget from, List<HostGpuClient> running) {
        var all = Stream.concat(running.stream(), from == null ? Stream.empty() : from.stopped().stream());
        return all.distinct().sorted(Comparator.comparing(HostGpuClient::kind)).toList();
    }

    public static boolean managesDriver(@Nullable ResolvedTarget target) {
        return target != null && target.stack() != null && target.stack().driver() == Source.MANAGED;
    }

    /** Whether any GPU of the host is on the NVIDIA driver when these bindings are in place. */
    public static boolean endsOnNvidia(List<DriverBinding> bindings, Host host) {
        var moved = bindings.stream().map(DriverBinding::address).toList();
        return bindings.stream().anyMatch(b -> Nvidia.DRIVER.equals(b.driver()))
                || !moved.containsAll(PciFunction.addresses(host.gpusOnNvidia()));
    }

    /** Returns the clients that should run at the end, but cannot because the GPUs that they need are missing. */
    public List<HostGpuClient> stranded(Host host) {
        return resume.stream()
                .filter(client -> client.kind() != HostGpuClient.Kind.CONSOLE && !endsOnNvidia(bindings, host))
                .toList();
    }

    public boolean bindsToNvidia(PciFunction gpu) {
        return bindings.stream().anyMatch(b -> b.address().equals(gpu.address()) && Nvidia.DRIVER.equals(b.driver()));
    }

    public Optional<Operand> operand(OperandKind kind) {
        return Operand.find(operands, kind);
    }

    public @Nullable String revisionOf(OperandKind kind) {
        return operand(kind).map(Operand::revision).orElse(null);
    }

    public Optional<Operand> driver() {
        return Operand.driverIn(operands);
    }
}
