package dev.gpunode.lab.sweep;

import java.util.function.Consumer;

/**
 * The kinds of change in which every write is a crash point. The node has labels that an admin has set and, except in a
 * first setup, a workload.
 */
enum Transition {
    FIRST_PASSTHROUGH(Fleet.BARE, null, Target.PASSTHROUGH),
    FIRST_DRIVER(Fleet.BARE, null, Target.OLD_DRIVER),
    FIRST_PLUGINS(Fleet.HOST_DRIVER, null, Target.HOST_CONTAINERS),
    TAKEOVER(Fleet.HOST_DRIVER, Target.HOST_CONTAINERS, Target.PASSTHROUGH),
    GIVE_BACK(Fleet.HOST_DRIVER, Target.PASSTHROUGH, Target.HOST_CONTAINERS),
    SPLIT(Fleet.HOST_DRIVER, Target.HOST_CONTAINERS, Target.HOST_SPLIT),
    SPLIT_UNDER_MANAGED_DRIVER(Fleet.BARE, Target.OLD_DRIVER, Target.MANAGED_SPLIT),
    UNSPLIT(Fleet.BARE, Target.MANAGED_SPLIT, Target.OLD_DRIVER),
    ADD_ON(Fleet.HOST_DRIVER, Target.HOST_CONTAINERS, Target.HOST_MONITORED),
    DRIVER_UPGRADE(Fleet.BARE, Target.OLD_DRIVER, Target.NEW_DRIVER),
    DRIVER_ROLLBACK(Fleet.BARE, Target.OLD_DRIVER, Target.BROKEN_DRIVER),
    DRIVER_TEARDOWN(Fleet.BARE, Target.OLD_DRIVER, Target.PASSTHROUGH),
    PASSTHROUGH_TO_DRIVER(Fleet.BARE, Target.PASSTHROUGH, Target.NEW_DRIVER),
    FIRST_MDEVS(Fleet.MDEV, null, Target.BIG_VGPUS),
    MDEV_TYPE(Fleet.MDEV, Target.BIG_VGPUS, Target.SMALL_VGPUS),
    MDEVS_TO_PASSTHROUGH(Fleet.MDEV, Target.SMALL_VGPUS, Target.PASSTHROUGH),
    VGPU_MANAGER_UPGRADE(Fleet.MDEV, Target.SMALL_VGPUS, Target.NEW_VGPU_MANAGER),
    DRIVER_TO_VENDOR_VGPUS(Fleet.VENDOR_VFIO, Target.OLD_DRIVER, Target.SMALL_VGPUS),
    VENDOR_VGPU_TYPE(Fleet.VENDOR_VFIO, Target.SMALL_VGPUS, Target.BIG_VGPUS),
    VENDOR_VGPUS_TO_DRIVER(Fleet.VENDOR_VFIO, Target.BIG_VGPUS, Target.OLD_DRIVER),
    MIG_ON(Fleet.H100, Target.HOST_CONTAINERS, Target.MIG_HALVES),
    MIG_LAYOUT(Fleet.H100, Target.MIG_HALVES, Target.MIG_ON_ONE),
    MIG_ON_BY_RESET(Fleet.A100, Target.HOST_CONTAINERS, Target.MIG_WITH_RESET),
    MIG_TO_PASSTHROUGH(Fleet.A100, Target.MIG_WITH_RESET, Target.PASSTHROUGH),
    MIG_ON_BY_RESET_OF_ALL_PEERS(Fleet.SWITCHED_A100, Target.HOST_CONTAINERS, Target.MIG_WITH_RESET),
    SLICED_TO_MIG_VGPUS(Fleet.RTX_PRO_6000, Target.SLICED_VGPUS, Target.SHARING_VGPUS),
    TIME_SLICING_ON(Fleet.SHARED, Target.HOST_CONTAINERS, Target.SLICED_BY_4),
    MORE_REPLICAS(Fleet.SHARED, Target.SLICED_BY_2, Target.SLICED_BY_4),
    FEWER_REPLICAS(Fleet.SHARED, Target.SLICED_BY_4, Target.SLICED_BY_3),
    FEWER_REPLICAS_THAN_PODS(Fleet.SHARED, Target.SLICED_BY_4, Target.SLICED_BY_2),
    SHARING_OFF(Fleet.SHARED, Target.SLICED_BY_2, Target.HOST_CONTAINERS),
    TIME_SLICED_MIG(Fleet.SHARED_H100, Target.MIG_HALVES, Target.SLICED_MIG),
    MPS_ON(Fleet.SHARED, Target.HOST_CONTAINERS, Target.MPS_BY_2),
    MPS_REPLICAS(Fleet.SHARED, Target.MPS_BY_2, Target.MPS_BY_4),
    MPS_OFF(Fleet.SHARED, Target.MPS_BY_2, Target.HOST_CONTAINERS),
    DRIVER_UPGRADE_UNDER_MPS(Fleet.NETWORKED, Target.MPS_ON_OLD_DRIVER, Target.MPS_ON_NEW_DRIVER),
    CONFIG_MAP_EDIT(Fleet.CONFIGURED, Target.FIRST_REPOSITORY, Target.SECOND_REPOSITORY),
    CONFIG_MAP_ROLLBACK(Fleet.CONFIGURED, Target.FIRST_REPOSITORY, Target.BROKEN_REPOSITORY),
    GPU_DIRECT_ON(Fleet.NETWORKED, Target.OLD_DRIVER, Target.OLD_GPU_DIRECT),
    GPU_DIRECT_UPGRADE(Fleet.NETWORKED, Target.OLD_GPU_DIRECT, Target.NEW_GPU_DIRECT),
    FAILING_WORKLOAD(Fleet.SHARED, Target.HOST_CONTAINERS, Target.FAILING_WORKLOAD),
    LEAVE_AND_KEEP(Fleet.BARE, Target.OLD_DRIVER, World::leave),
    RESTORE_FROM_PASSTHROUGH(Fleet.HOST_DRIVER, Target.PASSTHROUGH, World::leave),
    RESTORE_FROM_DRIVER(Fleet.BARE, Target.MANAGED_SPLIT, World::leave),
    RESTORE_FROM_MIG(Fleet.H100, Target.MIG_ON_ONE, World::leave),
    PUT_BACK_AFTER_REBOOT(
            Fleet.HOST_DRIVER, Target.HOST_SPLIT, world -> world.nodes.get(0).reboot(Timeline.SECOND)),
    DRIVER_CRASH(
            Fleet.BARE, Target.OLD_DRIVER, world -> world.nodes.get(0).kubelet.kill("gpunode-driver", Timeline.SECOND)),
    RESET(Fleet.HOST_DRIVER, Target.HOST_CONTAINERS, Repair.RESET),
    RESET_UNDER_MANAGED_DRIVER(Fleet.BARE, Target.OLD_DRIVER, Repair.RESET),
    RESET_WITH_MIG(Fleet.H100, Target.MIG_HALVES, Repair.RESET),
    RESET_WITH_VGPUS(Fleet.MDEV, Target.SMALL_VGPUS, Repair.RESET),
    RESET_THEN_REBOOT(Fleet.HOST_DRIVER, Target.HOST_CONTAINERS, Repair.RESET_THEN_REBOOT),
    REBOOT_FOR_LOST_GPU(Fleet.BARE, Target.OLD_DRIVER, Repair.REBOOT),
    REBOOT_ON_REQUEST(Fleet.HOST_DRIVER, Target.HOST_SPLIT, Repair.REQUESTED_REBOOT),
    REBOOT_FOR_MIG_MODE(Fleet.A100_WITHOUT_RESET, Target.HOST_CONTAINERS, Repair.REBOOT_FOR_MIG_MODE),
    SOAK_ROLLBACK(Fleet.BARE, Target.OLD_DRIVER, Repair.SOAK_ROLLBACK),
    TO_DRA(Fleet.DRA, Target.NEW_DRIVER, Target.DRA),
    FROM_DRA(Fleet.DRA, Target.DRA, Target.NEW_DRIVER),
    DRA_ROLLBACK(Fleet.DRA, Target.NEW_DRIVER, Target.PARTIAL_DRA),
    DRIVER_UPGRADE_UNDER_DRA(Fleet.DRA, Target.DRA, Target.DRA_ON_NEWER_DRIVER),
    RESET_UNDER_DRA(Fleet.DRA, Target.DRA, Repair.RESET);

    final Fleet fleet;
    /** Null for a node that gpunode has never seen. */
    final Target from;

    final Consumer<World> trigger;

    /** Null for a transition that is not about health. */
    final Repair repair;

    Transition(Fleet fleet, Target from, Target to) {
        this(fleet, from, world -> world.apply(to, RolloutSettings.ONE_BY_ONE));
    }

    Transition(Fleet fleet, Target from, Consumer<World> trigger) {
        this(fleet, from, trigger, null);
    }

    Transition(Fleet fleet, Target from, Repair repair) {
        this(fleet, from, repair::trigger, repair);
    }

    Transition(Fleet fleet, Target from, Consumer<World> trigger, Repair repair) {
        this.repair = repair;
        this.fleet = fleet;
        this.from = from;
        this.trigger = trigger;
    }
}
