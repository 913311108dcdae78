package dev.gpunode.core.prepare;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.operand.OperandKind;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.Quantity;
import io.fabric8.kubernetes.api.model.ResourceRequirements;
import io.fabric8.kubernetes.api.model.Taint;
import io.fabric8.kubernetes.api.model.Toleration;
import java.math.BigDecimal;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Whether operands' pods could run on a node. The scheduler has no dry run. The pods are node-critical, so it would make room for
 * them: only the node's taints and its whole allocatable count.
 *
 * @param pods the API server has accepted them, so their quantities are valid
 */
public record SchedulingCheck(NodeView node, Map<OperandKind, PodSpec> pods) {
    /** No container runtime can start a process in less. */
    private static final BigDecimal LEAST_MEMORY = new Quantity("6Mi").getNumericalAmount();

    /** The allocatable is asked for only if a pod requests something. */
    public Optional<StatusReason> obstacle(Supplier<Map<String, Quantity>> allocatable) {
        var requested = new TreeMap<String, BigDecimal>();
        for (var pod : pods.entrySet()) {
            var taint = node.taints().stream()
                    .filter(each -> repels(each, pod.getValue()))
                    .findFirst();
            if (taint.isPresent()) {
                return cannot(
                        pod.getKey(),
                        "it does not tolerate the taint " + taint.get().getKey() + ":"
                                + taint.get().getEffect() + ". Add that to spec.tolerations, or remove the taint");
            }
            var resources = Objects.requireNonNullElseGet(
                    pod.getValue().getContainers().get(0).getResources(), ResourceRequirements::new);
            var memory = resources.getLimits().get("memory");
            if (memory != null
                    && memory.getNumericalAmount().signum() > 0
                    && memory.getNumericalAmount().compareTo(LEAST_MEMORY) < 0) {
                return cannot(
                        pod.getKey(),
                        "no container starts with a memory limit of " + memory
                                + ". Correct its resources; a mebibyte is written Mi");
            }
            // A limit with no request is also the request.
            var requests = new TreeMap<>(resources.getLimits());
            requests.putAll(resources.getRequests());
            for (var request : requests.entrySet()) {
                var name = request.getKey();
                var sum = requested.merge(name, request.getValue().getNumericalAmount(), BigDecimal::add);
                if (sum.signum() > 0 && PodView.isGpuResource(name)) {
                    return cannot(
                            pod.getKey(),
                            "it requests " + name
                                    + ", which is not on offer while operands start. Remove that from its resources");
                }
                var offered =
                        sum.signum() > 0 ? allocatable.get().getOrDefault(name, new Quantity("0")) : request.getValue();
                if (sum.compareTo(offered.getNumericalAmount()) > 0) {
                    return cannot(
                            pod.getKey(),
                            "it requests " + request.getValue() + " of " + name + ", and the node has " + offered
                                    + " for all operands together. Correct its resources");
                }
            }
        }
        return Optional.empty();
    }

    private Optional<StatusReason> cannot(OperandKind kind, String why) {
        return Optional.of(StatusReason.of(
                Reason.OPERAND_REJECTED,
                "The pod of the " + kind + " cannot run on node " + node.name() + ": " + why + "."));
    }

    /** The DaemonSet controller adds tolerations for the taints that stand for a node's conditions, and for a cordon. */
    private static boolean repels(Taint taint, PodSpec pod) {
        boolean byCondition = taint.getKey()
                .matches("node\\.kubernetes\\.io/(not-ready|unreachable|(disk|memory|pid)-pressure|unschedulable)");
        return !byCondition
                && !"PreferNoSchedule".equals(taint.getEffect())
                && pod.getTolerations().stream().noneMatch(toleration -> tolerates(toleration, taint));
    }

    private static boolean tolerates(Toleration toleration, Taint taint) {
        return isAnyOr(toleration.getEffect(), taint.getEffect())
                && isAnyOr(toleration.getKey(), taint.getKey())
                && ("Exists".equals(toleration.getOperator())
                        || Objects.requireNonNullElse(toleration.getValue(), "")
                                .equals(Objects.requireNonNullElse(taint.getValue(), "")));
    }

    private static boolean isAnyOr(@Nullable String tolerated, String actual) {
        return tolerated == null || tolerated.isEmpty() || tolerated.equals(actual);
    }
}
