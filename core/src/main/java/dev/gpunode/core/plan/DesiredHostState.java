package dev.gpunode.core.plan;

import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Source;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A state to bring a host to.
 *
 * @param bindings only for cards that are wholly present
 * @param mayStop the host's own users that may be stopped on the way, in order
 * @param resume those that must run at the end
 * @param operands those that must be deployed at the end
 * @param ownsDriver one end of the way has a managed driver, or one has run here, so what a driver container left is ours to clear
 */
public record DesiredHostState(
        List<DriverBinding> bindings,
        List<HostGpuClient> mayStop,
        List<HostGpuClient> resume,
        List<Operand> operands,
        boolean ownsDriver,
        Purpose purpose) {

    public enum Purpose {
        /** To a new revision, whose driver and toolkit must prove that they start. */
        CHANGE,
        /** To the applied target. Nothing would be gained by waiting for pods, as there is nothing to go back to. */
        REAPPLY,
        /** To where the transition began, overrides and unbind locks included. */
        ROLL_BACK
    }

    public static DesiredHostState forward(
            @Nullable ResolvedTarget from, ResolvedTarget to, List<HostGpuClient> running, Host host) {
        var users = usersOf(from, running);
        var resume = users.stream().filter(user -> !to.stopped().contains(user)).toList();
        var purpose = from != null
                        && from.revision().equals(to.revision())
                        && !from.cards().isEmpty()
                ? Purpose.REAPPLY
                : Purpose.CHANGE;
        return new DesiredHostState(
                present(to.cards(), host),
                users,
                resume,
                Operand.allOf(to),
                managesDriver(from) || managesDriver(to) || host.container().started() != null,
                purpose);
    }

    public static DesiredHostState of(Journal journal, Host host) {
        var forward = forward(journal.from(), journal.to(), journal.running(), host);
        if (!journal.progress().rollingBack()) {
            return forward;
        }
        var reachable = forward.bindings.stream().map(DriverBinding::address).toList();
        var before = journal.before().stream()
                .filter(b -> reachable.contains(b.address()))
                .toList();
        return new DesiredHostState(
                before,
                forward.mayStop,
                journal.running(),
                Operand.allOf(journal.from()),
                forward.ownsDriver,
                Purpose.ROLL_BACK);
    }

    public static List<HostGpuClient> usersOf(@Nullable ResolvedTarget from, List<HostGpuClient> running) {
        var users = new ArrayList<HostGpuClient>(
                Stream.concat(running.stream(), (from == null ? List.<HostGpuClient>of() : from.stopped()).stream())
                        .distinct()
                        .toList());
        users.sort(Comparator.comparing(HostGpuClient::kind));
        return List.copyOf(users);
    }

    /** Those that should run at the end, but cannot while the GPUs that they need are missing. */
    public List<HostGpuClient> stranded(Host host) {
        return endsOnNvidia(bindings, host)
                ? List.of()
                : resume.stream()
                        .filter(user -> user.kind() != HostGpuClient.Kind.CONSOLE)
                        .toList();
    }

    static List<DriverBinding> present(List<ResolvedTarget.Card> cards, Host host) {
        return cards.stream()
                .filter(host::has)
                .map(ResolvedTarget.Card::functions)
                .flatMap(Collection::stream)
                .distinct()
                .toList();
    }

    static boolean managesDriver(@Nullable ResolvedTarget target) {
        return target != null && target.stack() != null && target.stack().driver() == Source.MANAGED;
    }

    static boolean endsOnNvidia(List<DriverBinding> bindings, Host host) {
        return bindings.stream().anyMatch(b -> Nvidia.DRIVER.equals(b.driver()))
                || host.gpus().stream()
                        .anyMatch(gpu -> gpu.isOn(Nvidia.DRIVER)
                                && bindings.stream().noneMatch(b -> b.address().equals(gpu.address())));
    }

    Optional<Operand> operand(OperandKind kind) {
        return Operand.find(operands, kind);
    }

    Optional<Operand> driver() {
        return Operand.driverIn(operands);
    }
}
