package dev.gpunode.lab.sweep;

import dev.gpunode.lab.simulator.host.CardModel;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.Preset;
import java.util.List;

/** A kind of host, and the targets that suit it. The first target can always be reached. */
record Fleet(Hardware hardware, boolean hasOwnDriver, List<Target> targets) {
    static final List<String> GPUS = List.of("0000:41:00.0", "0000:81:00.0");

    static final Fleet BARE = new Fleet(
            Preset.CLEAN.hardware(),
            false,
            List.of(
                    Target.OLD_DRIVER,
                    Target.NEW_DRIVER,
                    Target.PASSTHROUGH,
                    Target.MANAGED_SPLIT,
                    Target.BROKEN_DRIVER,
                    Target.USELESS_DRIVER,
                    Target.MISSING_IMAGE));
    static final Fleet HOST_DRIVER = new Fleet(
            Preset.HOST_DRIVER.hardware(),
            true,
            List.of(
                    Target.HOST_CONTAINERS,
                    Target.PASSTHROUGH,
                    Target.HOST_SPLIT,
                    Target.HOST_MONITORED,
                    Target.CRASHING_PLUGIN));
    static final Fleet MDEV = new Fleet(
            Preset.MDEV.hardware(),
            false,
            List.of(
                    Target.SMALL_VGPUS,
                    Target.BIG_VGPUS,
                    Target.NEW_VGPU_MANAGER,
                    Target.PASSTHROUGH,
                    Target.OLD_DRIVER));
    static final Fleet VENDOR_VFIO = new Fleet(Preset.VENDOR_VFIO.hardware(), false, MDEV.targets);
    static final Fleet RTX_PRO_6000 = new Fleet(
            Preset.VENDOR_VFIO.hardware().withModel(CardModel.RTX_PRO_6000),
            false,
            List.of(Target.SLICED_VGPUS, Target.SHARING_VGPUS, Target.MIXED_VGPUS, Target.PASSTHROUGH));
    static final Fleet SWITCHED_A100 = new Fleet(
            Preset.MIG.hardware().withModel(CardModel.A100).withNvSwitch(),
            true,
            List.of(Target.HOST_CONTAINERS, Target.MIG_WITH_RESET, Target.PASSTHROUGH));
    static final Fleet H100 = new Fleet(
            Preset.MIG.hardware(),
            true,
            List.of(Target.HOST_CONTAINERS, Target.MIG_HALVES, Target.MIG_ON_ONE, Target.PASSTHROUGH));
    static final Fleet SHARED = new Fleet(
            Preset.HOST_DRIVER.hardware(),
            true,
            List.of(
                    Target.HOST_CONTAINERS,
                    Target.SLICED_BY_2,
                    Target.SLICED_BY_4,
                    Target.SLICED_AND_RENAMED,
                    Target.MPS_BY_2,
                    Target.MPS_BY_4,
                    Target.PASSTHROUGH,
                    Target.FAILING_WORKLOAD));
    static final Fleet SHARED_H100 = new Fleet(
            Preset.MIG.hardware(),
            true,
            List.of(Target.MIG_HALVES, Target.SLICED_MIG, Target.SLICED_BY_3, Target.SLICED_BY_4));
    static final Fleet CONFIGURED = new Fleet(
            Preset.RDMA.hardware(),
            false,
            List.of(
                    Target.OLD_DRIVER,
                    Target.FIRST_REPOSITORY,
                    Target.SECOND_REPOSITORY,
                    Target.MPS_ON_OLD_DRIVER,
                    Target.BROKEN_REPOSITORY));
    static final Fleet NETWORKED = new Fleet(
            Preset.RDMA.hardware(),
            false,
            List.of(
                    Target.OLD_DRIVER,
                    Target.OLD_GPU_DIRECT,
                    Target.NEW_GPU_DIRECT,
                    Target.MPS_ON_OLD_DRIVER,
                    Target.MPS_ON_NEW_DRIVER,
                    Target.PASSTHROUGH));
    static final Fleet A100 = new Fleet(
            Preset.MIG.hardware().withModel(CardModel.A100),
            true,
            List.of(Target.HOST_CONTAINERS, Target.MIG_WITH_RESET, Target.PASSTHROUGH));

    /** As in a virtual machine, only a reboot changes the MIG mode. */
    static final Fleet A100_WITHOUT_RESET =
            new Fleet(A100.hardware.with(Hardware.Trait.NO_GPU_RESET), true, A100.targets);

    static final Fleet DRA = new Fleet(
            Preset.CLEAN.hardware().withModel(CardModel.H100),
            false,
            List.of(
                    Target.NEW_DRIVER,
                    Target.OLD_DRIVER,
                    Target.DRA,
                    Target.DRA_ON_NEWER_DRIVER,
                    Target.NEWER_DRA_DRIVER,
                    Target.DRA_WITH_MIG,
                    Target.DRA_SPLIT,
                    Target.PASSTHROUGH,
                    Target.PARTIAL_DRA,
                    Target.FAULTY_DRA));

    boolean hasDra() {
        return targets == DRA.targets;
    }
}
