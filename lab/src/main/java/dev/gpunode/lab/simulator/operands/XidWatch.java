package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.ContainerHost;
import dev.gpunode.lab.simulator.host.Gpu;
import dev.gpunode.lab.simulator.host.Xid;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Passes on the Xids that occur while a program runs. It knows none from before its start. */
final class XidWatch {
    /** The errors of applications. Source: getDisabledHealthCheckXids in k8s-device-plugin, internal/rm/health.go. */
    private static final Set<Integer> IGNORED = Set.of(13, 31, 43, 45, 68, 109);

    private final ContainerHost host;
    private final Set<String> disabled;
    private final Set<String> enabled;
    private int seen;

    XidWatch(SimulatedOperand operand) {
        host = operand.host;
        disabled = listIn(operand, "DP_DISABLE_HEALTHCHECKS");
        enabled = listIn(operand, "DP_ENABLE_HEALTHCHECKS");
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
                .filter(xid -> isCritical(xid.code()))
                .map(Xid::address)
                .toList();
        seen = xids.size();
        return host.gpus().stream()
                .filter(gpu -> addresses.contains(gpu.address()))
                .toList();
    }

    private boolean isCritical(int code) {
        return names(enabled, code) || !(names(disabled, code) || IGNORED.contains(code));
    }

    private static boolean names(Set<String> list, int code) {
        return list.contains(String.valueOf(code)) || list.contains("all") || list.contains("xids");
    }

    private static Set<String> listIn(SimulatedOperand operand, String variable) {
        return Stream.of(operand.variable(variable)
                        .orElse("")
                        .toLowerCase(Locale.ROOT)
                        .split(",", -1))
                .map(String::strip)
                .collect(Collectors.toSet());
    }
}
