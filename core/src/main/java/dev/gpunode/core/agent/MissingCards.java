package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Finds the cards of a target that are gone, or whose removal waits in the kernel for a process that has them open. */
record MissingCards(Observation observed, List<Card> cards) {

    /** Looks at the cards of the applied target. */
    static MissingCards ofApplied(Observation observed) {
        var applied = observed.checkpoint().applied();
        return new MissingCards(observed, applied == null ? List.of() : applied.cards());
    }

    /** Whether a card is partly gone. Only the list of processes can then tell what holds the rest of it. */
    boolean needsInspection() {
        var missing = cards.stream().filter(card -> !observed.host().has(card));
        return observed.usage() == null && missing.map(this::unboundFunctions).anyMatch(left -> !left.isEmpty());
    }

    Optional<StatusReason> blocker() {
        var missing = cards.stream()
                .filter(card -> !observed.host().has(card) || !holdersOf(card).isEmpty())
                .toList();
        if (missing.isEmpty()) {
            return Optional.empty();
        }
        var names = Messages.some(missing.stream().map(this::describe).toList());
        var processes = missing.stream().flatMap(card -> holdersOf(card).stream());
        var holders = processes.map(this::describe).toList();
        var held = holders.isEmpty()
                ? ""
                : " The kernel cannot finish the removal while the card is held by %s. Stop or restart that process; nothing is forced."
                        .formatted(Messages.some(holders));
        var message = """
                A card is missing from %s: %s.%s gpunode binds no other device at that address, and starts no new revision. \
                Bring the card back, or accept the current hardware with: %s""";
        var command = WellKnownKeys.retryCommand(observed.node().name());
        return Optional.of(
                StatusReason.of(Reason.DEVICE_MISSING, message.formatted(observed.where(), names, held, command)));
    }

    private List<PciFunction> unboundFunctions(Card card) {
        var unbound = new ArrayList<PciFunction>();
        for (var binding : card.functions()) {
            var found = observed.host().at(binding.address());
            found.filter(it -> it.id().equals(binding.deviceId()) && it.driver() == null)
                    .ifPresent(unbound::add);
        }
        return unbound;
    }

    private List<HostProcess> holdersOf(Card card) {
        var usage = observed.usage();
        var functions = unboundFunctions(card);
        if (usage == null || functions.isEmpty()) {
            return List.of();
        }
        return usage.processes().stream()
                .filter(process -> functions.stream().anyMatch(function -> holds(process, function)))
                .toList();
    }

    private boolean holds(HostProcess process, PciFunction function) {
        return (function.enabled() && process.holds(function))
                || (!function.responding() && process.devices().stream().anyMatch(this::belongsToRemovedGpu));
    }

    /** sysfs no longer links a removed GPU to its driver. Its device node is therefore the one that no other GPU has. */
    private boolean belongsToRemovedGpu(String node) {
        var nodes = observed.host().functions().stream().map(PciFunction::nodes);
        return Nvidia.isGpuNode(node) && nodes.noneMatch(own -> own.contains(node));
    }

    private String describe(HostProcess process) {
        var owners = observed.pods().stream().filter(pod -> pod.kubeletUid().equals(process.podUid()));
        return owners.findFirst().map(pod -> "pod " + pod).orElse(process.toString());
    }

    private String describe(Card card) {
        if (!holdersOf(card).isEmpty()) {
            return card.address() + " (" + card.deviceId() + ", being removed)";
        }
        var host = observed.host();
        var gone =
                card.functions().stream().filter(binding -> host.find(binding).isEmpty());
        var lost = gone.findFirst().orElseThrow();
        var state = host.at(lost.address())
                .map(found -> found.id().equals(lost.deviceId()) ? ", off the bus" : ", now " + found.id());
        return lost.address() + " (" + lost.deviceId() + state.orElse("") + ")";
    }
}
