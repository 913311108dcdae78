package dev.gpunode.lab.e2e.kubelet;

import io.fabric8.kubernetes.api.model.NodeBuilder;
import io.fabric8.kubernetes.api.model.NodeConditionBuilder;
import io.fabric8.kubernetes.api.model.NodeStatusBuilder;
import io.fabric8.kubernetes.api.model.Quantity;
import io.fabric8.kubernetes.api.model.coordination.v1.LeaseBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The Node and its Lease, as a kubelet writes them. Not thread-safe. */
final class NodeObject {
    private static final int LEASE_SECONDS = 40;

    private record Amount(long capacity, long allocatable) {}

    private final KubernetesClient client;
    private final ContainerRuntime runtime;
    private final String name;
    private final Map<String, String> labels = new HashMap<>();
    private final Map<String, Amount> advertised = new HashMap<>();
    private final Map<String, Quantity> capacity = new HashMap<>(
            Map.of("cpu", new Quantity("64"), "memory", new Quantity("512Gi"), "pods", new Quantity("110")));
    private final Map<String, Quantity> allocatable = new HashMap<>(capacity);

    NodeObject(KubernetesClient client, ContainerRuntime runtime, String name, Map<String, String> extraLabels) {
        this.client = client;
        this.runtime = runtime;
        this.name = name;
        labels.put("kubernetes.io/hostname", name);
        for (var prefix : List.of("kubernetes.io/", "beta.kubernetes.io/")) {
            labels.put(prefix + "os", "linux");
            labels.put(prefix + "arch", "amd64");
        }
        labels.put(LabKubelet.NFD_LABEL, "true");
        labels.putAll(extraLabels);
        labels.remove(LabKubelet.NFD_LABEL, "");
    }

    /** Creates the Node if it is absent, and reports it Ready in the host's current boot. */
    void register() {
        var node = new NodeBuilder()
                .withNewMetadata()
                .withName(name)
                .withLabels(labels)
                .endMetadata()
                .withStatus(new NodeStatusBuilder()
                        .withCapacity(capacity)
                        .withAllocatable(allocatable)
                        .withConditions(ready("True", "KubeletReady").build())
                        .withNewNodeInfo()
                        .withBootID(runtime.read("proc/sys/kernel/random/boot_id"))
                        .withKernelVersion(runtime.read("proc/sys/kernel/osrelease"))
                        .withOperatingSystem("linux")
                        .withArchitecture("amd64")
                        .withOsImage("Simulated host")
                        .withContainerRuntimeVersion(runtime.version())
                        .withKubeletVersion(client.getKubernetesVersion().getGitVersion())
                        .endNodeInfo()
                        .build())
                .build();
        if (client.nodes().withName(name).get() == null) {
            client.resource(node).create();
        } else {
            patchStatus(new NodeStatusBuilder(node.getStatus()));
        }
    }

    /** Does nothing while the Node is deleted: a kubelet registers only when it starts. */
    void heartbeat() {
        var node = client.nodes().withName(name).get();
        if (node == null) {
            return;
        }
        var lease = new LeaseBuilder()
                .withNewMetadata()
                .withNamespace("kube-node-lease")
                .withName(name)
                .addNewOwnerReference()
                .withApiVersion("v1")
                .withKind("Node")
                .withName(name)
                .withUid(node.getMetadata().getUid())
                .endOwnerReference()
                .endMetadata()
                .withNewSpec()
                .withHolderIdentity(name)
                .withLeaseDurationSeconds(LEASE_SECONDS)
                .withRenewTime(ZonedDateTime.now(ZoneOffset.UTC))
                .endSpec()
                .build();
        client.resource(lease).fieldManager("kubelet").forceConflicts().serverSideApply();
        // After a long outage of the API server, the controller manager may have marked the node as unreachable.
        if (node.getStatus().getConditions().stream()
                .anyMatch(condition -> condition.getType().equals("Ready")
                        && condition.getStatus().equals("Unknown"))) {
            register();
        }
    }

    /** What the node lifecycle controller writes after 50 s of silence. */
    void markUnreachable() {
        if (client.nodes().withName(name).get() != null) {
            patchStatus(new NodeStatusBuilder()
                    .withConditions(ready("Unknown", "NodeStatusUnknown").build()));
        }
    }

    void setResource(String resource, long amount) {
        setResource(resource, new Amount(amount, amount));
    }

    private void setResource(String resource, Amount amount) {
        var all = Map.of(resource, new Quantity(Long.toString(amount.capacity)));
        var healthy = Map.of(resource, new Quantity(Long.toString(amount.allocatable)));
        patchStatus(new NodeStatusBuilder().withCapacity(all).withAllocatable(healthy));
        capacity.putAll(all);
        allocatable.putAll(healthy);
    }

    /**
     * Reports only what has changed since the last call, so a resource that a test has set stays until its plugin changes it. A
     * resource with no healthy device stays on the Node at zero.
     */
    void advertise(Map<String, Long> all, Map<String, Long> healthy) {
        var resources = new HashMap<String, Amount>();
        all.forEach(
                (resource, count) -> resources.put(resource, new Amount(count, healthy.getOrDefault(resource, 0L))));
        advertised.keySet().forEach(resource -> resources.putIfAbsent(resource, new Amount(0, 0)));
        resources.forEach((resource, amount) -> {
            if (!amount.equals(advertised.get(resource))
                    && client.nodes().withName(name).get() != null) {
                setResource(resource, amount);
                advertised.put(resource, amount);
                // The kubelet forgets a resource that has no plugin, so it does not add it again at its next start.
                if (amount.capacity == 0) {
                    capacity.remove(resource);
                    allocatable.remove(resource);
                }
            }
        });
    }

    void delete() {
        client.nodes().withName(name).delete();
    }

    private NodeConditionBuilder ready(String status, String reason) {
        return new NodeConditionBuilder()
                .withType("Ready")
                .withStatus(status)
                .withReason(reason)
                .withMessage(status.equals("True") ? "The simulated kubelet runs" : "The node is powered off")
                .withLastHeartbeatTime(PodReport.now())
                .withLastTransitionTime(PodReport.now());
    }

    /** This kind of patch merges conditions by their type, so those of other writers stay. */
    private void patchStatus(NodeStatusBuilder status) {
        var patch = client.getKubernetesSerialization().asJson(Map.of("status", status.build()));
        client.nodes().withName(name).subresource("status").patch(PatchContext.of(PatchType.STRATEGIC_MERGE), patch);
    }
}
