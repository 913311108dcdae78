package dev.gpunode.core.plan.state;

import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.nvidia.NvSwitch;
import dev.gpunode.core.nvidia.Nvidia;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** Decides which driver the NVSwitches of a board belong on. A switch that gpunode has never moved stays where it is. */
record NvSwitchBindings(Assignment assignment, Host host, LastAppliedState past) {
    /** The switches are added to the last card, because NVIDIA's module also drives them and loads only when it has a GPU. */
    List<Card> addTo(List<Card> cards) {
        var present = cards.stream().filter(card -> host.fabric().exists() && host.has(card));
        var managed = present.filter(
                card -> assignment.restores() || !card.functions().isEmpty());
        var last = managed.reduce((earlier, later) -> later).orElse(null);
        if (last == null) {
            return cards;
        }
        var functions = cards.stream().flatMap(card -> card.functions().stream());
        var listed = functions.map(DriverBinding::address).toList();
        var neighbours = host.switches().stream().flatMap(f -> host.neighboursOf(f).stream());
        var bindings = new ArrayList<>(last.functions());
        Stream.concat(host.switches().stream(), neighbours.filter(f -> !f.isGpu()))
                .distinct()
                .filter(f -> !listed.contains(f.address()))
                .forEach(f -> bindingOf(f, cards).ifPresent(bindings::add));
        var extended = Card.fromPolicy(last.address(), last.deviceId(), last.workload(), bindings);
        return cards.stream().map(card -> card.equals(last) ? extended : card).toList();
    }

    private Optional<DriverBinding> bindingOf(PciFunction function, List<Card> cards) {
        var first = past.firstBindingOf(function);
        if (assignment.restores()) {
            return first;
        }
        var settings = assignment.target().passthrough();
        boolean isSwitch = host.fabric().has(function);
        if (settings.takesNvSwitches()
                && cards.stream().anyMatch(card -> card.workload() == Workload.PASSTHROUGH)
                && (isSwitch || settings.groupNeighbours().contains(function.address()))) {
            return Optional.of(DesiredBindings.onVfio(function));
        }
        // A failed rollback can leave a function between two drivers.
        boolean wasMoved = Vfio.isDriver(function.driver()) || (function.driver() == null && past.leftHalfway());
        if (first.isEmpty() || !wasMoved) {
            return Optional.empty();
        }
        if (isSwitch && cards.stream().anyMatch(card -> card.workload().needsNvidia())) {
            var driver = function.isNvSwitch() ? NvSwitch.DRIVER : NvSwitch.BRIDGE_DRIVER;
            return Optional.of(DesiredBindings.on(function, driver, function.isNvSwitch() ? Nvidia.DRIVER : driver));
        }
        if (NvSwitch.DRIVER.equals(first.get().driver())
                && host.loadedDriver(NvSwitch.DRIVER).isEmpty()) {
            return Optional.of(DriverBinding.unbound(function.address(), function.id()));
        }
        return first.filter(binding -> !Vfio.isDriver(binding.driver()));
    }
}
