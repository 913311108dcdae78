package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.nvidia.MigInstance;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.plan.Step.Partition.Work;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The way from a GPU's MIG mode and instances to the wanted ones. With none wanted, MIG goes off.
 *
 * @param wanted null while MIG must be on, but the GPU has yet to say which instances its vGPUs need
 */
record MigSteps(
        PciAddress gpu,
        String driverRoot,
        Mig.Capable mig,
        @Nullable Map<String, Integer> wanted) {
    boolean changesMode() {
        return mig.enabled() != isWanted() || mig.pending() != isWanted();
    }

    /** None for a geometry that does not fit: it is refused, and must cost nothing. */
    List<MigInstance> surplus() {
        return mig.instances().isEmpty()
                ? List.of()
                : places().map(places -> mig.instances().stream()
                                .filter(instance -> places.stream().noneMatch(place -> place.isTakenBy(instance)))
                                .toList())
                        .orElse(List.of());
    }

    List<Step.Partition> destroying() {
        return surplus().stream()
                .map(instance -> {
                    boolean compute = !instance.computeInstances().isEmpty();
                    return step(
                            Work.DESTROY_INSTANCE,
                            instance.profile(),
                            "destroy " + (compute ? "the compute instances of " : "") + "MIG instance " + instance.id(),
                            "mig",
                            "-i",
                            gpu,
                            compute ? "-dci" : "-dgi",
                            "-gi",
                            instance.id());
                })
                .toList();
    }

    /**
     * Only the GPU knows whether it needs a reset: it then leaves the mode pending.
     *
     * @param resetTogether this GPU, and any that one command must reset with it
     */
    List<Step.Partition> switching(List<PciAddress> resetTogether) {
        var word = isWanted() ? "enabled" : "disabled";
        if (mig.pending() != isWanted()) {
            return List.of(
                    step(Work.SET_MODE, word, "set the MIG mode to " + word, "-i", gpu, "-mig", isWanted() ? 1 : 0));
        }
        var addresses = String.join(
                ",", resetTogether.stream().map(PciAddress::toString).toList());
        return changesMode()
                ? List.of(step(Work.RESET, "", "apply the pending MIG mode by a reset", "-r", "-i", addresses))
                : List.of();
    }

    List<Step.Partition> creating() {
        var places = places();
        if (wanted != null && isWanted() && (!mig.enabled() || places.isEmpty())) {
            return List.of(new Step.Partition(Work.CREATE_INSTANCE, gpu, Messages.counts(wanted), null));
        }
        return places.orElse(List.of()).stream()
                .map(place -> {
                    var name = place.profile().name();
                    var there =
                            mig.instances().stream().filter(place::isTakenBy).findFirst();
                    if (there.isEmpty()) {
                        return Optional.of(step(
                                Work.CREATE_INSTANCE,
                                name,
                                "create MIG instance " + name + " at slice " + place.start(),
                                "mig",
                                "-i",
                                gpu,
                                "-cgi",
                                place.profile().id() + ":" + place.start(),
                                "-C"));
                    }
                    return there.filter(instance -> instance.computeInstances().isEmpty())
                            .map(instance -> step(
                                    Work.CREATE_INSTANCE,
                                    name,
                                    "create the compute instance of MIG instance " + instance.id(),
                                    "mig",
                                    "-i",
                                    gpu,
                                    "-cci",
                                    "-gi",
                                    instance.id()));
                })
                .flatMap(Optional::stream)
                .toList();
    }

    private boolean isWanted() {
        return wanted == null || !wanted.isEmpty();
    }

    private Optional<List<MigGeometry.Place>> places() {
        return wanted == null ? Optional.empty() : MigGeometry.fit(wanted, mig.profiles(), mig.instances());
    }

    private Step.Partition step(Work work, String parts, String what, Object... arguments) {
        return new Step.Partition(
                work,
                gpu,
                parts,
                new HostWrite.RunTool(
                        what + " on " + gpu,
                        driverRoot,
                        gpu,
                        Nvidia.SMI,
                        Stream.of(arguments).map(String::valueOf).toList()));
    }
}
