package dev.gpunode.cli.fleet;

import com.fasterxml.jackson.annotation.JsonProperty;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.Nvidia;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The MIG profiles or the vGPU types of one GPU.
 *
 * @param note why the list is empty or incomplete, or where it comes from if that is not the GPU
 */
public record ProfileList(
        State state, List<Profile> profiles, @Nullable String note) {
    public enum State {
        @JsonProperty("Known")
        KNOWN,
        @JsonProperty("Partial")
        PARTIAL,
        @JsonProperty("Unknown")
        UNKNOWN,
        @JsonProperty("Unsupported")
        UNSUPPORTED
    }

    /**
     * One profile or type, under the name that a policy uses.
     *
     * @param max how many fit on the empty GPU, or null if that is unknown
     * @param present how many exist now
     */
    public record Profile(String name, @Nullable Integer max, int present) {}

    /** @param answer what the agent's snapshot says about the GPU. It only explains a list that the report lacks */
    static ProfileList ofMig(GpuInfo gpu, Mig answer) {
        var mig = gpu.mig();
        if (mig != null && !mig.offered().isEmpty()) {
            var note = Boolean.TRUE.equals(mig.enabled())
                    ? null
                    : "These profiles are from gpunode's table for this model. The GPU lists its own only while MIG is enabled.";
            return new ProfileList(State.KNOWN, profiles(mig.offered(), mig.present()), note);
        }
        if (mig != null) {
            return unknown(
                    "The GPU supports MIG, but lists its profiles only while MIG is enabled, and gpunode has no table for this model."
                            + " Apply a policy with a profile from NVIDIA's MIG guide. If the GPU lacks it, the node rolls back and lists what it has.");
        }
        if (!MigProfile.mayExistOn(gpu.deviceId()) || answer instanceof Mig.Incapable) {
            return new ProfileList(State.UNSUPPORTED, List.of(), null);
        }
        if (!Nvidia.DRIVER.equals(gpu.driver())) {
            return unknown("Only NVIDIA's driver can tell whether this model supports MIG, and the GPU is on %s."
                            .formatted(Objects.toString(gpu.driver(), "no driver"))
                    + " Apply a policy with workload: Container.");
        }
        return answer instanceof Mig.Unreadable unreadable
                ? unknown("The agent's query of nvidia-smi failed, and is being repeated: " + unreadable.problem())
                : unknown(
                        "The agent has not been able to run nvidia-smi for this GPU. Try again when its driver is ready.");
    }

    /** @param answer what the agent's snapshot says about the GPU, or null if there is no snapshot */
    static ProfileList ofVgpu(GpuInfo gpu, @Nullable Vgpus answer) {
        var vgpu = gpu.vgpu();
        var problem = answer == null ? null : answer.problem();
        var failure =
                problem == null ? "" : " The agent's query of nvidia-smi failed, and is being repeated: " + problem;
        if (vgpu == null) {
            return answer != null && answer.kind() != null
                    ? unknown("The vGPU manager lists no type for this GPU." + failure)
                    : unknown("Only a vGPU manager lists them, and none has set up this GPU."
                            + " Apply a policy with workload: Vgpu and a type from NVIDIA's vGPU guide."
                            + " If the GPU lacks that type, the node's status lists what it has.");
        }
        var types = profiles(vgpu.offered(), vgpu.present());
        boolean complete = answer == null ? types.stream().allMatch(type -> type.max != null) : answer.listsAllTypes();
        return complete
                ? new ProfileList(State.KNOWN, types, null)
                : new ProfileList(
                        State.PARTIAL,
                        types,
                        "The kernel lists only the types that still fit. The others are known when nvidia-smi has answered."
                                + failure);
    }

    private static ProfileList unknown(String why) {
        return new ProfileList(State.UNKNOWN, List.of(), why);
    }

    /** The smallest profile, of which the most fit, comes first. */
    private static List<Profile> profiles(Map<String, Integer> offered, Map<String, Integer> present) {
        var mostFirst = Comparator.comparing((String name) -> -offered.getOrDefault(name, 0));
        return Stream.of(offered.keySet(), present.keySet())
                .flatMap(Set::stream)
                .distinct()
                .sorted(mostFirst.thenComparing(Comparator.naturalOrder()))
                .map(name -> {
                    int max = offered.getOrDefault(name, 0);
                    return new Profile(name, max == 0 ? null : max, present.getOrDefault(name, 0));
                })
                .toList();
    }
}
