package dev.gpunode.core.prepare;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.Pods;
import dev.gpunode.core.cluster.ResourceNames;
import dev.gpunode.core.operand.OperandKind;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.Quantity;
import io.fabric8.kubernetes.api.model.ResourceRequirements;
import java.math.BigDecimal;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.regex.Pattern;

/**
 * Checks whether the pods of operands could run on a node, because the scheduler has no dry run. The pods are node-critical, so the
 * scheduler would preempt other pods for them. Only the node's taints and its total allocatable resources matter.
 *
 * @param pods pod specs that the API server has accepted, so their quantities are valid
 */
public record SchedulingCheck(NodeView node, Map<OperandKind, PodSpec> pods) {
    /** No container runtime can start a process with less memory. */
    private static final BigDecimal MIN_MEMORY = new Quantity("6Mi").getNumericalAmount();

    /** The DaemonSet controller adds tolerations for the taints of node conditions, and for a cordon. */
    private static final Pattern ALWAYS_TOLERATED =
            Pattern.compile("node\\.kubernetes\\.io/(not-ready|unreachable|(disk|memory|pid)-pressure|unschedulable)");

    /** The node's allocatable resources are read only if a pod requests something. */
    public Optional<StatusReason> obstacle(Supplier<Map<String, Quantity>> allocatable) {
        var totals = new HashMap<String, BigDecimal>();
        for (var pod : pods.entrySet()) {
            var problem =
                    untoleratedTaint(pod.getValue()).or(() -> unfitResources(pod.getValue(), totals, allocatable));
            if (problem.isPresent()) {
                var message = "The pod of the %s cannot run on node %s: %s"
                        .formatted(pod.getKey(), node.name(), problem.get());
                return Optional.of(StatusReason.of(Reason.OPERAND_REJECTED, message));
            }
        }
        return Optional.empty();
    }

    private Optional<String> untoleratedTaint(PodSpec pod) {
        return node.taints().stream()
                .filter(taint -> !ALWAYS_TOLERATED.matcher(taint.getKey()).matches())
                .filter(taint -> !"PreferNoSchedule".equals(taint.getEffect()) && !Pods.tolerates(pod, taint))
                .findFirst()
                .map(taint ->
                        "it does not tolerate the taint %s:%s. Add a toleration to spec.tolerations, or remove the taint."
                                .formatted(taint.getKey(), taint.getEffect()));
    }

    /** Also adds the pod's requests to the totals of all operands. */
    private static Optional<String> unfitResources(
            PodSpec pod, Map<String, BigDecimal> totals, Supplier<Map<String, Quantity>> allocatable) {
        var resources =
                Objects.requireNonNullElseGet(pod.getContainers().get(0).getResources(), ResourceRequirements::new);
        var memory = resources.getLimits().getOrDefault("memory", new Quantity("0"));
        var bytes = memory.getNumericalAmount();
        if (bytes.signum() > 0 && bytes.compareTo(MIN_MEMORY) < 0) {
            return Optional.of("no container can start with a memory limit of " + memory
                    + ". Correct its resources. The unit for mebibytes is Mi.");
        }
        // A limit without a request is also the request.
        var requests = new TreeMap<>(resources.getLimits());
        requests.putAll(resources.getRequests());
        for (var request : requests.entrySet()) {
            var name = request.getKey();
            var total = totals.merge(name, request.getValue().getNumericalAmount(), BigDecimal::add);
            if (total.signum() <= 0) {
                continue;
            }
            if (ResourceNames.isGpu(name)) {
                return Optional.of("it requests " + name
                        + ", which is not advertised while operands start. Remove it from the resources.");
            }
            var available = allocatable.get().getOrDefault(name, new Quantity("0"));
            if (total.compareTo(available.getNumericalAmount()) > 0) {
                return Optional.of(
                        "it requests %s of %s, and the node has %s for all operands together. Correct its resources."
                                .formatted(request.getValue(), name, available));
            }
        }
        return Optional.empty();
    }
}
