package dev.gpunode.cli.fleet;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.RepairAttempt;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.Health;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.node.Drain;
import dev.gpunode.core.node.EvictionLog;
import dev.gpunode.core.policy.PolicySkew;
import dev.gpunode.core.policy.RememberedRollout;
import dev.gpunode.core.rollout.RevisionPinning;
import dev.gpunode.core.stored.Stored;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Builds commands that an admin can paste, from a reason and its typed remedies. It never reads a message. */
record RemedyCommands(ClusterSnapshot cluster, ManagedNode managed, List<PodView> pods, Instant now) {
    private static final int MAX_OTHER_NODES = 3;

    /** An agent writes the remedies in its report, so only text that is harmless in a shell goes into a command. */
    private static final String SHELL_SAFE = "\\w[\\w.-]*";

    List<String> commands(StatusReason obstacle) {
        var commands = new LinkedHashSet<>(forReason(obstacle));
        obstacle.remedies().forEach(remedy -> forRemedy(remedy).ifPresent(commands::add));
        if (commands.isEmpty() && obstacle.remedies().stream().anyMatch(remedy -> remedy.field() != null)) {
            return editPolicies();
        }
        return List.copyOf(commands);
    }

    private List<String> forReason(StatusReason obstacle) {
        var node = managed.name();
        var onNode = " --field-selector spec.nodeName=" + node;
        var agentPod = "kubectl get pods -A -l app.kubernetes.io/name=gpunode-agent" + onNode;
        var operatorPods = "kubectl get pods -A -l app.kubernetes.io/name=gpunode-operator";
        var allPods = "kubectl get pods -A" + onNode;
        var retry = "kubectl gpunode retry " + node;
        var repair = "kubectl gpunode repair " + node;
        var health = "kubectl gpunode health " + node;
        var reboot = "kubectl gpunode reboot " + node;
        return switch (obstacle.reason()) {
            case NO_POLICY -> List.of("kubectl label node " + node + " nvidia.com/gpu.present=true");
            case AWAITING_APPROVAL ->
                managed.policy().stream()
                        .map(policy -> "kubectl gpunode approve " + policy.name() + " --revision "
                                + policy.getStatus().revision())
                        .toList();
            // A suspended rollout has a remedy in the policy. A hold on the node has none.
            case SUSPENDED ->
                managed.node().isHeld() && obstacle.remedies().isEmpty()
                        ? List.of(unset(WellKnownKeys.HOLD))
                        : List.of();
            case TRANSITION_FAILED, VALIDATION_FAILED, DEVICE_MISSING -> List.of(retry);
            case UNSUPPORTED_PROFILE ->
                managed.reports(report -> !report.failed().isEmpty()) ? List.of(retry) : List.of();
            case FOREIGN_PAUSE -> List.of(repair);
            case AGENT_LOST -> managed.node().hasJournal() ? List.of(agentPod, repair) : List.of(agentPod);
            case GPU_UNHEALTHY, NEEDS_SERVICE ->
                needsRebootByHand(obstacle.reason()) ? List.of(health, reboot) : List.of(health);
            case REPAIRING -> List.of(health);
            case REPAIRS_HALTED ->
                Stream.concat(Stream.of("kubectl gpunode health"), editPolicies().stream())
                        .toList();
            case REBOOT_REQUIRED, DRIVER_VERSION_MISMATCH ->
                managed.request().filter(DisruptionRequest::reboots).isPresent() ? List.of() : List.of(reboot);
            case AGENT_ERROR -> List.of("kubectl gpunode report " + node);
            case WAITING_FOR_AGENT -> List.of(managed.gpuNode() == null ? operatorPods : agentPod);
            case UNKNOWN -> List.of(operatorPods);
            case UNKNOWN_SPEC_FIELD ->
                managed.selection().winners().stream().map(PolicySkew::of).anyMatch(Optional::isPresent)
                        ? editPolicies()
                        : List.of("kubectl edit gpunode " + node);
            case WAITING_FOR_BUDGET, ROLLOUT_HALTED -> forOtherNodes(obstacle.reason());
            case NOT_ADVERTISED ->
                managed.targets().stream().anyMatch(ResolvedTarget::usesDra)
                        ? List.of(allPods, "kubectl get resourceslices" + onNode)
                        : List.of(allPods);
            case DRA_UNAVAILABLE -> List.of("kubectl api-resources --api-group resource.k8s.io");
            case OPERAND_NOT_READY, WAITING_FOR_VIRTUAL_MACHINES -> List.of(allPods);
            case DRAIN_BLOCKED -> {
                if (EvictionLog.of(managed) instanceof Stored.Unreadable<?>) {
                    yield List.of(allPods, unset(WellKnownKeys.EVICTIONS));
                }
                var overLimit = Drain.of(managed, pods, Map.of(), now).pastTheLimit();
                yield overLimit.isEmpty() ? List.of(allPods) : List.of(allPods, retry);
            }
            default -> List.of();
        };
    }

    /** Whether a reboot may end the faults, and gpunode will not start one by itself. */
    private boolean needsRebootByHand(Reason reason) {
        var health = managed.health().orElse(HealthReport.BLANK);
        var classes = health.faults().stream().map(Fault::faultClass).toList();
        var settings = managed.spec().healthSettings();
        boolean rebootFailed = health.repairs().stream()
                .anyMatch(it -> it.purpose() == Purpose.REBOOT_TO_REPAIR && it.state() == RepairAttempt.State.FAILED);
        return !classes.contains(FaultClass.SERVICE)
                && !rebootFailed
                && managed.node().rebootRequest().isEmpty()
                && (reason == Reason.NEEDS_SERVICE
                        ? !settings.reboots()
                        : classes.contains(FaultClass.REBOOT) && settings.action() != Health.Action.REPAIR);
    }

    private String unset(String annotation) {
        return "kubectl annotate node " + managed.name() + " " + annotation + "-";
    }

    private List<String> editPolicies() {
        return managed.selection().winners().stream()
                .map(policy -> "kubectl edit gnp " + policy.name())
                .toList();
    }

    private Optional<String> forRemedy(Remedy remedy) {
        var pod = remedy.pod();
        if (pod != null && pod.matches(SHELL_SAFE + "/" + SHELL_SAFE)) {
            return Optional.of("kubectl -n " + pod.replace("/", " describe pod "));
        }
        var field = remedy.field();
        var value = remedy.value();
        if (field == null || value == null || !field.matches(SHELL_SAFE) || !value.matches(SHELL_SAFE)) {
            return Optional.empty();
        }
        var keys = field.split("\\.", -1);
        var json = value.matches("true|false|[0-9]+") ? value : '"' + value + '"';
        var patch = "{\"" + String.join("\":{\"", keys) + "\":" + json + "}".repeat(keys.length);
        return managed.policy()
                .map(policy -> "kubectl patch gnp " + policy.name() + " --type merge -p '" + patch + "'");
    }

    private List<String> forOtherNodes(Reason reason) {
        var why = nodesCausing(reason).stream().limit(MAX_OTHER_NODES).map(name -> "kubectl gpunode why " + name);
        var retry = managed.policy()
                .filter(policy -> reason == Reason.ROLLOUT_HALTED)
                .map(policy -> "kubectl gpunode retry policy/" + policy.name());
        return Stream.concat(why, retry.stream()).toList();
    }

    /**
     * A sentence that names the nodes which cause this node's wait, or an empty string. The operator leaves the names out of
     * its message, because it would have to update every waiting node whenever one of those nodes finishes.
     */
    String otherNodes(Reason reason) {
        var names = new ArrayList<>(nodesCausing(reason));
        if (reason == Reason.ROLLOUT_HALTED) {
            managed.policy().map(RememberedRollout::failuresOf).ifPresent(names::addAll);
        }
        var start = reason == Reason.ROLLOUT_HALTED ? " It failed on " : " These nodes are changing or unavailable: ";
        if (names.isEmpty()) {
            return reason == Reason.WAITING_FOR_BUDGET ? otherCausesOfWait() : "";
        }
        return start + Messages.some(names) + ".";
    }

    /** For a node that waits although no node of its policy uses the budget. The plugin cannot know whether the chart limits all policies together. */
    private String otherCausesOfWait() {
        var soaking = managed.policy()
                .map(policy -> cluster.nodeNames(policy, ManagedNode::isSoaking))
                .orElse(List.of());
        if (!soaking.isEmpty()) {
            return " These nodes are soaking: " + Messages.some(soaking) + ".";
        }
        var others = cluster.gpuNodes().stream()
                .filter(other -> !other.name().equals(managed.name()) && (other.isInTransition() || other.isDown()))
                .map(ManagedNode::name)
                .toList();
        return others.isEmpty()
                ? ""
                : " If the chart sets fleet.maxUnavailable, these nodes count too: " + Messages.some(others) + ".";
    }

    private List<String> nodesCausing(Reason reason) {
        var policy = managed.policy().orElse(null);
        if (policy == null || (reason != Reason.ROLLOUT_HALTED && reason != Reason.WAITING_FOR_BUDGET)) {
            return List.of();
        }
        Predicate<ManagedNode> causes = reason == Reason.ROLLOUT_HALTED
                ? other -> RevisionPinning.hasFailed(other, policy)
                : other -> other.isInTransition() || other.isDown();
        return cluster.nodeNames(policy, causes.and(other -> !other.name().equals(managed.name())));
    }
}
