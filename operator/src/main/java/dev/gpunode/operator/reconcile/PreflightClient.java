package dev.gpunode.operator.reconcile;

import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.prepare.StartingPod;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.Quantity;
import java.util.Map;

/** The requests that prepare a node. They fail as those of {@link ClusterClient} do. */
public interface PreflightClient {
    /** Creates the pod of the operand's DaemonSet as a dry run, which quotas, Pod Security and admission policies all judge. */
    void dryRunPod(Operand operand);

    /** Empty if the Node is gone. */
    Map<String, Quantity> allocatable(String node);

    void createPullPod(Pod pod);

    /** Conditional on its uid. */
    void delete(StartingPod pod);
}
