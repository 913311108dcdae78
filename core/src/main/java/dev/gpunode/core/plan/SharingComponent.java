package dev.gpunode.core.plan;

import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.Allocation;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.operand.SharingConfig;
import dev.gpunode.core.plan.step.GpuDisruption;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;

/** Checks time-slicing and MPS, and finds the pods that a change of them must evict. {@link OperandComponent} starts and stops the pods. */
final class SharingComponent implements Component {
    /** NVIDIA's MPS control daemon has this limit below compute capability 7.5. */
    private static final int MAX_MPS_REPLICAS_BEFORE_TURING = 16;

    private static final Comparator<Allocation> HIGHEST_REPLICA_FIRST = Comparator.comparing(
                    (Allocation device) -> -device.replica().orElse(0))
            .thenComparing(Allocation::id);

    @Override
    public List<StatusReason> preflight(Preflight preflight) {
        var sharing = preflight.policy().software().sharing();
        if (sharing == null || !sharing.usesMps()) {
            return List.of();
        }
        for (var gpu : preflight.gpus(Workload.CONTAINER)) {
            var subject = "GPU " + gpu.address() + " on " + preflight.where();
            if (preflight.host().migOf(gpu).inMigMode() && !setsMig(gpu, preflight)) {
                var message = subject
                        + " is in MIG mode, and MPS does not work there. Nothing was changed. Set spec.mig: {} to turn MIG off, or use TimeSlicing.";
                return List.of(StatusReason.of(Reason.UNSUPPORTED_SETTING, message, Remedy.edit("spec.mig")));
            }
            if (Nvidia.predatesTuring(gpu.id()) && sharing.replicas() > MAX_MPS_REPLICAS_BEFORE_TURING) {
                var message =
                        "%s is older than Turing, so MPS serves at most %d clients on it. Nothing was changed. Reduce spec.sharing.replicas."
                                .formatted(subject, MAX_MPS_REPLICAS_BEFORE_TURING);
                return List.of(
                        StatusReason.of(Reason.UNSUPPORTED_SETTING, message, Remedy.edit("spec.sharing.replicas")));
            }
        }
        return List.of();
    }

    @Override
    public Optional<StatusReason> unavailableReason(NodeReadiness node, Map<String, Long> advertised) {
        return node.missing(OperandKind.MPS_CONTROL_DAEMON);
    }

    /**
     * Returns what the start of a new device plugin disrupts. A running pod keeps its device whatever the plugin advertises, so it stays unless the kubelet
     * would miscount. That happens if its resource gets another name, if its GPU stops being shared, or if pods hold more replicas than remain. The kubelet
     * would then promise a GPU twice, or end the surplus pods at its next restart.
     */
    static GpuDisruption ofNewPlugin(TransitionPlan plan) {
        var target = plan.goal().target();
        var plugin = plan.goal().operand(OperandKind.DEVICE_PLUGIN).orElse(null);
        // With a configuration file of the admin's own, the replicas are unknown.
        if (target == null
                || plugin == null
                || plugin.env().stream().anyMatch(it -> it.name().equals("CONFIG_FILE"))) {
            return GpuDisruption.NONE;
        }
        var sharing = SharingConfig.of(target);
        var withdrawn = new ArrayList<Allocation>();
        heldByResource(plan).forEach((resource, held) -> {
            var base = resource.endsWith(SharingConfig.SUFFIX)
                    ? resource.substring(0, resource.lastIndexOf('.'))
                    : resource;
            int replicas = sharing.map(it -> it.replicasOf(base)).orElse(1);
            if (!resource.equals(sharing.map(it -> it.advertisedName(base)).orElse(base))) {
                withdrawn.addAll(held);
            } else if (replicas == 1) {
                held.stream().filter(device -> device.replica().isPresent()).forEach(withdrawn::add);
            } else {
                long remaining =
                        new ContainerDevices(plan.host(), target).physical().getOrDefault(base, 0L) * replicas;
                held.stream()
                        .sorted(HIGHEST_REPLICA_FIRST)
                        .limit(Math.max(0, held.size() - remaining))
                        .forEach(withdrawn::add);
            }
        });
        return GpuDisruption.ofWithdrawn(withdrawn);
    }

    private static Map<String, List<Allocation>> heldByResource(TransitionPlan plan) {
        var held = new TreeMap<String, List<Allocation>>();
        for (var pod : plan.cluster().pods()) {
            for (var device : plan.usage().allocations().getOrDefault(pod.kubeletUid(), Set.of())) {
                if (Nvidia.isContainerResource(device.resource())) {
                    held.computeIfAbsent(device.resource(), resource -> new ArrayList<>())
                            .add(device);
                }
            }
        }
        return held;
    }

    private static boolean setsMig(PciFunction gpu, Preflight preflight) {
        var cards = preflight.cards().stream().filter(card -> card.address().equals(gpu.address()));
        return cards.anyMatch(card -> card.division().map(GpuPartitioning::mig).isPresent());
    }
}
