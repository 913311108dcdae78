package dev.gpunode.core.plan.state;

import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.api.policy.GpuUse;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.nvidia.VgpuType;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Decides which driver each PCI function belongs on, and how each GPU is partitioned. */
public record DesiredBindings(Assignment assignment, Host host, LastAppliedState past) {
    /**
     * Returns a card for every GPU of the host. A GPU keeps its workload until the GPU settings of the policy change, even if
     * a new GPU shifts its index.
     */
    public List<Card> ofAllGpus() {
        var gpus = host.gpus();
        boolean sameSettings = past.hasSameGpuSettings(assignment);
        var cards = new ArrayList<Card>();
        for (var gpu : gpus) {
            var earlier = sameSettings ? past.cardOf(gpu).orElse(null) : null;
            if (assignment.restores()) {
                cards.add(asFirstSeen(gpu));
            } else if (earlier == null) {
                var use = assignment.target().useOf(gpu.address(), cards.size(), gpu.id());
                cards.add(card(gpu, use.workload(), partitioning(use, gpu)));
            } else {
                var partitioning = earlier.division().orElse(null);
                cards.add(earlier.staysAsItWas() ? earlier : card(gpu, earlier.workload(), partitioning));
            }
        }
        return new NvSwitchBindings(assignment, host, past).addTo(cards);
    }

    /** Updates the cards of the applied target. A missing card stays as it was recorded. */
    public List<Card> of(List<Card> applied) {
        var cards = applied.stream().map(this::updated).toList();
        boolean released = applied.stream().allMatch(card -> card.functions().isEmpty());
        return released ? cards : new NvSwitchBindings(assignment, host, past).addTo(cards);
    }

    static DriverBinding onVfio(PciFunction function) {
        var driver = Vfio.driverOf(function.vfioModule());
        return DriverBinding.unpartitioned(function.address(), function.id(), driver, function.vfioModule(), driver);
    }

    static DriverBinding on(PciFunction function, String driver, String module) {
        return DriverBinding.unpartitioned(function.address(), function.id(), driver, module, null);
    }

    private Card updated(Card card) {
        var gpu = host.find(card.address(), card.deviceId()).orElse(null);
        if (gpu == null || !host.has(card) || card.staysAsItWas()) {
            return card;
        }
        boolean restores = assignment.restores() && !card.functions().isEmpty();
        return restores
                ? asFirstSeen(gpu)
                : card(gpu, card.workload(), card.division().orElse(null));
    }

    /** A function that gpunode has never moved has no record, and stays where it is. */
    private Card asFirstSeen(PciFunction gpu) {
        var bindings = Stream.concat(Stream.of(gpu), relativesOf(gpu, neighbour -> true))
                .flatMap(f -> past.firstBindingOf(f).stream());
        return Card.fromPolicy(gpu.address(), gpu.id(), Workload.UNMANAGED, bindings.toList());
    }

    private Card card(PciFunction gpu, Workload workload, @Nullable GpuPartitioning wanted) {
        var partitioning = withoutLeftovers(gpu, wanted);
        var bindings = switch (workload) {
            case PASSTHROUGH -> forPassthrough(gpu, partitioning);
            case CONTAINER, VGPU -> forNvidia(gpu, partitioning);
            case UNMANAGED -> Stream.<DriverBinding>empty();
        };
        return Card.fromPolicy(gpu.address(), gpu.id(), workload, bindings.toList());
    }

    private Stream<DriverBinding> forPassthrough(PciFunction gpu, @Nullable GpuPartitioning partitioning) {
        var listed = assignment.target().passthrough().groupNeighbours();
        var relatives = relativesOf(gpu, neighbour -> listed.contains(neighbour.address()));
        return Stream.concat(
                Stream.of(onVfio(gpu).with(withMigOff(gpu, partitioning))), relatives.map(DesiredBindings::onVfio));
    }

    /** The functions that went to VFIO with the GPU return with it. Otherwise gpunode leaves the card's other functions alone. */
    private Stream<DriverBinding> forNvidia(PciFunction gpu, @Nullable GpuPartitioning partitioning) {
        var own = Stream.of(on(gpu, Nvidia.DRIVER, Nvidia.DRIVER).with(partitioning));
        if (!Vfio.isDriver(gpu.driver()) && !past.had(gpu, Workload.PASSTHROUGH)) {
            return own;
        }
        var moved = relativesOf(gpu, other -> past.firstBindingOf(other).isPresent());
        var returning = moved.filter(f -> Vfio.isDriver(f.driver()))
                .map(f -> past.firstBindingOf(f)
                        .filter(first -> !Vfio.isDriver(first.driver()))
                        .orElse(DriverBinding.unbound(f.address(), f.id())));
        return Stream.concat(own, returning);
    }

    /** Returns the other functions of the card, and the chosen devices in its IOMMU group that are not GPUs. */
    private Stream<PciFunction> relativesOf(PciFunction gpu, Predicate<PciFunction> chosen) {
        var neighbours = host.neighboursOf(gpu).stream().filter(f -> !f.isGpu() && chosen.test(f));
        return Stream.concat(host.companionsOf(gpu).stream(), neighbours);
    }

    /** Partitions that an earlier revision created are removed. Other partitions that the policy does not name are left alone. */
    private @Nullable GpuPartitioning partitioning(GpuUse use, PciFunction gpu) {
        if (use.vgpu() != null) {
            var vgpus = normalize(use.vgpu(), VgpuType::normal);
            // Only the GPU can say which instances MIG-backed vGPUs need, so they are not decided here.
            boolean turnsMigOff = !isMigBacked(vgpus) && MigProfile.mayExistOn(gpu.id());
            return new GpuPartitioning(turnsMigOff ? Map.of() : null, vgpus, true);
        }
        boolean hadMig = past.cardOf(gpu)
                .flatMap(Card::division)
                .filter(earlier -> !earlier.instances().isEmpty() || isMigBacked(earlier.vgpus()))
                .isPresent();
        boolean hadVgpus = past.had(gpu, Workload.VGPU);
        var mig = use.mig() != null
                ? normalize(use.mig(), MigProfile::normal)
                : hadMig ? Map.<String, Integer>of() : null;
        return mig == null && !hadVgpus ? null : new GpuPartitioning(mig, hadVgpus ? Map.of() : null, false);
    }

    /** A failed rollback may have left partitions on a GPU that first had none. No applied target lists them. */
    private @Nullable GpuPartitioning withoutLeftovers(PciFunction gpu, @Nullable GpuPartitioning wanted) {
        var first = past.firstBindingOf(gpu).map(DriverBinding::division).orElse(null);
        if (!past.leftHalfway() || first == null || first.hasPartitions()) {
            return wanted;
        }
        return withDefaults(wanted, new GpuPartitioning(first.mig(), first.vgpu(), false));
    }

    /** A GPU goes to a VM with MIG off, whoever turned it on. A model that stores its mode must be known to have it off. */
    private @Nullable GpuPartitioning withMigOff(PciFunction gpu, @Nullable GpuPartitioning wanted) {
        var mig = host.migOf(gpu);
        boolean mayBeStored = MigProfile.isStoredOn(gpu.id()) && !past.had(gpu, Workload.PASSTHROUGH);
        boolean mayBeOn = mig instanceof Mig.Capable capable
                ? capable.enabled() || capable.pending()
                : mig instanceof Mig.Unreadable && mayBeStored;
        return mayBeOn ? withDefaults(wanted, new GpuPartitioning(Map.of(), null, false)) : wanted;
    }

    private static GpuPartitioning withDefaults(@Nullable GpuPartitioning wanted, GpuPartitioning defaults) {
        return wanted == null ? defaults : wanted.or(defaults);
    }

    private static boolean isMigBacked(Map<String, Integer> vgpus) {
        return vgpus.keySet().stream().anyMatch(VgpuType::isNamedAsMigBacked);
    }

    private static Map<String, Integer> normalize(Map<String, Integer> counts, UnaryOperator<String> naming) {
        var renamed = new TreeMap<String, Integer>();
        counts.forEach((name, count) -> renamed.merge(naming.apply(name), count, Integer::sum));
        return renamed;
    }
}
