package dev.gpunode.api;

/** The keys of the labels, annotations and taints that gpunode reads or writes. */
public final class WellKnownKeys {
    public static final String GROUP = "gpunode.dev";
    public static final String VERSION = "v1alpha1";

    /** The operator sets this Node label. The agent runs on nodes where it is {@code true}. */
    public static final String AGENT_LABEL = "gpunode.dev/agent";

    /** The operator sets this taint during a transition. Its value is the ID of the grant. */
    public static final String TRANSITION_TAINT = "gpunode.dev/transition";

    /** The operator quarantines a node that has a faulty GPU with this taint. */
    public static final String UNHEALTHY_TAINT = "gpunode.dev/unhealthy";

    /**
     * An admin asks for a reboot with this Node annotation. The request stands while the value begins with the Node's boot ID, so
     * it causes one reboot at most. Any text may follow the ID, and a new value repeats a request that has failed.
     */
    public static final String REBOOT = "gpunode.dev/reboot";

    /** An admin sets this Node annotation. Each new value makes the agent forget faults and repairs once. */
    public static final String CLEAR_FAULTS = "gpunode.dev/clear-faults";

    /** The operator records in this Node annotation the devices for which it has created DeviceTaintRules. */
    public static final String TAINTED_DEVICES = "gpunode.dev/tainted-devices";

    /** kured sets this Node annotation when it wants to reboot the node, if it runs with --annotate-nodes. */
    public static final String KURED_REBOOT = "weave.works/kured-reboot-in-progress";

    /** The agent keeps its journal in this Node annotation. The operator removes it only if the agent is lost. */
    public static final String JOURNAL = "gpunode.dev/journal";

    /** An admin sets this Node annotation. Each new value makes the agent forget failures and missing GPUs once. */
    public static final String RETRY = "gpunode.dev/retry";

    /** An admin sets this Node annotation. No transition starts while it has any value other than {@code false}. */
    public static final String HOLD = "gpunode.dev/hold";

    /** This Node annotation keeps the cluster autoscaler from removing the node. */
    public static final String SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

    /** The operator sets this Node annotation with {@link #SCALE_DOWN_DISABLED}, to record the earlier value. */
    public static final String SCALE_DOWN_WAS = "gpunode.dev/scale-down-was";

    /** This annotation keeps Karpenter from removing a node or evicting a pod. */
    public static final String DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt";

    /** The operator sets this Node annotation with {@link #DO_NOT_DISRUPT}, to record the earlier value. */
    public static final String DO_NOT_DISRUPT_WAS = "gpunode.dev/do-not-disrupt-was";

    /** Before it evicts, the operator counts in this Node annotation its evictions for the pending change. */
    public static final String EVICTIONS = "gpunode.dev/evictions";

    /** The operator records in this Node annotation the GPU labels that it has set, with their values. */
    public static final String LABELS = "gpunode.dev/labels";

    /** The operator records in this Node annotation whether its discovery pod found a GPU. */
    public static final String DISCOVERY = "gpunode.dev/discovery";

    /** This Node label is {@code true} on a node that has an NVIDIA GPU. NVIDIA's GPU Operator sets it too. */
    public static final String GPU_PRESENT = "nvidia.com/gpu.present";

    /** The operator removes this finalizer from a deleted policy when all of its nodes have been released. */
    public static final String FINALIZER = "gpunode.dev/leave";

    /** This annotation marks a policy during an uninstall. Its nodes are released as if it had been deleted. */
    public static final String UNINSTALLING = "gpunode.dev/uninstalling";

    /** Every object that the operator creates has this label, with the value {@link #MANAGER}. */
    public static final String MANAGED_BY = "app.kubernetes.io/managed-by";

    public static final String MANAGER = "gpunode-operator";

    private WellKnownKeys() {}

    /** Returns the command that sets {@link #RETRY} to a new value. */
    public static String retryCommand(String node) {
        return "kubectl annotate node " + node + " " + RETRY + "=\"$(date +%s)\" --overwrite";
    }
}
