package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.Target;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.operand.RevisionAliases;
import dev.gpunode.core.operand.TemplateVersions;
import dev.gpunode.core.operand.VariableValues;
import dev.gpunode.core.plan.stack.StackResolver;
import dev.gpunode.core.plan.state.DesiredBindings;
import dev.gpunode.core.plan.state.DesiredHostState;
import dev.gpunode.core.plan.state.LastAppliedState;
import dev.gpunode.core.plan.state.NodeClusterState;
import dev.gpunode.core.plan.state.UnmanagedGpus;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Compares a host with a policy. It decides the driver of each PCI function, runs the preflight checks of every
 * {@link Component}, and returns a {@link TransitionPlan} if the host has to change.
 *
 * @param where how messages name the host, such as "node gpu-1"
 * @param usage null until a plan has asked for it with {@link Plan.NeedsInspection}
 */
public record Planner(
        String where, Host host, @Nullable DeviceUsage usage, LastAppliedState past, NodeClusterState cluster) {
    /** Plans for all GPUs of the host. */
    public Plan toReach(Assignment assignment) {
        return toReach(assignment, null);
    }

    /** Does the same, but skips the work if the result is a target that this planner has already found in place. */
    public Plan toReach(Assignment assignment, @Nullable ResolvedTarget inPlace) {
        boolean rulesWereChecked = assignment.restores()
                || (past.isAt(assignment.revision()) && !host.gpus().isEmpty());
        var unmatched = rulesWereChecked ? Optional.<StatusReason>empty() : unmatchedRules(assignment.target());
        if (unmatched.isPresent()) {
            return new Plan.Blocked(List.of(unmatched.get()));
        }
        var cards = cardsFor(assignment);
        var effective = unmanagedGpus().assignment(assignment, cards);
        if (inPlace != null
                && inPlace.assignment().equals(effective)
                && inPlace.cards().equals(cards)) {
            return new Plan.InPlace(inPlace);
        }
        return plan(resolve(effective, cards));
    }

    /** Plans for the GPUs of the applied target that are still present. */
    public Plan toReapply(ResolvedTarget applied) {
        if (past.addressesHaveShifted(host)) {
            return new Plan.AddressesShifted();
        }
        var assignment = applied.assignment();
        var cards = unmanagedGpus().cards(assignment, new DesiredBindings(assignment, host, past).of(applied.cards()));
        return plan(resolve(VariableValues.hashed(assignment), cards));
    }

    /** Plans the reset of some GPUs of the applied target. There is no preflight check, because a broken GPU would fail it. */
    public Plan toReset(ResolvedTarget applied, List<PciAddress> gpus) {
        if (past.addressesHaveShifted(host)) {
            return new Plan.AddressesShifted();
        }
        var known = usage;
        if (known == null) {
            return new Plan.NeedsInspection();
        }
        Function<List<HostGpuClient>, TransitionPlan> stopping = running -> new TransitionPlan(
                DesiredHostState.forward(applied, applied, running, host)
                        .remediating(new DesiredHostState.Reset("", gpus)),
                host,
                known,
                cluster);
        var running = HostServiceComponent.inTheWay(stopping.apply(List.of()), known);
        return changeUnlessBlocked(applied, stopping.apply(running), running);
    }

    /** Returns the warnings about a policy on this host, also if the policy is blocked or is already applied. */
    public List<StatusReason> warnings(Assignment assignment) {
        var cards = cardsFor(assignment);
        var preflight = resolve(unmanagedGpus().assignment(assignment, cards), cards);
        return Components.collect(component -> component.warnings(preflight));
    }

    private Plan plan(Preflight preflight) {
        var blockers = Components.collect(component -> component.preflight(preflight));
        if (!blockers.isEmpty()) {
            return new Plan.Blocked(blockers);
        }
        var draft = preflight
                .target()
                .withStopped(HostServiceComponent.stillStopped(past.stopped(), preflight.target(), host));
        draft = RevisionAliases.inherit(TemplateVersions.OF_THIS_RELEASE.assign(past.applied(), draft), past.applied());

        // Reading the device usage is expensive, so a first plan without it shows whether there is any work.
        var estimate = transition(draft, List.of(), DeviceUsage.NOTHING);
        boolean pluginsAreCurrent = !past.outdatesPlugins(draft, host) && !past.lacksClaimCheck(draft);
        if (pluginsAreCurrent && estimate.onlyWaits() && draft.stopped().equals(past.stopped())) {
            return inPlace(draft, estimate);
        }
        if (usage == null) {
            return new Plan.NeedsInspection();
        }

        var running = HostServiceComponent.inTheWay(estimate, usage);
        var stopped = DesiredHostState.usersOf(past.applied(), running);
        var target = draft.withStopped(HostServiceComponent.stillStopped(stopped, draft, host));
        var transition = transition(target, running, usage);
        if (pluginsAreCurrent && transition.onlyWaits()) {
            return inPlace(target, transition);
        }
        return changeUnlessBlocked(target, transition, running);
    }

    /** A GPU shows no partitions while its driver is starting. That is no proof that those of the applied target are gone. */
    private Plan inPlace(ResolvedTarget target, TransitionPlan waits) {
        boolean hidesPartitions = waits.partitions().stream()
                .filter(card -> waits.goal().bindsToNvidia(card.gpu()))
                .anyMatch(card -> !card.hasDriver()
                        && past.cardOf(card.gpu())
                                .flatMap(Card::division)
                                .filter(had -> had.hasPartitions() && !had.equals(card.wanted()))
                                .isPresent());
        return waits.goal()
                .driver()
                .filter(driver -> hidesPartitions)
                .<Plan>map(driver -> new Plan.Blocked(List.of(NodeReadiness.notReady(driver, cluster, where))))
                .orElseGet(() -> new Plan.InPlace(target));
    }

    private Plan changeUnlessBlocked(ResolvedTarget target, TransitionPlan transition, List<HostGpuClient> running) {
        var blocker = transition.scope().blockerAfterDrain(where);
        return blocker.isPresent()
                ? new Plan.Blocked(List.of(blocker.get()))
                : new Plan.Change(target, transition, running);
    }

    private List<Card> cardsFor(Assignment assignment) {
        return unmanagedGpus().cards(assignment, new DesiredBindings(assignment, host, past).ofAllGpus());
    }

    private UnmanagedGpus unmanagedGpus() {
        return new UnmanagedGpus(host, past, cluster.pods());
    }

    private Preflight resolve(Assignment assignment, List<Card> cards) {
        boolean vgpus = cards.stream().anyMatch(card -> card.workload() == Workload.VGPU);
        var resolver = new StackResolver(where, host, past, assignment, cluster, vgpus);
        var stack = cards.stream().anyMatch(card -> card.workload().needsNvidia()) ? resolver.resolve() : null;
        return new Preflight(where, host, past, cluster, ResolvedTarget.draft(assignment, cards, stack), resolver);
    }

    private TransitionPlan transition(ResolvedTarget target, List<HostGpuClient> running, DeviceUsage knownUsage) {
        return new TransitionPlan(
                DesiredHostState.forward(past.applied(), target, running, host), host, knownUsage, cluster);
    }

    /** Finds addresses and indexes in spec.gpus that match no GPU. A device ID is not checked, because another node may have it. */
    private Optional<StatusReason> unmatchedRules(Target policy) {
        var addresses = PciFunction.addresses(host.gpus());
        if (addresses.isEmpty()) {
            var message = "There is no NVIDIA GPU on " + where + ". Attach one, or narrow the policy's nodeSelector.";
            return Optional.of(StatusReason.of(Reason.NO_GPU_MATCHED, message, Remedy.edit("spec.nodeSelector")));
        }
        var names = new ArrayList<String>();
        for (var rule : policy.gpus()) {
            rule.match().addresses().stream()
                    .filter(a -> !addresses.contains(a))
                    .forEach(a -> names.add("address " + a));
            rule.match().indexes().stream().filter(i -> i >= addresses.size()).forEach(i -> names.add("index " + i));
        }
        if (names.isEmpty()) {
            return Optional.empty();
        }
        var present = addresses.stream().map(address -> address + " (index " + addresses.indexOf(address) + ")");
        var message = """
                spec.gpus names %s, but the GPUs on %s are %s. Nothing was changed. Correct the rule, or narrow the \
                policy's nodeSelector.""".formatted(Messages.some(names), where, String.join(", ", present.toList()));
        return Optional.of(StatusReason.of(Reason.NO_GPU_MATCHED, message, Remedy.edit("spec.gpus")));
    }
}
