package dev.gpunode.core.cluster;

import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.core.journal.Journal;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How far a node's transition has come. The operator, the agent and the kubectl plugin all derive the phase from the journal, the grant and
 * the report. None of them reads a stored phase, so a program that restarts needs no recovery code.
 */
public enum Phase {
    /** The node has no transition, and does not ask for one. */
    IDLE,
    /** The agent has asked for a grant. The operator prepares the node, and waits for its turn. */
    REQUESTED,
    /** The node has a grant. The operator taints the node and evicts its GPU pods. */
    DRAINING,
    /** The drain is complete. The agent opens the journal next. */
    DRAINED,
    /** The journal is open and the operand labels are paused. The host is still unchanged. */
    PAUSING,
    /** The agent changes the host. */
    ACTING,
    /** The change has failed, and the agent undoes it. */
    ROLLING_BACK,
    /** The host is changed and the labels are restored. The agent waits until the GPUs are advertised. */
    RESTORING,
    /** The journal is closed. The operator removes the taint, and then the grant. */
    RELEASING;

    private final String displayName = Stream.of(name().split("_"))
            .map(word -> word.charAt(0) + word.substring(1).toLowerCase(Locale.ROOT))
            .collect(Collectors.joining());

    /** The name that kubectl get gpunodes shows, such as RollingBack. */
    public String displayName() {
        return displayName;
    }

    /** A journal that cannot be read counts as acting, because the host may have been changed. */
    public static Phase of(NodeView node, GpuNodeSpec spec, @Nullable AgentReport report) {
        if (node.hasJournal()) {
            return node.journal().readable().map(Phase::of).orElse(ACTING);
        }
        var grant = spec.grant();
        if (grant == null) {
            if (node.taintedBy().isPresent()) {
                return RELEASING;
            }
            return report != null && report.request() != null ? REQUESTED : IDLE;
        }
        if (report != null && report.hasUsed(grant)) {
            return RELEASING;
        }
        return grant.cleared() ? DRAINED : DRAINING;
    }

    public static Phase of(Journal journal) {
        if (journal.progress().rollingBack()) {
            return ROLLING_BACK;
        }
        if (!journal.acting()) {
            return PAUSING;
        }
        return journal.progress().resumedAt() == null ? ACTING : RESTORING;
    }
}
