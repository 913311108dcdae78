package dev.gpunode.core.plan.partition;

import dev.gpunode.api.Messages;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.ResolvedTarget.Card;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.DriverContainer.Running;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.nvidia.MigProfile;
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

/**
 * Plans the steps from the current partitions of one GPU to the wanted ones. The layers are the MIG mode, the virtual
 * functions, the MIG instances and the vGPUs. The driver cannot change a layer while a later one exists.
 */
public record PartitionPlanner(PciFunction gpu, GpuPartitioning wanted, Host host, DeviceUsage usage) {
    /** Returns a planner for each GPU that is present and whose partitions are managed. */
    public static List<PartitionPlanner> of(List<DriverBinding> bindings, Host host, DeviceUsage usage) {
        var planners = new ArrayList<PartitionPlanner>();
        for (var binding : bindings) {
            var wanted = binding.division();
            if (wanted != null) {
                host.find(binding).ifPresent(gpu -> planners.add(new PartitionPlanner(gpu, wanted, host, usage)));
            }
        }
        return planners;
    }

    /** Does the same for questions whose answers do not depend on which vGPUs are in use. */
    public static List<PartitionPlanner> of(List<Card> cards, Host host) {
        return of(host.bindingsOf(cards), host, DeviceUsage.NOTHING);
    }

    /** Returns the current partitions, in the layers that the wanted partitioning would change. */
    public GpuPartitioning present() {
        var mig = host.migOf(gpu) instanceof Mig.Capable capable ? capable.counts() : Map.<String, Integer>of();
        boolean setsVgpus = wanted.vgpu() != null;
        return new GpuPartitioning(
                setsMig() ? mig : null, setsVgpus ? vgpus().counts() : null, setsVgpus && vgpus().functions() > 0);
    }

    /** Returns no steps while the GPU has no working driver. */
    public List<Step.Partition> steps() {
        var root = host.toolsFor(gpu).orElse(null);
        if (root == null) {
            return List.of();
        }
        var mig = mig();
        var surplus = surplusVgpus();
        var steps = new ArrayList<>(vgpuSteps().removing(surplus));
        mig.ifPresent(it -> steps.addAll(it.destroying()));
        if (disablesFunctions()) {
            steps.add(sriovManage(root, Work.DISABLE_FUNCTIONS));
        }
        steps.addAll(mig.map(it -> it.switching(this::resetTogether)).orElseGet(this::pendingMode));
        if (enablesFunctions()) {
            steps.add(sriovManage(root, Work.ENABLE_FUNCTIONS));
        }
        steps.addAll(mig.map(MigSteps::creating).orElseGet(() -> pendingInstances(GpuDisruption.NONE)));
        steps.addAll(vgpuSteps().creating(surplus));
        return steps;
    }

    /** Returns what must be created when a new driver has the GPU. What it will have to remove first is not known yet. */
    public List<Step.Partition> stepsOfNextDriver() {
        var drained = GpuDisruption.of(Impact.DRAINED, gpu.address());
        var steps = new ArrayList<>(pendingInstances(drained));
        if (!wanted.vgpus().isEmpty()) {
            steps.add(
                    Step.Partition.pending(Work.CREATE_VGPU, gpu.address(), Messages.counts(wanted.vgpus()), drained));
        }
        return steps;
    }

    public boolean hasDriver() {
        return host.toolsFor(gpu).isPresent();
    }

    public boolean isDone() {
        return hasDriver() ? steps().isEmpty() : !wanted.hasPartitions();
    }

    public boolean changesMode() {
        return mig().filter(MigSteps::changesMode).isPresent();
    }

    public boolean changesFunctions() {
        return hasDriver() && (disablesFunctions() || enablesFunctions());
    }

    public boolean hasUnwantedFunctions() {
        return wanted.vgpu() != null && !wanted.virtualFunctions() && gpu.virtualFunctions() > 0;
    }

    /** Whether more virtual functions are needed. Enabling more removes the vGPUs, so it is avoided while there are enough. */
    public boolean lacksFunctions() {
        var vgpus = vgpus();
        return wanted.virtualFunctions()
                && vgpus.functions() < vgpus.neededFunctions()
                && (vgpus.instances().isEmpty() || vgpus.functions() < GpuPartitioning.total(wanted.vgpus()));
    }

    /** Whether the wanted vGPUs are on MIG instances. */
    public boolean isMigBacked() {
        return !wanted.vgpus().isEmpty() && wanted.vgpus().keySet().stream().anyMatch(backing()::isNeededBy);
    }

    public Vgpus vgpus() {
        return host.vgpusOf(gpu);
    }

    /** Returns the wanted MIG instances, or empty while they depend on something that the GPU has not reported yet. */
    Optional<Map<String, Integer>> instances() {
        return wanted.instances().isEmpty() && isMigBacked()
                ? backing().instancesFor(wanted.vgpus())
                : Optional.of(wanted.instances());
    }

    MigBacking backing() {
        return new MigBacking(vgpus().types(), host.migOf(gpu).profilesOf(gpu));
    }

    /** Behind NVSwitches, an A100 can be reset alone only while Fabric Manager runs. Otherwise all are reset together. */
    private List<PciAddress> resetTogether() {
        // A driver container keeps Fabric Manager running. The host's own is stopped for a change of the MIG mode.
        boolean hasManager =
                host.container().running() != Running.NO && !host.modules().containsKey(Nvidia.VGPU_MODULE);
        if (hasManager
                || !MigProfile.isStoredOn(gpu.id())
                || host.functions().stream().noneMatch(PciFunction::isNvSwitch)) {
            return List.of(gpu.address());
        }
        return PciFunction.addresses(
                host.select(peer -> peer.isOn(Nvidia.DRIVER) && peer.id().equals(gpu.id())));
    }

    private List<Vgpus.Instance> surplusVgpus() {
        if (wanted.vgpu() == null || vgpus().instances().isEmpty()) {
            return List.of();
        }
        var mig = mig();
        var destroyed = mig.map(MigSteps::surplus).orElse(List.of());
        var backing = backing();
        // The driver chooses the instance of each vGPU. If one size finds no room, the other sizes must be created
        // again.
        boolean hasAllInstances = mig.filter(it -> it.creating().isEmpty()).isPresent();
        var withoutRoom = hasAllInstances ? vgpuSteps().withoutRoom() : List.<String>of();
        boolean all = changesMode() || changesFunctions();
        return vgpuSteps()
                .surplus(type -> all
                        || destroyed.stream().anyMatch(instance -> backing.mayBeOn(type, instance.profile()))
                        || withoutRoom.stream().anyMatch(other -> backing.mayCrowdOut(type, other)));
    }

    private boolean setsMig() {
        return wanted.mig() != null || isMigBacked();
    }

    private boolean disablesFunctions() {
        return wanted.vgpu() != null && gpu.virtualFunctions() > 0 && (!wanted.virtualFunctions() || changesMode());
    }

    private boolean enablesFunctions() {
        return lacksFunctions() || (wanted.virtualFunctions() && disablesFunctions());
    }

    private Step.Partition sriovManage(String root, Work work) {
        var address = gpu.address();
        boolean enable = work == Work.ENABLE_FUNCTIONS;
        var description = "turn " + (enable ? "on" : "off") + " the virtual functions of " + address;
        var arguments = List.of(enable ? "-e" : "-d", address.toString());
        var write = new HostWrite.RunTool(description, root, address, Nvidia.SRIOV_MANAGE, arguments);
        return Step.Partition.of(work, address, "", write, GpuDisruption.of(Impact.RECONFIGURED, address));
    }

    /** An unreadable MIG mode may be on. The unbind lock hides a GPU from nvidia-smi, but is taken only after the mode is off. */
    private List<Step.Partition> pendingMode() {
        boolean wantsOff = wanted.mig() != null
                && wanted.vgpu() == null
                && wanted.instances().isEmpty();
        boolean locked = usage.unbindLocks().getOrDefault(gpu.address(), false);
        boolean unknown = wantsOff && host.migOf(gpu) instanceof Mig.Unreadable && !locked;
        return unknown
                ? List.of(Step.Partition.pending(Work.SET_MODE, gpu.address(), "MIG disabled", GpuDisruption.NONE))
                : List.of();
    }

    private List<Step.Partition> pendingInstances(GpuDisruption disruption) {
        var parts = Messages.counts(instances().orElse(Map.of()));
        return parts.isEmpty()
                ? List.of()
                : List.of(Step.Partition.pending(Work.CREATE_INSTANCE, gpu.address(), parts, disruption));
    }

    private Optional<MigSteps> mig() {
        if (!(host.migOf(gpu) instanceof Mig.Capable capable) || !setsMig()) {
            return Optional.empty();
        }
        var mig = vgpus().instances().isEmpty() ? capable : capable.asWhole();
        boolean enabled = isMigBacked() || !wanted.instances().isEmpty();
        return host.toolsFor(gpu).map(root -> new MigSteps(gpu.address(), root, mig, enabled, instances()));
    }

    private VgpuSteps vgpuSteps() {
        return new VgpuSteps(gpu.address(), vgpus(), wanted.vgpus(), usage);
    }
}
