package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.plan.Step.Partition.Work;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The way from how one GPU is divided to how it should be. The layers are the MIG mode, the virtual functions, the MIG
 * instances and the vGPUs, and the driver changes none while a later one exists.
 */
public record PartitionPlanner(PciFunction gpu, GpuPartitioning wanted, Host host, DeviceUsage usage) {
    /** For each GPU of these that is there and has a division. */
    static List<PartitionPlanner> of(List<DriverBinding> bindings, Host host, DeviceUsage usage) {
        return bindings.stream()
                .map(binding -> Optional.ofNullable(binding.division())
                        .flatMap(wanted ->
                                host.find(binding).map(gpu -> new PartitionPlanner(gpu, wanted, host, usage))))
                .flatMap(Optional::stream)
                .toList();
    }

    /** How the GPU is divided now, in the respects that the wanted division would change. */
    public GpuPartitioning present() {
        var mig = host.migOf(gpu) instanceof Mig.Capable capable ? capable.counts() : Map.<String, Integer>of();
        return new GpuPartitioning(
                setsMig() ? mig : null,
                wanted.vgpu() == null ? null : vgpus().counts(),
                wanted.vgpu() != null && vgpus().functions() > 0);
    }

    /** None while the GPU has no working driver. */
    List<Step.Partition> steps() {
        var root = host.toolsFor(gpu).orElse(null);
        if (root == null) {
            return List.of();
        }
        var surplus = surplusVgpus();
        var mig = mig();
        return Stream.<List<Step.Partition>>of(
                        vgpuSteps().removing(surplus),
                        mig.map(MigSteps::destroying).orElse(List.of()),
                        turnsFunctionsOff() ? List.of(functions(root, false)) : List.of(),
                        mig.map(steps -> steps.switching(resetTogether().stream()
                                        .map(PciFunction::address)
                                        .toList()))
                                .orElseGet(this::awaitedMode),
                        turnsFunctionsOn() ? List.of(functions(root, true)) : List.of(),
                        mig.map(MigSteps::creating).orElseGet(this::awaitedInstances),
                        vgpuSteps().creating(surplus))
                .flatMap(Collection::stream)
                .toList();
    }

    /** What will have to be made once a new driver has the GPU. */
    List<Step.Partition> foreseen() {
        var vgpus = wanted.vgpus().isEmpty()
                ? List.<Step.Partition>of()
                : List.of(new Step.Partition(Work.CREATE_VGPU, gpu.address(), Messages.counts(wanted.vgpus()), null));
        return Stream.concat(awaitedInstances().stream(), vgpus.stream()).toList();
    }

    boolean isDone() {
        return host.toolsFor(gpu).isPresent() ? steps().isEmpty() : !wanted.hasPartitions();
    }

    boolean changesMode() {
        return mig().filter(MigSteps::changesMode).isPresent();
    }

    boolean changesFunctions() {
        return host.toolsFor(gpu).isPresent() && (turnsFunctionsOff() || turnsFunctionsOn());
    }

    /** The GPUs that a change of this one's mode resets. Behind NVSwitches, only Fabric Manager lets an A100 be reset alone. */
    List<PciFunction> resetTogether() {
        // A driver container runs it throughout. The host's own is stopped for a change of mode.
        boolean keepsFabricManager = host.container().running() != DriverContainer.Running.NO
                && !host.modules().containsKey(Nvidia.VGPU_MODULE);
        boolean switched = host.functions().stream().anyMatch(f -> Nvidia.isSwitch(f.id(), f.classCode()));
        return switched && !keepsFabricManager && MigProfile.isStoredOn(gpu.id())
                ? host.gpus().stream()
                        .filter(peer -> peer.id().equals(gpu.id()) && peer.isOn(Nvidia.DRIVER))
                        .toList()
                : List.of(gpu);
    }

    /** Whether the wanted vGPUs lie on MIG instances. */
    public boolean isMigBacked() {
        return !wanted.vgpus().isEmpty() && wanted.vgpus().keySet().stream().anyMatch(backing()::isNeededBy);
    }

    /** The MIG instances that are wanted. Empty while they depend on what the GPU has yet to say. */
    Optional<Map<String, Integer>> instances() {
        return wanted.instances().isEmpty() && isMigBacked()
                ? backing().instancesFor(wanted.vgpus())
                : Optional.of(wanted.instances());
    }

    MigBacking backing() {
        return new MigBacking(vgpus().types(), host.migOf(gpu).profilesOf(gpu));
    }

    boolean destroysInstances() {
        return mig().filter(steps -> !steps.surplus().isEmpty()).isPresent();
    }

    /** Whether every user of the GPU must leave. Adding parts disturbs none, and removing a vGPU only its own. */
    boolean takesWholeGpu() {
        return changesMode() || destroysInstances() || changesFunctions();
    }

    List<Vgpus.Instance> surplusVgpus() {
        if (wanted.vgpu() == null || vgpus().instances().isEmpty()) {
            return List.of();
        }
        var mig = mig();
        var lost = mig.map(MigSteps::surplus).orElse(List.of());
        var backing = backing();
        // The driver chooses each vGPU's instance, so a size that finds no room needs the other sizes to be made anew.
        var crowdedOut = mig.filter(steps -> steps.creating().isEmpty()).isPresent()
                ? vgpuSteps().withoutRoom()
                : List.<String>of();
        boolean all = changesMode() || changesFunctions();
        return vgpuSteps()
                .surplus(type -> all
                        || lost.stream().anyMatch(instance -> backing.mayLieOn(type, instance.profile()))
                        || crowdedOut.stream().anyMatch(other -> backing.mayCrowdOut(type, other)));
    }

    /** Whether the GPU has yet to show all the virtual functions that it should. */
    public boolean lacksFunctions() {
        // A GPU that has vGPUs has enough functions for them, and turning on more would take them away.
        return wanted.virtualFunctions()
                && vgpus().lacksFunctions()
                && (vgpus().instances().isEmpty() || vgpus().functions() < GpuPartitioning.total(wanted.vgpus()));
    }

    public Vgpus vgpus() {
        return host.vgpusOf(gpu);
    }

    private boolean setsMig() {
        return wanted.mig() != null || isMigBacked();
    }

    private boolean turnsFunctionsOff() {
        return wanted.vgpu() != null && gpu.virtualFunctions() > 0 && (!wanted.virtualFunctions() || changesMode());
    }

    private boolean turnsFunctionsOn() {
        return lacksFunctions() || (wanted.virtualFunctions() && turnsFunctionsOff());
    }

    private Step.Partition functions(String root, boolean enable) {
        var write = new HostWrite.RunTool(
                "turn " + (enable ? "on" : "off") + " the virtual functions of " + gpu.address(),
                root,
                gpu.address(),
                Nvidia.SRIOV_MANAGE,
                List.of(enable ? "-e" : "-d", gpu.address().toString()));
        return new Step.Partition(enable ? Work.ENABLE_FUNCTIONS : Work.DISABLE_FUNCTIONS, gpu.address(), "", write);
    }

    /** A mode that cannot be read is not known to be off. The unbind lock hides a GPU from nvidia-smi, but is taken only once it is. */
    List<Step.Partition> awaitedMode() {
        boolean unknown = wanted.mig() != null
                && wanted.vgpu() == null
                && wanted.instances().isEmpty()
                && host.migOf(gpu) instanceof Mig.Unreadable
                && !usage.unbindLocks().getOrDefault(gpu.address(), false);
        return unknown ? List.of(new Step.Partition(Work.SET_MODE, gpu.address(), "MIG disabled", null)) : List.of();
    }

    private List<Step.Partition> awaitedInstances() {
        var instances = instances().orElse(Map.of());
        return instances.isEmpty()
                ? List.of()
                : List.of(new Step.Partition(Work.CREATE_INSTANCE, gpu.address(), Messages.counts(instances), null));
    }

    private Optional<MigSteps> mig() {
        return host.migOf(gpu) instanceof Mig.Capable capable && setsMig()
                ? host.toolsFor(gpu)
                        .map(root -> new MigSteps(
                                gpu.address(),
                                root,
                                vgpus().instances().isEmpty() ? capable : capable.asWhole(),
                                instances().orElse(null)))
                : Optional.empty();
    }

    private VgpuSteps vgpuSteps() {
        return new VgpuSteps(gpu.address(), vgpus(), wanted.vgpus(), usage);
    }
}
