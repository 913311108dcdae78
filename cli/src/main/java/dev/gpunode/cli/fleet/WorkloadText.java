package dev.gpunode.cli.fleet;

import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuUse;
import dev.gpunode.cli.text.Serializer;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** What a GPU is for, in a word or two: "Passthrough", "Vgpu 6x L40-8Q". */
public final class WorkloadText {
    private WorkloadText() {}

    public static String of(ResolvedTarget.Card card) {
        var division = card.division();
        var vgpus = division.map(GpuPartitioning::vgpu).filter(counts -> !counts.isEmpty());
        return of(new GpuUse(
                card.workload(),
                vgpus.orElse(null),
                division.map(GpuPartitioning::mig).orElse(null)));
    }

    static String of(GpuUse use) {
        var parts = new TreeMap<>(Objects.requireNonNullElse(use.vgpu() == null ? use.mig() : use.vgpu(), Map.of()));
        return Serializer.tree(use.workload()).asText()
                + parts.entrySet().stream()
                        .map(part -> " " + part.getValue() + "x " + part.getKey())
                        .collect(Collectors.joining(","));
    }
}
