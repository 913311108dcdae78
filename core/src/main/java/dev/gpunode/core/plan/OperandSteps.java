package dev.gpunode.core.plan;

import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Moves operands by their revision labels: old, absent, new, with the old pod seen gone in between.
 *
 * @param hostChanges the host's driver or bindings have yet to change, which a toolkit has to be restarted for
 */
record OperandSteps(TransitionPlan route, boolean hostChanges) {

    /** The drivers, or all that uses one. */
    List<Step> stopping(boolean drivers) {
        var steps = new ArrayList<Step>();
        var group = drivers ? OperandKind.drivers() : OperandKind.users();
        var labelled = group.stream()
                .filter(kind -> label(kind) != null && !keeps(kind, label(kind)))
                .toList();
        if (!labelled.isEmpty()) {
            steps.add(new Step.Retire(labelled));
        }
        group.stream().filter(this::lingers).forEach(kind -> steps.add(new Step.AwaitExit(kind)));
        return steps;
    }

    List<Step> startingDriver() {
        return route.goal().driver().map(this::starting).orElse(List.of());
    }

    /** Add-ons are paused until the transition ends, so only the toolkit and the validator can be waited for. */
    List<Step> startingUsers() {
        var steps = new ArrayList<>(
                route.goal().operand(OperandKind.TOOLKIT).map(this::starting).orElse(List.of()));
        route.goal().operand(OperandKind.VALIDATOR).map(this::starting).ifPresent(steps::addAll);
        var addOns = route.goal().operands().stream()
                .filter(operand -> operand.kind().isAddOn() && !isDeployed(operand.kind()))
                .toList();
        if (!addOns.isEmpty()) {
            steps.add(new Step.Deploy(addOns));
        }
        return steps;
    }

    private List<Step> starting(Operand operand) {
        var steps = new ArrayList<Step>();
        boolean deployed = isDeployed(operand.kind());
        if (!deployed) {
            steps.add(new Step.Deploy(List.of(operand)));
        }
        if (mustProveItself(operand.kind()) && canStartDuringPause(operand) && !(deployed && isUp(operand))) {
            steps.add(new Step.AwaitReady(operand));
        }
        return steps;
    }

    private boolean isDeployed(OperandKind kind) {
        return keeps(kind, label(kind)) && route.cluster().labels().containsKey(kind.deployLabel());
    }

    private boolean mustProveItself(OperandKind kind) {
        var goal = route.goal();
        boolean hasDriver = goal.driver().isPresent()
                ? route.driver().isWanted()
                : route.host().gpus().stream().anyMatch(gpu -> gpu.isOn(Nvidia.DRIVER));
        return goal.purpose() == DesiredHostState.Purpose.CHANGE
                && route.cluster().allows(kind)
                && hasDriver;
    }

    /** The validator needs the toolkit. One that another operator runs is paused, and an admin can switch ours off. */
    private boolean canStartDuringPause(Operand operand) {
        return operand.kind() != OperandKind.VALIDATOR
                || (!operand.isOn(Operand.EXTERNAL_TOOLKIT)
                        && (route.goal().operand(OperandKind.TOOLKIT).isEmpty()
                                || route.cluster().allows(OperandKind.TOOLKIT))
                        && route.goal().bindings().stream()
                                .anyMatch(binding -> Nvidia.DRIVER.equals(binding.driver())));
    }

    private boolean isUp(Operand operand) {
        if (operand.kind() == OperandKind.VALIDATOR) {
            return route.validation(operand).hasPassed();
        }
        return route.cluster().isReady(operand)
                && (!operand.kind().loadsDriver() || route.host().hasDriverUp());
    }

    private boolean keeps(OperandKind kind, @Nullable String revision) {
        return route.goal()
                        .operand(kind)
                        .filter(wanted -> wanted.revision().equals(revision))
                        .isPresent()
                && !(kind == OperandKind.TOOLKIT
                        && (hostChanges || route.driver().leaves()))
                && !(kind == OperandKind.VALIDATOR
                        && (hostChanges || route.driver().leaves() || replacesToolkit()));
    }

    private boolean replacesToolkit() {
        return !Objects.equals(
                label(OperandKind.TOOLKIT),
                route.goal().operand(OperandKind.TOOLKIT).map(Operand::revision).orElse(null));
    }

    private boolean lingers(OperandKind kind) {
        return (route.driver().leaves() && kind == leavingDriver())
                || route.cluster().pods().stream()
                        .anyMatch(pod -> pod.runs(kind)
                                && pod.operand() != null
                                && (!keeps(kind, pod.operand().revision())
                                        || ((pod.terminating() || kind == OperandKind.VALIDATOR)
                                                && label(kind) == null)));
    }

    /** A container that has outlived its pod and its label is taken to be the plain driver's. */
    private OperandKind leavingDriver() {
        return OperandKind.drivers().stream()
                .filter(kind ->
                        label(kind) != null || !route.cluster().podsOf(kind).isEmpty())
                .findFirst()
                .orElse(OperandKind.DRIVER);
    }

    private @Nullable String label(OperandKind kind) {
        return route.cluster().labels().get(kind.revisionLabel());
    }
}
