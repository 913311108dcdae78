package dev.gpunode.cli.fleet;

import dev.gpunode.api.Messages;
import dev.gpunode.api.WireNames;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuUse;
import dev.gpunode.api.policy.Workload;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/** Describes what a GPU is used for in a few words, such as "Passthrough" or "Vgpu 6x L40-8Q". */
public final class WorkloadText {
    private WorkloadText() {}

    public static String of(ResolvedTarget.Card card, ResolvedTarget target) {
        var vgpus = card.division().map(GpuPartitioning::vgpu).filter(counts -> !counts.isEmpty());
        var mig = card.division().map(GpuPartitioning::mig);
        return of(new GpuUse(card.workload(), vgpus.orElse(null), mig.orElse(null)), target.assignment());
    }

    static String of(GpuUse use, Assignment assignment) {
        var counts = new TreeMap<>(Objects.requireNonNullElse(use.vgpu() == null ? use.mig() : use.vgpu(), Map.of()));
        boolean dra =
                use.workload() == Workload.CONTAINER && assignment.software().usesDra();
        return (WireNames.of(use.workload()) + " " + Messages.counts(counts)).strip() + (dra ? " via DRA" : "");
    }
}
