package dev.gpunode.core.plan;

import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.nvidia.NvSwitch;
import dev.gpunode.core.nvidia.Nvidia;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** Says which driver a board's NVSwitches belong on. One that gpunode has never moved stays where it is. */
record Switches(Assignment assignment, Host host, LastAppliedState past) {

    /** They go with the last card, because NVIDIA's module, which also drives the switches, loads only once it has a GPU. */
    List<Card> addTo(List<Card> cards) {
        var managed = cards.stream()
                .filter(card -> host.has(card)
                        && (assignment.restores() || !card.functions().isEmpty()))
                .toList();
        if (!host.fabric().exists() || managed.isEmpty()) {
            return cards;
        }
        var listed = cards.stream()
                .map(Card::functions)
                .flatMap(Collection::stream)
                .map(DriverBinding::address)
                .toList();
        var bindings = functions().stream()
                .filter(f -> !listed.contains(f.address()))
                .map(f -> bindingOf(f, cards))
                .flatMap(Optional::stream)
                .toList();
        var last = managed.get(managed.size() - 1);
        var loaded = new Card(
                last.address(),
                last.deviceId(),
                last.workload(),
                Stream.concat(last.functions().stream(), bindings.stream()).toList());
        return cards.stream().map(card -> card.equals(last) ? loaded : card).toList();
    }

    /** The switches, and the other devices in their IOMMU groups. */
    private List<PciFunction> functions() {
        var switches = host.switches();
        return Stream.concat(
                        switches.stream(),
                        switches.stream()
                                .map(host::neighboursOf)
                                .flatMap(Collection::stream)
                                .filter(f -> !f.isGpu()))
                .distinct()
                .toList();
    }

    private Optional<DriverBinding> bindingOf(PciFunction function, List<Card> cards) {
        var first = past.firstBindingOf(function);
        if (assignment.restores()) {
            return first;
        }
        var settings = assignment.target().passthrough();
        if (settings.takesNvSwitches()
                && cards.stream().anyMatch(card -> card.workload() == Workload.PASSTHROUGH)
                && (host.fabric().has(function) || settings.groupNeighbours().contains(function.address()))) {
            var driver = Vfio.driverOf(function.vfioModule());
            return Optional.of(
                    new DriverBinding(function.address(), function.id(), driver, function.vfioModule(), driver));
        }
        if (first.isEmpty() || !isWithVfio(function)) {
            return Optional.empty();
        }
        if (host.fabric().has(function)
                && cards.stream().anyMatch(card -> card.workload().needsNvidia())) {
            return Optional.of(
                    Nvidia.isSwitch(function.id(), function.classCode())
                            ? new DriverBinding(function.address(), function.id(), NvSwitch.DRIVER, Nvidia.DRIVER, null)
                            : new DriverBinding(
                                    function.address(),
                                    function.id(),
                                    NvSwitch.BRIDGE_DRIVER,
                                    NvSwitch.BRIDGE_DRIVER,
                                    null));
        }
        boolean driverIsGone = host.loadedDriver(NvSwitch.DRIVER).isEmpty();
        return first.filter(found -> !Vfio.isDriver(found.driver()))
                .map(found -> NvSwitch.DRIVER.equals(found.driver()) && driverIsGone
                        ? new DriverBinding(function.address(), function.id(), null, null, null)
                        : found);
    }

    /** A rollback that failed can leave a function between two drivers. */
    private boolean isWithVfio(PciFunction function) {
        return Vfio.isDriver(function.driver()) || (function.driver() == null && past.leftHalfway());
    }
}
