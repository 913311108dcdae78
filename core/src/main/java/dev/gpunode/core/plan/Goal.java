package dev.gpunode.core.plan;
import java.util.Collection;
import java.util.stream.Stream;

import dev.gpunode.core.host.Host;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.api.node.AppliedTarget;
import dev.gpunode.api.node.Binding;
import dev.gpunode.api.node.HostUser;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.api.policy.Source;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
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
public record Goal(
        List<Binding> bindings,
        List<HostUser> mayStop,
        List<HostUser> resume,
        List<Operand> operands,
        boolean ownsDriver,
        Purpose purpose) {

    public enum Purpose {
        /** To a new revision, whose driver and toolkit must prove that they start. */
        CHANGE,
        /** To the applied target. Nothing would be gained by waiting for pods, as there is nothing to go back to. */
        PUT_BACK,
        /** To where the transition began, overrides and unbind locks included. */
        ROLL_BACK
    }

    public static Goal forward(@Nullable AppliedTarget from, AppliedTarget to, List<HostUser> running, Host host) {
        var users = usersOf(from, running);
        var resume = users.stream().filter(user -> !to.stopped().contains(user)).toList();
        var purpose = from != null
                        && from.revision().equals(to.revision())
                        && !from.cards().isEmpty()
                ? Purpose.PUT_BACK
                : Purpose.CHANGE;
        return new Goal(
                present(to.cards(), host),
                users,
                resume,
                Operand.allOf(to),
                managesDriver(from) || managesDriver(to) || host.container().started() != null,
                purpose);
    }

    public static Goal of(Journal journal, Host host) {
        var forward = forward(journal.from(), journal.to(), journal.running(), host);
        if (!journal.progress().rollingBack()) {
            return forward;
        }
        var reachable = forward.bindings.stream().map(Binding::address).toList();
        var before = journal.before().stream().filter(b -> reachable.contains(b.address())).toList();
        return new Goal(
                before,
                forward.mayStop,
                journal.running(),
                Operand.allOf(journal.from()),
                forward.ownsDriver,
                Purpose.ROLL_BACK);
    }

    public static List<HostUser> usersOf(@Nullable AppliedTarget from, List<HostUser> running) {
        var users = new ArrayList<HostUser>(
                Stream.concat(running.stream(), (from == null ? List.<HostUser>of() : from.stopped()).stream()).distinct().toList());
        users.sort(Comparator.comparing(HostUser::kind));
        return List.copyOf(users);
    }

    /** Those that should run at the end, but cannot while the GPUs that they need are missing. */
    public List<HostUser> stranded(Host host) {
        return endsOnNvidia(bindings, host)
                ? List.of()
                : resume.stream().filter(user -> user.kind() != HostUser.Kind.CONSOLE).toList();
    }

    static List<Binding> present(List<AppliedTarget.Card> cards, Host host) {
        return cards.stream().filter(host::has).map(AppliedTarget.Card::functions).flatMap(Collection::stream).distinct().toList();
    }

    static boolean managesDriver(@Nullable AppliedTarget target) {
        return target != null && target.stack() != null && target.stack().driver() == Source.MANAGED;
    }

    static boolean endsOnNvidia(List<Binding> bindings, Host host) {
        return bindings.stream().anyMatch(b -> Nvidia.DRIVER.equals(b.driver()))
                || host.gpus().stream().anyMatch(gpu -> gpu.isOn(Nvidia.DRIVER)
                                && bindings.stream().noneMatch(b -> b.address().equals(gpu.address())));
    }

    Optional<Operand> operand(OperandKind kind) {
        return Operand.find(operands, kind);
    }

    Optional<Operand> driver() {
        return Operand.driverIn(operands);
    }
}
