package dev.gpunode.agent.check;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.api.Messages;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.plan.LastAppliedState;
import dev.gpunode.core.plan.NodeClusterState;
import dev.gpunode.core.plan.Plan;
import dev.gpunode.core.plan.Planner;
import dev.gpunode.core.plan.Step;
import dev.gpunode.core.plan.Warnings;
import dev.gpunode.core.plan.step.BindStep;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What a policy would do to one host.
 *
 * @param steps those on the host; the operands follow from the target
 * @param notes what may matter in a cluster, though it blocks nothing here
 */
record CheckResult(
        List<GpuInfo> gpus,
        List<Step> steps,
        List<StatusReason> blockers,
        List<StatusReason> warnings,
        @Nullable ResolvedTarget target,
        List<String> notes) {
    private static final String WHERE = "this host";

    /** With no cluster, a pod that holds a GPU cannot be known to be evictable, so it blocks like any holder. */
    static CheckResult of(Assignment assignment, Host host, DeviceUsage usage, LastAppliedState past) {
        var cluster = NodeClusterState.assumed(past.applied());
        var plan = new Planner(WHERE, host, usage, past, cluster).toReach(assignment);
        var gpus = host.inventory();
        var absent = assignment.target().deviceIds().stream()
                .filter(id -> gpus.stream().noneMatch(gpu -> gpu.deviceId().equals(id)))
                .map(id -> "No GPU here is a " + id + ". The policy is blocked unless another of its nodes has one.");
        var unasked = Stream.of(
                        "This check runs no nvidia-smi, so it lists MIG instances to create even if they exist.")
                .filter(note -> plan instanceof Plan.Change change
                        && change.route().steps().stream()
                                .anyMatch(step -> step instanceof Step.Partition partition
                                        && partition.work() == Step.Partition.Work.CREATE_INSTANCE));
        var notes = Stream.concat(absent, unasked).toList();
        return new CheckResult(
                gpus,
                plan instanceof Plan.Change change
                        ? change.route().steps().stream().filter(Step::isOnHost).toList()
                        : List.of(),
                plan instanceof Plan.Blocked blocked ? blocked.blockers() : List.of(),
                Warnings.of(WHERE, host, past, cluster, assignment),
                plan instanceof Plan.Change change
                        ? change.target()
                        : plan instanceof Plan.InPlace inPlace ? inPlace.target() : null,
                notes);
    }

    static CheckResult blocked(Host host, StatusReason blocker) {
        return new CheckResult(host.inventory(), List.of(), List.of(blocker), List.of(), null, List.of());
    }

    String json() {
        var json = new ObjectMapper();
        var root = json.createObjectNode();
        root.set("gpus", json.valueToTree(gpus));
        var list = root.putArray("steps");
        for (var step : steps) {
            var entry = list.addObject().put("action", step.action());
            if (step instanceof BindStep bind) {
                entry.put("address", bind.binding().address().toString())
                        .put("driver", bind.binding().driver());
            } else {
                entry.put("name", step.subject());
                if (step instanceof Step.Partition partition) {
                    entry.put("address", partition.gpu().toString());
                }
            }
        }
        root.set("blockers", json.valueToTree(blockers));
        root.set("warnings", json.valueToTree(warnings));
        if (target != null && target.stack() != null) {
            root.set("stack", json.valueToTree(target.stack()));
        }
        return root.toPrettyString();
    }

    String text() {
        var row = "%-7s%-15s%-12s%-13s%s";
        var lines = new ArrayList<String>();
        if (!gpus.isEmpty()) {
            lines.add(row.formatted("INDEX", "ADDRESS", "DEVICE", "IOMMU GROUP", "DRIVER"));
            for (var gpu : gpus) {
                lines.add(row.formatted(
                        gpus.indexOf(gpu),
                        gpu.address(),
                        gpu.deviceId(),
                        Objects.toString(gpu.iommuGroup(), "none"),
                        Objects.toString(gpu.driver(), "none")));
            }
            for (var gpu : gpus) {
                Stream.ofNullable(gpu.vgpu())
                        .forEach(vgpu -> lines.add(
                                gpu.address() + " offers the vGPU types " + Messages.counts(vgpu.offered()) + "."));
                Stream.ofNullable(gpu.mig())
                        .filter(mig -> !mig.offered().isEmpty())
                        .forEach(mig -> lines.add(
                                gpu.address() + " offers the MIG profiles " + Messages.counts(mig.offered()) + "."));
            }
            lines.add("");
        }
        blockers.forEach(blocker -> lines.add("Blocked by " + blocker.reason() + ": " + blocker.message()));
        if (blockers.isEmpty()) {
            lines.add(
                    steps.isEmpty()
                            ? "The policy would change nothing on this host."
                            : "The policy would take these steps:");
            steps.forEach(step -> lines.add("  " + step.describe()));
        }
        if (target != null && target.stack() != null) {
            lines.add("It would use: " + target.describeStack().orElseThrow() + ".");
        }
        Operand.allOf(target)
                .forEach(operand -> lines.add("It would run the " + operand.kind() + ": " + operand.image()));
        warnings.forEach(warning -> lines.add("Warning " + warning.reason() + ": " + warning.message()));
        return String.join(System.lineSeparator(), lines);
    }
}
