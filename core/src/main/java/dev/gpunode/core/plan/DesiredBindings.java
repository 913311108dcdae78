package dev.gpunode.core.plan;

import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.GpuUse;
import dev.gpunode.api.policy.Target;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.nvidia.VgpuType;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Says which driver each PCI function belongs on, and how each GPU is divided. */
final class DesiredBindings {
    private DesiredBindings() {}

    /** Every GPU of the host. Until the policy asks something else of GPUs, each keeps its workload, even if another's arrival shifts its index. */
    static List<Card> of(Assignment assignment, Host host, LastAppliedState past) {
        return new Switches(assignment, host, past).addTo(cardsOf(assignment, host, past));
    }

    private static List<Card> cardsOf(Assignment assignment, Host host, LastAppliedState past) {
        var gpus = host.gpus();
        if (assignment.restores()) {
            return gpus.stream().map(gpu -> asFound(gpu, host, past)).toList();
        }
        boolean same = past.asksTheSameOfGpus(assignment);
        var cards = new ArrayList<Card>();
        for (int index = 0; index < gpus.size(); index++) {
            var gpu = gpus.get(index);
            var use = assignment.target().useOf(gpu.address(), index, gpu.id());
            cards.add(past.cardOf(gpu)
                    .filter(card -> same)
                    .map(card -> card.staysAsItWas()
                            ? card
                            : card(
                                    gpu,
                                    card.workload(),
                                    past.withLeftoversGone(
                                            gpu,
                                            card.workload(),
                                            card.division().orElse(null)),
                                    assignment.target(),
                                    host,
                                    past))
                    .orElseGet(() -> card(
                            gpu,
                            use.workload(),
                            past.withLeftoversGone(gpu, use.workload(), division(use, gpu, past)),
                            assignment.target(),
                            host,
                            past)));
        }
        return cards;
    }

    /** Only the GPUs that the applied target pins. A missing card stays as it was recorded. */
    static List<Card> pinned(ResolvedTarget applied, Host host, LastAppliedState past) {
        var cards = applied.cards().stream()
                .map(card -> host.find(card.address(), card.deviceId())
                        .filter(gpu -> host.has(card) && !card.staysAsItWas())
                        .map(gpu -> applied.assignment().restores()
                                        && !card.functions().isEmpty()
                                ? asFound(gpu, host, past)
                                : card(
                                        gpu,
                                        card.workload(),
                                        card.division().orElse(null),
                                        applied.assignment().target(),
                                        host,
                                        past))
                        .orElse(card))
                .toList();
        boolean released =
                applied.cards().stream().allMatch(card -> card.functions().isEmpty());
        return released ? cards : new Switches(applied.assignment(), host, past).addTo(cards);
    }

    /** A function that gpunode has never moved has no record, and stays where it is. */
    private static Card asFound(PciFunction gpu, Host host, LastAppliedState past) {
        var functions = Stream.of(
                        List.of(gpu),
                        host.companionsOf(gpu),
                        host.neighboursOf(gpu).stream().filter(f -> !f.isGpu()).toList())
                .flatMap(Collection::stream)
                .toList();
        return new Card(
                gpu.address(),
                gpu.id(),
                Workload.UNMANAGED,
                functions.stream()
                        .map(past::firstBindingOf)
                        .flatMap(Optional::stream)
                        .toList());
    }

    /** What an earlier revision laid out is taken away again. Anything else that the policy does not name is left alone. */
    private static @Nullable GpuPartitioning division(GpuUse use, PciFunction gpu, LastAppliedState past) {
        var earlier = past.cardOf(gpu).flatMap(Card::division);
        boolean hadMig = earlier.filter(division -> !division.instances().isEmpty() || isMigBacked(division.vgpus()))
                .isPresent();
        if (use.vgpu() != null) {
            var vgpus = normal(use.vgpu(), VgpuType::normal);
            // Only the GPU can say which instances MIG-backed vGPUs need, so those are not laid out here.
            return new GpuPartitioning(
                    isMigBacked(vgpus) || !MigProfile.mayExistOn(gpu.id()) ? null : Map.of(), vgpus, true);
        }
        var mig = use.mig() != null ? normal(use.mig(), MigProfile::normal) : hadMig ? Map.<String, Integer>of() : null;
        boolean hadVgpus = past.had(gpu, Workload.VGPU);
        return mig == null && !hadVgpus ? null : new GpuPartitioning(mig, hadVgpus ? Map.of() : null, false);
    }

    private static boolean isMigBacked(Map<String, Integer> vgpus) {
        return vgpus.keySet().stream().anyMatch(VgpuType::isNamedAsMigBacked);
    }

    /** A GPU goes to a VM with MIG off, whoever turned it on. One that keeps its mode must first be known to have it off. */
    private static @Nullable GpuPartitioning withMigOff(
            @Nullable GpuPartitioning division, PciFunction gpu, Host host, LastAppliedState past) {
        var mig = host.migOf(gpu);
        boolean mayBeOn = mig instanceof Mig.Capable capable
                ? capable.enabled() || capable.pending()
                : mig instanceof Mig.Unreadable
                        && MigProfile.isStoredOn(gpu.id())
                        && !past.had(gpu, Workload.PASSTHROUGH);
        if (!mayBeOn) {
            return division;
        }
        var off = new GpuPartitioning(Map.of(), null, false);
        return division == null ? off : division.or(off);
    }

    private static Map<String, Integer> normal(Map<String, Integer> counts, UnaryOperator<String> naming) {
        var renamed = new TreeMap<String, Integer>();
        counts.forEach((name, count) -> renamed.merge(naming.apply(name), count, Integer::sum));
        return renamed;
    }

    private static Card card(
            PciFunction gpu,
            Workload workload,
            @Nullable GpuPartitioning division,
            Target target,
            Host host,
            LastAppliedState past) {
        List<DriverBinding> functions = switch (workload) {
            case PASSTHROUGH -> forPassthrough(gpu, target, host);
            case CONTAINER, VGPU -> forNvidia(gpu, host, past);
            case UNMANAGED -> List.of();
        };
        var divided = workload == Workload.PASSTHROUGH ? withMigOff(division, gpu, host, past) : division;
        return new Card(
                gpu.address(),
                gpu.id(),
                workload,
                functions.stream()
                        .map(b -> b.address().equals(gpu.address()) ? b.with(divided) : b)
                        .toList());
    }

    private static List<DriverBinding> forPassthrough(PciFunction gpu, Target target, Host host) {
        var neighbours = host.neighboursOf(gpu).stream()
                .filter(f ->
                        !f.isGpu() && target.passthrough().groupNeighbours().contains(f.address()))
                .toList();
        return Stream.of(List.of(gpu), host.companionsOf(gpu), neighbours)
                .flatMap(Collection::stream)
                .map(f -> {
                    var driver = Vfio.driverOf(f.vfioModule());
                    return new DriverBinding(f.address(), f.id(), driver, f.vfioModule(), driver);
                })
                .toList();
    }

    /** What went to VFIO with the GPU returns with it. Otherwise the card's further functions are not ours. */
    private static List<DriverBinding> forNvidia(PciFunction gpu, Host host, LastAppliedState past) {
        var bindings = new ArrayList<DriverBinding>();
        bindings.add(new DriverBinding(gpu.address(), gpu.id(), Nvidia.DRIVER, Nvidia.DRIVER, null));
        if (Vfio.isDriver(gpu.driver()) || past.had(gpu, Workload.PASSTHROUGH)) {
            var neighbours = host.neighboursOf(gpu).stream()
                    .filter(f -> !f.isGpu() && past.firstBindingOf(f).isPresent());
            Stream.concat(host.companionsOf(gpu).stream(), neighbours)
                    .filter(f -> Vfio.isDriver(f.driver()))
                    .map(f -> past.firstBindingOf(f)
                            .filter(first -> !Vfio.isDriver(first.driver()))
                            .orElse(new DriverBinding(f.address(), f.id(), null, null, null)))
                    .forEach(bindings::add);
        }
        return bindings;
    }
}
