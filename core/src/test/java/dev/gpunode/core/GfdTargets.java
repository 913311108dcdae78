package dev.gpunode.core;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import java.util.List;

/** The targets of a node whose GPUs are for containers, for tests of its labels. */
public final class GfdTargets {
    public static final PciAddress GPU = PciAddress.parse("41:00.0");
    public static final DeviceId L40S = DeviceId.parse("26b9");

    private GfdTargets() {}

    /** A target that runs GPU Feature Discovery, unless the policy turns that off. */
    public static ResolvedTarget containers(Assignment assignment) {
        var card = ResolvedTarget.Card.fromPolicy(GPU, L40S, Workload.CONTAINER, List.of());
        var stack = TestApi.stack(
                Source.HOST,
                "/",
                Source.HOST,
                false,
                false,
                "containerd",
                "/etc/config.toml",
                "/run/c.sock",
                null,
                null);
        return ResolvedTarget.draft(assignment, List.of(card), stack);
    }
}
