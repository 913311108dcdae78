package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.VgpuType;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** Holds a division against what its GPU offers, as far as that is known yet. */
public record PartitionValidator(PartitionPlanner card) {
    /** Why the GPU can never be divided so, with what it does offer. */
    public Optional<String> refusal() {
        return mixture()
                .or(this::vgpuRefusal)
                .or(this::migRefusal)
                .map(why -> "GPU " + card.gpu().address() + " (" + card.gpu().id() + ") " + why);
    }

    /** Why what the division depends on cannot be read. */
    public Optional<String> problem() {
        var wanted = card.wanted();
        var vgpus = card.vgpus();
        var mig = card.host().migOf(card.gpu());
        boolean needsMig = card.isMigBacked() || (wanted.mig() != null && wanted.vgpu() == null);
        if (needsMig && mig instanceof Mig.Unreadable unreadable) {
            return Optional.of(unreadable.problem());
        }
        if (wanted.vgpus().isEmpty() || vgpus.kind() == null) {
            return Optional.empty();
        }
        boolean lacksProfiles = card.instances().isEmpty();
        if (vgpus.problem() != null && (lacksProfiles || !vgpus.listsAllTypes())) {
            return Optional.of(vgpus.problem());
        }
        return lacksProfiles && mig instanceof Mig.Capable capable && capable.enabled()
                ? Optional.of("nvidia-smi vgpu -s -v does not name a MIG profile for each of "
                        + Messages.some(wanted.vgpus().keySet()))
                : Optional.empty();
    }

    private Optional<String> mixture() {
        var names = card.wanted().vgpus().keySet();
        var sliced =
                names.stream().filter(name -> !card.backing().isNeededBy(name)).toList();
        if (!sliced.isEmpty() && sliced.size() < names.size()) {
            return Optional.of("cannot have both time-sliced and MIG-backed vGPUs" + vgpuOffer());
        }
        return sliced.size() > 1
                        && Set.copyOf(sliced.stream()
                                                .map(VgpuType::memoryOf)
                                                .flatMap(Optional::stream)
                                                .toList())
                                        .size()
                                > 1
                ? Optional.of("cannot have time-sliced vGPUs with different amounts of memory" + vgpuOffer())
                : Optional.empty();
    }

    private Optional<String> vgpuRefusal() {
        var vgpus = card.vgpus();
        var wanted = card.wanted().vgpus();
        int total = GpuPartitioning.total(wanted);
        for (var entry : knowsWantedTypes() ? wanted.entrySet() : Set.<Map.Entry<String, Integer>>of()) {
            var type = VgpuType.find(vgpus.types(), entry.getKey());
            if (type.isEmpty()) {
                return Optional.of("has no vGPU type " + entry.getKey() + vgpuOffer());
            }
            int sharing = card.isMigBacked() ? entry.getValue() : total;
            if (type.get().most() > 0 && sharing > type.get().most()) {
                return Optional.of(noRoom());
            }
        }
        return vgpus.neededFunctions() > 0 && total > vgpus.neededFunctions() && vgpus.kind() != null
                ? Optional.of(noRoom())
                : Optional.empty();
    }

    /** With vendor-specific VFIO, sysfs lists a MIG-backed type only once its instance exists. */
    private boolean knowsWantedTypes() {
        boolean sysfsOnly =
                card.vgpus().kind() == GpuInfo.Kind.VENDOR_VFIO && card.host().migOf(card.gpu()) instanceof Mig.Unasked;
        return card.vgpus().listsAllTypes() && !(sysfsOnly && card.isMigBacked());
    }

    public String noRoom() {
        return "has no room for " + Messages.counts(card.wanted().vgpus()) + vgpuOffer();
    }

    private Optional<String> migRefusal() {
        var wanted = card.instances().orElse(Map.of());
        var mig = card.host().migOf(card.gpu());
        if (wanted.isEmpty() && !card.isMigBacked()) {
            return Optional.empty();
        }
        if (mig instanceof Mig.Incapable || !MigProfile.mayExistOn(card.gpu().id())) {
            return Optional.of("has no MIG" + vgpuOffer());
        }
        var profiles = mig.profilesOf(card.gpu());
        if (profiles.isEmpty() || MigGeometry.fit(wanted, profiles, List.of()).isPresent()) {
            return Optional.empty();
        }
        var offered = MigProfile.offered(profiles);
        var unknown = wanted.keySet().stream()
                .filter(name -> !offered.containsKey(name))
                .toList();
        var engines = MigGeometry.enginesSuffice(wanted, profiles) ? "" : ", which need more media engines than it has";
        return Optional.of((unknown.isEmpty()
                        ? "has no room for " + Messages.counts(wanted) + engines
                        : "has no MIG profile " + Messages.some(unknown))
                + "; it offers up to " + Messages.counts(offered));
    }

    private String vgpuOffer() {
        return card.vgpus().listsAllTypes()
                ? "; it offers up to " + Messages.counts(card.vgpus().offered())
                : "";
    }
}
