package dev.gpunode.core.operand;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Workload;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Decides when a node gets the pod templates of a newer release. A node keeps its templates for as long as it stays at one
 * policy revision, so upgrading gpunode restarts nothing.
 *
 * @param latest the version of each operand's template in the release
 */
public record TemplateVersions(ToIntFunction<OperandKind> latest) {
    public static final TemplateVersions OF_THIS_RELEASE = new TemplateVersions(OperandKind::templateVersion);

    /**
     * Gives the next target its template versions. A new revision gets the latest ones, with one exception: a new template
     * alone never causes a drain. The driver and the toolkit wait until one of them changes anyway, or an admin restarts them.
     */
    public ResolvedTarget assign(@Nullable ResolvedTarget applied, ResolvedTarget next) {
        if (applied == null || applied.cards().isEmpty()) {
            return with(next, latest);
        }
        if (applied.revision().equals(next.revision()) || next.onlyKeeps()) {
            return next.withTemplates(Objects.requireNonNullElse(applied.templates(), Map.of()));
        }
        var withoutDrain = with(next, kind -> kind.needsDrain() ? versionIn(applied, kind) : latest.applyAsInt(kind));
        boolean restarted = restartedAt(next) != null && !Objects.equals(restartedAt(next), restartedAt(applied));
        boolean drainsAnyway = restarted
                || addsPassthroughToOldVgpuManager(applied, next)
                || !revisionsNeedingDrain(withoutDrain).equals(revisionsNeedingDrain(applied));
        return drainsAnyway ? with(next, latest) : withoutDrain;
    }

    /** Returns the operands that have a newer template in this release, or that the node does not run yet. */
    public List<OperandKind> waiting(ResolvedTarget applied) {
        return kindsFor(applied)
                .filter(kind -> !applied.onlyKeeps() && versionIn(applied, kind) < latest.applyAsInt(kind))
                .toList();
    }

    private static ResolvedTarget with(ResolvedTarget target, ToIntFunction<OperandKind> version) {
        return target.withTemplates(
                kindsFor(target).collect(Collectors.toMap(OperandKind::toString, version::applyAsInt)));
    }

    /** Includes the validator, which runs only when the target lists its template. */
    private static Stream<OperandKind> kindsFor(ResolvedTarget target) {
        return Operand.allOf(target.withTemplates(Map.of(OperandKind.VALIDATOR.toString(), 1))).stream()
                .map(Operand::kind);
    }

    private static int versionIn(ResolvedTarget target, OperandKind kind) {
        return kind.templateIn(target).orElse(kind == OperandKind.VALIDATOR ? 0 : 1);
    }

    /** Returns the revisions, without aliases, of the operands whose replacement needs a drain. */
    private static List<String> revisionsNeedingDrain(ResolvedTarget target) {
        var operands = Operand.allOf(RevisionAliases.inherit(target, null)).stream();
        return operands.filter(it -> it.kind().needsDrain())
                .map(Operand::revision)
                .toList();
    }

    private static @Nullable String restartedAt(ResolvedTarget target) {
        return target.assignment().software().restartedAt();
    }

    /** Version 1 of the vGPU manager's template runs sriov-manage for all GPUs. It must be replaced before another GPU of the node is passed through. */
    private static boolean addsPassthroughToOldVgpuManager(ResolvedTarget applied, ResolvedTarget next) {
        return Operand.find(Operand.allOf(next), OperandKind.VGPU_MANAGER).isPresent()
                && versionIn(applied, OperandKind.VGPU_MANAGER) == 1
                && !passedThrough(applied).containsAll(passedThrough(next));
    }

    private static List<PciAddress> passedThrough(ResolvedTarget target) {
        var cards = target.cards().stream().filter(card -> card.workload() == Workload.PASSTHROUGH);
        return cards.map(ResolvedTarget.Card::address).toList();
    }
}
