package dev.gpunode.api;

/** Labels, annotations and taints. Each names its writer. */
public final class WellKnownKeys {
    public static final String GROUP = "gpunode.dev";
    public static final String VERSION = "v1alpha1";

    /** Node label, written by the operator: the agent runs where it is {@code true}. */
    public static final String AGENT_LABEL = "gpunode.dev/agent";

    /** Node taint, written by the operator. Its value is the id of the grant. */
    public static final String TRANSITION_TAINT = "gpunode.dev/transition";

    /** Node annotation, written by the agent, and removed by the operator only for a lost agent. */
    public static final String JOURNAL = "gpunode.dev/journal";

    /** Node annotation, written by an admin. Each new value forgets failures and missing GPUs once. */
    public static final String RETRY = "gpunode.dev/retry";

    /** Node annotation, written by an admin. With any value but {@code false}, no transition starts there. */
    public static final String HOLD = "gpunode.dev/hold";

    /** Node annotation that keeps the cluster autoscaler from removing a node. */
    public static final String SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

    /** Node annotation, written by the operator: it set {@link #SCALE_DOWN_DISABLED}, over this value or none. */
    public static final String SCALE_DOWN_WAS = "gpunode.dev/scale-down-was";

    /** Annotation that keeps Karpenter from removing a node, or from evicting a pod. */
    public static final String DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt";

    /** Node annotation, written by the operator: it set {@link #DO_NOT_DISRUPT}, over this value or none. */
    public static final String DO_NOT_DISRUPT_WAS = "gpunode.dev/do-not-disrupt-was";

    /** Node annotation, written by the operator before it evicts: how often it has done so for the pending change. */
    public static final String EVICTIONS = "gpunode.dev/evictions";

    /** Policy finalizer, written by the operator. It goes once every node of a deleted policy has been left. */
    public static final String FINALIZER = "gpunode.dev/leave";

    /** Policy annotation, written while gpunode is uninstalled. The policy's nodes are left as if it had been deleted. */
    public static final String UNINSTALLING = "gpunode.dev/uninstalling";

    /** Label on each object that the operator creates. Its value is {@link #MANAGER}. */
    public static final String MANAGED_BY = "app.kubernetes.io/managed-by";

    public static final String MANAGER = "gpunode-operator";

    private WellKnownKeys() {}

    /** The command that sets {@link #RETRY} to a new value. */
    public static String retryCommand(String node) {
        return "kubectl annotate node " + node + " " + RETRY + "=\"$(date +%s)\" --overwrite";
    }
}
