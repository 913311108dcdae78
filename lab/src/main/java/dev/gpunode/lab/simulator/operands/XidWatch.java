package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.ContainerHost;
import dev.gpunode.lab.simulator.host.Gpu;
import dev.gpunode.lab.simulator.host.Xid;
import java.util.List;
import java.util.Set;

/** Passes on the Xids that occur while a program runs. It knows none from before its start. */
final class XidWatch {
    /** The errors of applications. Source: getDisabledHealthCheckXids in k8s-device-plugin, internal/rm/health.go. */
    private static final Set<Integer> IGNORED = Set.of(13, 31, 43, 45, 68, 109);

    private final ContainerHost host;
    private int seen;

    XidWatch(ContainerHost host) {
        this.host = host;
        seen = host.xids().size();
    }

    /** The working GPUs that have had a critical Xid since the last call. */
    List<Gpu> newlyUnhealthy() {
        var xids = host.xids();
        if (xids.size() <= seen) {
            return List.of();
        }
        var addresses = xids.stream()
                .skip(seen)
                .filter(xid -> !IGNORED.contains(xid.code()))
                .map(Xid::address)
                .toList();
        seen = xids.size();
        return host.gpus().stream()
                .filter(gpu -> addresses.contains(gpu.address()))
                .toList();
    }
}
