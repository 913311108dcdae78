package dev.gpunode.cli.preview;

import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.AllocationMode;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.operand.SharingConfig;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Finds the pods that ask for GPUs in a way that their node would no longer serve. */
final class AllocationSwitch {
    private final DraFacts facts;
    private final Map<String, Long> pluginNodes = new HashMap<>();
    private final long draNodes;

    /** The snapshot shows the cluster with the proposed policies. */
    AllocationSwitch(DraFacts facts, ClusterSnapshot after) {
        this.facts = facts;
        draNodes = after.nodes().stream().filter(AllocationSwitch::wouldUseDra).count();
        after.nodes().stream()
                .filter(node -> !wouldUseDra(node))
                .forEach(node ->
                        node.node().gpuResources().keySet().forEach(name -> pluginNodes.merge(name, 1L, Long::sum)));
    }

    static boolean usesDra(ManagedNode node) {
        return node.applied().filter(ResolvedTarget::usesDra).isPresent();
    }

    /** A node without a policy keeps what it has. */
    static boolean wouldUseDra(ManagedNode node) {
        return node.policy()
                .map(policy -> policy.getSpec().allocation() == AllocationMode.DRA)
                .orElse(usesDra(node));
    }

    DraPool poolOf(ManagedNode node) {
        return facts.pools().getOrDefault(node.name(), new DraPool.Unread());
    }

    List<UnschedulablePod> unschedulable(ManagedNode node, ResolvedTarget target) {
        var demands = facts.demands().getOrDefault(node.name(), List.of()).stream();
        if (target.usesDra()) {
            boolean onlyMig = hasOnlyMig(node, target);
            return demands.flatMap(demand -> demand.resources().stream()
                            .flatMap(name -> unserved(demand.pod(), name, onlyMig).stream())
                            .limit(1))
                    .toList();
        }
        return demands.filter(DraFacts.Demand::needsDra)
                .map(demand -> new UnschedulablePod(demand.pod(), "it claims its GPU through DRA", true, draNodes))
                .toList();
    }

    private Optional<UnschedulablePod> unserved(String pod, String resource, boolean onlyMig) {
        var served = facts.extendedResources().get(resource);
        if (served != null && !(onlyMig && served.equals(DraFacts.GPU_CLASS))) {
            return Optional.empty();
        }
        boolean certain = true;
        String cause;
        if (!resource.equals(SharingConfig.GPU)) {
            cause = "which no DeviceClass serves";
        } else if (onlyMig) {
            cause = "which DRA serves only with whole GPUs, and the node has only MIG instances";
        } else {
            certain = facts.gap() != DraFacts.Gap.UNKNOWN;
            cause = switch (facts.gap()) {
                case NO_FEATURE -> "and the cluster does not have the feature DRAExtendedResource";
                case FOREIGN_CLASS ->
                    "and the DeviceClass " + DraFacts.GPU_CLASS
                            + ", which is not gpunode's, does not have that extendedResourceName";
                case UNKNOWN ->
                    "which needs the feature DRAExtendedResource, and you lack the permission to test for that";
            };
        }
        return Optional.of(new UnschedulablePod(
                pod, "it requests " + resource + ", " + cause, certain, pluginNodes.getOrDefault(resource, 0L)));
    }

    /** A GPU keeps its MIG mode if the policy says nothing about it. */
    private static boolean hasOnlyMig(ManagedNode node, ResolvedTarget target) {
        var inMigMode = node.report().map(AgentReport::gpus).orElse(List.of()).stream()
                .filter(gpu ->
                        gpu.mig() != null && Boolean.TRUE.equals(gpu.mig().enabled()))
                .map(GpuInfo::address)
                .toList();
        return target.cards().stream()
                .filter(card -> card.workload() == Workload.CONTAINER)
                .allMatch(card -> card.division()
                        .map(GpuPartitioning::mig)
                        .map(profiles -> !profiles.isEmpty())
                        .orElse(inMigMode.contains(card.address())));
    }
}
