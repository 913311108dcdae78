package dev.gpunode.core.plan.partition;

import dev.gpunode.api.Messages;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.VgpuType;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Validates the wanted MIG profiles and vGPU types against what the GPU has reported so far. */
public record PartitionValidator(PartitionPlanner card) {
    /** Says why the GPU can never have these partitions, and what it supports. It is a sentence without a final period. */
    public Optional<String> refusal() {
        var refusal = mixedTypes().or(this::vgpuRefusal).or(this::migRefusal);
        return refusal.map(
                why -> "GPU " + card.gpu().address() + " (" + card.gpu().id() + ") " + why);
    }

    /** Says why something that the partitions depend on cannot be read. */
    public Optional<String> problem() {
        var wanted = card.wanted();
        var vgpus = card.vgpus();
        boolean needsMig = card.isMigBacked() || (wanted.mig() != null && wanted.vgpu() == null);
        if (needsMig && mig() instanceof Mig.Unreadable unreadable) {
            return Optional.of(unreadable.problem());
        }
        if (wanted.vgpus().isEmpty() || vgpus.kind() == null) {
            return Optional.empty();
        }
        boolean lacksProfiles = card.instances().isEmpty();
        if (vgpus.problem() != null && (lacksProfiles || !vgpus.listsAllTypes())) {
            return Optional.of(vgpus.problem());
        }
        var problem = "nvidia-smi vgpu -s -v does not name a MIG profile for each of ";
        var types = Messages.some(wanted.vgpus().keySet());
        return lacksProfiles && mig().inMigMode() ? Optional.of(problem + types) : Optional.empty();
    }

    /** Completes a sentence whose subject is the GPU. */
    public String noRoom() {
        return "has no room for " + Messages.counts(card.wanted().vgpus()) + supportedTypes();
    }

    private Optional<String> mixedTypes() {
        var names = card.wanted().vgpus().keySet();
        var timeSliced =
                names.stream().filter(name -> !card.backing().isNeededBy(name)).toList();
        if (!timeSliced.isEmpty() && timeSliced.size() < names.size()) {
            return Optional.of("cannot have both time-sliced and MIG-backed vGPUs" + supportedTypes());
        }
        var sizes = timeSliced.stream().flatMap(name -> VgpuType.memoryOf(name).stream());
        return sizes.distinct().count() > 1
                ? Optional.of("cannot have time-sliced vGPUs with different amounts of memory" + supportedTypes())
                : Optional.empty();
    }

    private Optional<String> vgpuRefusal() {
        var vgpus = card.vgpus();
        var wanted = card.wanted().vgpus();
        int total = GpuPartitioning.total(wanted);
        // With vendor-specific VFIO, sysfs lists a MIG-backed type only after its instance exists.
        boolean sysfsOnly = vgpus.kind() == GpuInfo.Kind.VENDOR_VFIO && mig() instanceof Mig.Unasked;
        if (vgpus.listsAllTypes() && !(sysfsOnly && card.isMigBacked())) {
            for (var entry : wanted.entrySet()) {
                var type = VgpuType.find(vgpus.types(), entry.getKey()).orElse(null);
                if (type == null) {
                    return Optional.of("has no vGPU type " + entry.getKey() + supportedTypes());
                }
                if (type.most() > 0 && (card.isMigBacked() ? entry.getValue() : total) > type.most()) {
                    return Optional.of(noRoom());
                }
            }
        }
        boolean tooFewFunctions =
                vgpus.kind() != null && vgpus.neededFunctions() > 0 && total > vgpus.neededFunctions();
        return tooFewFunctions ? Optional.of(noRoom()) : Optional.empty();
    }

    private Optional<String> migRefusal() {
        var wanted = card.instances().orElse(Map.of());
        if (wanted.isEmpty() && !card.isMigBacked()) {
            return Optional.empty();
        }
        if (mig() instanceof Mig.Incapable || !MigProfile.mayExistOn(card.gpu().id())) {
            return Optional.of("has no MIG" + supportedTypes());
        }
        var profiles = mig().profilesOf(card.gpu());
        if (profiles.isEmpty() || MigGeometry.fit(wanted, profiles, List.of()).isPresent()) {
            return Optional.empty();
        }
        var supported = MigProfile.offered(profiles);
        var unknown = wanted.keySet().stream()
                .filter(name -> !supported.containsKey(name))
                .toList();
        var engines = MigGeometry.enginesSuffice(wanted, profiles) ? "" : ", which need more media engines than it has";
        var why = unknown.isEmpty()
                ? "has no room for " + Messages.counts(wanted) + engines
                : "has no MIG profile " + Messages.some(unknown);
        return Optional.of(why + upTo(supported));
    }

    private String supportedTypes() {
        return card.vgpus().listsAllTypes() ? upTo(card.vgpus().offered()) : "";
    }

    private static String upTo(Map<String, Integer> counts) {
        return "; it supports up to " + Messages.counts(counts);
    }

    private Mig mig() {
        return card.host().migOf(card.gpu());
    }
}
