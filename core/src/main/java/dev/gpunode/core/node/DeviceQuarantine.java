package dev.gpunode.core.node;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.cluster.DeviceTaints;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.fleet.ManagedNode;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** Quarantines single GPUs of a DRA node with DeviceTaintRules, where the cluster has them. The node's other GPUs stay available. */
record DeviceQuarantine(NodeView node, List<String> devices) {

    /** There are no devices unless the DRA driver has published every faulty GPU. A faulty NVSwitch concerns the whole node. */
    static DeviceQuarantine of(ManagedNode managed, List<PciAddress> faulty) {
        var gpus = managed.report().map(AgentReport::gpus).orElse(List.of());
        var names = new TreeSet<String>();
        for (var address : faulty) {
            var own = gpus.stream()
                    .filter(gpu -> gpu.address().equals(address))
                    .findFirst()
                    .map(GpuInfo::draDevices);
            if (own.isEmpty()) {
                return new DeviceQuarantine(managed.node(), List.of());
            }
            names.addAll(own.get());
        }
        return new DeviceQuarantine(managed.node(), List.copyOf(names));
    }

    /** Whether the rules take the place of the node's taint. */
    boolean isEnough() {
        return !devices.isEmpty() && !DeviceTaints.UNAVAILABLE.equals(recorded());
    }

    /** The annotation is set before any rule is created, so that no crash can leave a rule of which the operator does not know. */
    Optional<NodeAction> update(Instant now) {
        var recorded = recorded();
        boolean refused = devices.isEmpty()
                ? DeviceTaints.nextRetry(node, now).isPresent()
                : DeviceTaints.UNAVAILABLE.equals(recorded);
        if (Objects.equals(recorded, DeviceTaints.valueFor(devices)) || refused) {
            return Optional.empty();
        }
        var mark = NodeChange.NONE.annotate(WellKnownKeys.TAINTED_DEVICES, DeviceTaints.CHANGING);
        return Optional.of(
                DeviceTaints.CHANGING.equals(recorded)
                        ? new NodeAction.TaintDevices(devices)
                        : new NodeAction.PatchNode(mark, "change the DeviceTaintRules"));
    }

    private @Nullable String recorded() {
        return node.annotations().get(WellKnownKeys.TAINTED_DEVICES);
    }
}
