package dev.gpunode.core.plan.partition;

import dev.gpunode.api.Messages;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.nvidia.MigInstance;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.plan.step.GpuDisruption;
import dev.gpunode.core.plan.step.GpuDisruption.Impact;
import dev.gpunode.core.plan.step.HostWrite;
import dev.gpunode.core.plan.step.Step;
import dev.gpunode.core.plan.step.Step.Partition.Work;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Plans the steps from the current MIG mode and instances of a GPU to the wanted ones.
 *
 * @param enabled the wanted mode
 * @param wanted empty while the GPU has not said which instances its vGPUs need
 */
public record MigSteps(
        PciAddress gpu, String driverRoot, Mig.Capable mig, boolean enabled, Optional<Map<String, Integer>> wanted) {
    public boolean changesMode() {
        return mig.enabled() != enabled || mig.pending() != enabled;
    }

    /** Returns the instances to destroy. There are none if the wanted ones do not fit, because a refusal must cost nothing. */
    public List<MigInstance> surplus() {
        var places = mig.instances().isEmpty() ? null : places().orElse(null);
        return mig.instances().stream()
                .filter(instance -> places != null && places.stream().noneMatch(place -> place.isTakenBy(instance)))
                .toList();
    }

    public List<Step.Partition> destroying() {
        var steps = new ArrayList<Step.Partition>();
        for (var instance : surplus()) {
            boolean compute = !instance.computeInstances().isEmpty();
            var what = "destroy " + (compute ? "the compute instances of " : "") + "MIG instance " + instance.id();
            var write = smi(what, "mig", "-i", gpu, compute ? "-dci" : "-dgi", "-gi", instance.id());
            var disruption = GpuDisruption.of(Impact.INSTANCES_DESTROYED, gpu);
            steps.add(Step.Partition.of(Work.DESTROY_INSTANCE, gpu, instance.profile(), write, disruption));
        }
        return steps;
    }

    /**
     * Only the GPU knows whether it needs a reset. If it does, it leaves the new mode pending.
     *
     * @param resetTogether gives this GPU, and any others that the same command must reset
     */
    public List<Step.Partition> switching(Supplier<List<PciAddress>> resetTogether) {
        if (!changesMode()) {
            return List.of();
        }
        var disruption = GpuDisruption.of(Impact.RECONFIGURED, gpu);
        if (mig.pending() != enabled) {
            var mode = enabled ? "enabled" : "disabled";
            var write = smi("set the MIG mode to " + mode, "-i", gpu, "-mig", enabled ? 1 : 0);
            return List.of(Step.Partition.of(Work.SET_MODE, gpu, mode, write, disruption));
        }
        var addresses = resetTogether.get().stream().map(PciAddress::toString).collect(Collectors.joining(","));
        var write = smi("apply the pending MIG mode by a reset", "-r", "-i", addresses);
        return List.of(Step.Partition.of(Work.RESET, gpu, "", write, disruption));
    }

    public List<Step.Partition> creating() {
        var places = places();
        if (wanted.isPresent() && enabled && (!mig.enabled() || places.isEmpty())) {
            var parts = Messages.counts(wanted.get());
            return List.of(Step.Partition.pending(Work.CREATE_INSTANCE, gpu, parts, GpuDisruption.NONE));
        }
        var steps = new ArrayList<Step.Partition>();
        for (var place : places.orElse(List.of())) {
            var name = place.profile().name();
            creation(place)
                    .ifPresent(write ->
                            steps.add(Step.Partition.of(Work.CREATE_INSTANCE, gpu, name, write, GpuDisruption.NONE)));
        }
        return steps;
    }

    private Optional<HostWrite> creation(MigGeometry.Place place) {
        var existing = mig.instances().stream().filter(place::isTakenBy).findFirst();
        if (existing.isEmpty()) {
            var what = "create MIG instance " + place.profile().name() + " at slice " + place.start();
            return Optional.of(
                    smi(what, "mig", "-i", gpu, "-cgi", place.profile().id() + ":" + place.start(), "-C"));
        }
        var empty = existing.filter(instance -> instance.computeInstances().isEmpty())
                .map(MigInstance::id);
        return empty.map(
                id -> smi("create the compute instance of MIG instance " + id, "mig", "-i", gpu, "-cci", "-gi", id));
    }

    private Optional<List<MigGeometry.Place>> places() {
        return wanted.flatMap(instances -> MigGeometry.fit(instances, mig.profiles(), mig.instances()));
    }

    private HostWrite smi(String what, Object... arguments) {
        var words = Stream.of(arguments).map(String::valueOf).toList();
        return new HostWrite.RunTool(what + " on " + gpu, driverRoot, gpu, Nvidia.SMI, words);
    }
}
