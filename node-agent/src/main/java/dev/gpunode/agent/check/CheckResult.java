package dev.gpunode.agent.check;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.GpuModels;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.plan.Plan;
import dev.gpunode.core.plan.Planner;
import dev.gpunode.core.plan.state.LastAppliedState;
import dev.gpunode.core.plan.state.NodeClusterState;
import dev.gpunode.core.plan.step.BindStep;
import dev.gpunode.core.plan.step.Step;
import dev.gpunode.core.plan.step.Step.Partition.Work;
import dev.gpunode.core.policy.StackDescription;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What a policy would do to one host.
 *
 * @param steps the steps on the host. The operands follow from the target
 * @param notes what may matter in a cluster, but blocks nothing here
 */
record CheckResult(
        List<GpuInfo> gpus,
        List<Step> steps,
        List<StatusReason> blockers,
        List<StatusReason> warnings,
        @Nullable ResolvedTarget target,
        List<String> notes) {
    private static final String ROW = "%-7s%-15s%-12s%-13s%-22s%s";

    /** Without a cluster, it is unknown whether a pod that holds a GPU can be evicted. So it blocks like any other process. */
    static CheckResult of(Assignment assignment, Host host, DeviceUsage usage, LastAppliedState past) {
        var planner = new Planner("this host", host, usage, past, NodeClusterState.assumed(past.applied()));
        var plan = planner.toReach(assignment);
        var target = plan instanceof Plan.InPlace inPlace ? inPlace.target() : null;
        var steps = List.<Step>of();
        if (plan instanceof Plan.Change change) {
            target = change.target();
            steps = change.transition().steps().stream().filter(Step::isOnHost).toList();
        }
        var notes = new ArrayList<String>();
        for (var id : assignment.target().deviceIds()) {
            if (host.gpus().stream().noneMatch(gpu -> gpu.id().equals(id))) {
                notes.add("No GPU here is a " + id + ". The policy is blocked unless another of its nodes has one.");
            }
        }
        if (steps.stream().anyMatch(step -> step instanceof Step.Partition it && it.work() == Work.CREATE_INSTANCE)) {
            notes.add("This check runs no nvidia-smi, so it lists MIG instances to create even if they exist.");
        }
        return new CheckResult(host.inventory(), steps, plan.blockers(), planner.warnings(assignment), target, notes);
    }

    static CheckResult blocked(Host host, Reason reason, String message) {
        var blockers = List.of(StatusReason.of(reason, message));
        return new CheckResult(host.inventory(), List.of(), blockers, List.of(), null, List.of());
    }

    CheckResult with(GpuModels models) {
        return new CheckResult(models.name(gpus), steps, blockers, warnings, target, notes);
    }

    String json() {
        var root = new ObjectMapper().createObjectNode().putPOJO("gpus", gpus);
        var list = root.putArray("steps");
        for (var step : steps) {
            var entry = list.addObject().put("action", step.action());
            if (step instanceof BindStep bind) {
                entry.put("address", bind.binding().address().toString());
                entry.put("driver", bind.binding().driver());
            } else if (step instanceof Step.Partition partition) {
                entry.put("name", step.subject()).put("address", partition.gpu().toString());
            } else {
                entry.put("name", step.subject());
            }
        }
        root.putPOJO("blockers", blockers).putPOJO("warnings", warnings);
        if (target != null && target.stack() != null) {
            root.putPOJO("stack", target.stack());
        }
        return root.toPrettyString();
    }

    String text() {
        var lines = inventory();
        blockers.forEach(blocker -> lines.add("Blocked by " + blocker.reason() + ": " + blocker.message()));
        if (blockers.isEmpty()) {
            lines.add("The policy would " + (steps.isEmpty() ? "change nothing on this host." : "take these steps:"));
            steps.forEach(step -> lines.add("  " + step.describe()));
        }
        if (target != null) {
            StackDescription.of(target).ifPresent(stack -> lines.add("It would use: " + stack + "."));
            Operand.allOf(target).forEach(it -> lines.add("It would run the " + it.kind() + ": " + it.image()));
        }
        warnings.forEach(warning -> lines.add("Warning " + warning.reason() + ": " + warning.message()));
        return String.join(System.lineSeparator(), lines);
    }

    private List<String> inventory() {
        var lines = new ArrayList<String>();
        if (gpus.isEmpty()) {
            return lines;
        }
        lines.add(ROW.formatted("INDEX", "ADDRESS", "DEVICE", "IOMMU GROUP", "DRIVER", "MODEL"));
        for (var gpu : gpus) {
            var group = Objects.toString(gpu.iommuGroup(), "none");
            var driver = Objects.toString(gpu.driver(), "none");
            lines.add(ROW.formatted(gpus.indexOf(gpu), gpu.address(), gpu.deviceId(), group, driver, gpu.modelOrId()));
        }
        for (var gpu : gpus) {
            if (gpu.vgpu() != null) {
                lines.add(gpu.address() + " supports the vGPU types "
                        + Messages.counts(gpu.vgpu().offered()) + ".");
            }
            if (gpu.mig() != null && !gpu.mig().offered().isEmpty()) {
                lines.add(gpu.address() + " supports the MIG profiles "
                        + Messages.counts(gpu.mig().offered()) + ".");
            }
        }
        lines.add("");
        return lines;
    }
}
