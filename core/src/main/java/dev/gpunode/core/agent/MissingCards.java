package dev.gpunode.core.agent;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import java.util.Collection;
import java.util.List;
import java.util.Optional;

/** The pinned cards that are gone, or whose removal waits in the kernel for a process that has them open. */
record MissingCards(Observation observed, List<Card> pinned) {

    /** Whether a card is partly gone, so that only a look at the processes tells what keeps the rest. */
    boolean needsInspection() {
        return observed.usage() == null
                && pinned.stream()
                        .anyMatch(card ->
                                !observed.host().has(card) && !unbound(card).isEmpty());
    }

    Optional<StatusReason> finding() {
        var missing = pinned.stream()
                .filter(card -> !observed.host().has(card) || !holdersOf(card).isEmpty())
                .toList();
        if (missing.isEmpty()) {
            return Optional.empty();
        }
        var holders = missing.stream()
                .map(this::holdersOf)
                .flatMap(Collection::stream)
                .distinct()
                .map(this::describe)
                .toList();
        var held = holders.isEmpty()
                ? ""
                : " The kernel cannot finish the removal while it is held by " + Messages.some(holders)
                        + ". Stop or restart that; nothing is forced.";
        return Optional.of(StatusReason.of(
                Reason.DEVICE_MISSING,
                "Missing from " + observed.where() + ": "
                        + Messages.some(missing.stream().map(this::describe).toList()) + "." + held
                        + " Nothing else at that address is bound, and no new revision starts. Bring the card back, or"
                        + " accept the hardware as it is now with: "
                        + WellKnownKeys.retryCommand(observed.node().name())));
    }

    private List<PciFunction> unbound(Card card) {
        return card.functions().stream()
                .map(binding -> observed.host()
                        .at(binding.address())
                        .filter(f -> f.id().equals(binding.deviceId()) && f.driver() == null))
                .flatMap(Optional::stream)
                .toList();
    }

    /** sysfs no longer links the function to its driver, so a node of NVIDIA's is known by being no other GPU's. */
    private List<HostProcess> holdersOf(Card card) {
        var usage = observed.usage();
        var functions = unbound(card);
        if (usage == null || functions.isEmpty()) {
            return List.of();
        }
        var known = observed.host().functions().stream()
                .map(PciFunction::nodes)
                .flatMap(Collection::stream)
                .toList();
        return usage.processes().stream()
                .filter(process -> functions.stream()
                        .anyMatch(f -> (f.enabled() && process.holds(f))
                                || (!f.responding()
                                        && process.devices().stream()
                                                .anyMatch(node -> Nvidia.isGpuNode(node) && !known.contains(node)))))
                .toList();
    }

    private String describe(HostProcess process) {
        return observed.pods().stream()
                .filter(pod -> pod.kubeletUid().equals(process.podUid()))
                .findFirst()
                .map(pod -> "pod " + pod)
                .orElse(process.toString());
    }

    private String describe(Card card) {
        if (!holdersOf(card).isEmpty()) {
            return card.address() + " (" + card.deviceId() + ", being removed)";
        }
        var lost = card.functions().stream()
                .filter(binding -> observed.host().find(binding).isEmpty())
                .findFirst()
                .orElseThrow();
        var now = observed.host()
                .at(lost.address())
                .map(found -> found.id().equals(lost.deviceId()) ? ", off the bus" : ", now " + found.id());
        return lost.address() + " (" + lost.deviceId() + now.orElse("") + ")";
    }
}
