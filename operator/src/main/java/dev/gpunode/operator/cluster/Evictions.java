package dev.gpunode.operator.cluster;

import dev.gpunode.api.policy.NodeSelector;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.DeleteOptionsBuilder;
import io.fabric8.kubernetes.api.model.LabelSelector;
import io.fabric8.kubernetes.api.model.ObjectMetaBuilder;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.policy.v1.EvictionBuilder;
import io.fabric8.kubernetes.api.model.policy.v1.PodDisruptionBudget;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Evicts pods through the Eviction API, which respects PodDisruptionBudgets. Results are causes by the pod's uid. */
record Evictions(KubernetesClient client, EventRecorder events) {
    private static final String TOO_SMALL =
            "The disruption budget %s allows the eviction of %d of the %d pods that it covers on this node";

    /** Stops at the first refusal. */
    Map<String, String> evict(String node, List<PodView> pods) {
        for (var pod : pods) {
            var refusal = refusalOf(() -> {
                post(pod, false);
                var metadata = nameOf(pod).withUid(pod.uid()).build();
                var message = "gpunode is draining node " + node + ", to change or reset its GPUs or to reboot it.";
                events.record(new Pod("v1", "Pod", metadata, null, null), "Normal", "EvictedForGpuChange", message);
            });
            if (refusal.isPresent()) {
                return Map.of(pod.uid(), refusal.get());
            }
        }
        return Map.of();
    }

    /** Returns why these pods could not all be evicted now. */
    Map<String, String> dryRun(String node, List<PodView> pods) {
        var refusals = new HashMap<String, String>();
        pods.forEach(pod -> refusalOf(() -> post(pod, true)).ifPresent(why -> refusals.put(pod.uid(), why)));
        if (refusals.isEmpty()) {
            var uids = Collectors.mapping(PodView::uid, Collectors.toSet());
            var byNamespace = pods.stream().collect(Collectors.groupingBy(PodView::namespace, uids));
            byNamespace.forEach((namespace, own) -> refusals.putAll(checkSharedBudgets(node, namespace, own)));
        }
        return refusals;
    }

    /**
     * A dry run uses up no budget, so pods that share one can each pass although they cannot all be evicted. As in
     * pkg/registry/core/pod/storage/eviction.go in Kubernetes, a pod that is not ready takes nothing from a budget.
     */
    private Map<String, String> checkSharedBudgets(String node, String namespace, Set<String> uids) {
        if (uids.size() < 2) {
            return Map.of();
        }
        try {
            var inNamespace = client.resources(PodDisruptionBudget.class).inNamespace(namespace);
            var budgets = inNamespace.list().getItems();
            if (budgets.isEmpty()) {
                return Map.of();
            }
            var onNode = client.pods().inNamespace(namespace).withField("spec.nodeName", node);
            var pods = onNode.list().getItems().stream()
                    .filter(pod -> uids.contains(pod.getMetadata().getUid()) && PodView.isReady(pod))
                    .toList();
            return exceeded(budgets, pods);
        } catch (KubernetesClientException e) {
            var why = "its disruption budgets could not be read: " + ApiClients.describe(e);
            return uids.stream().collect(Collectors.toMap(uid -> uid, uid -> why));
        }
    }

    /** Returns a cause for each pod whose budget is too small for all these pods. */
    private Map<String, String> exceeded(List<PodDisruptionBudget> budgets, List<Pod> pods) {
        var refusals = new HashMap<String, String>();
        for (var budget : budgets) {
            var selector = budget.getSpec().getSelector();
            var covered = pods.stream().filter(pod -> selects(selector, pod)).toList();
            var status = budget.getStatus();
            int allowed = status == null ? 0 : Objects.requireNonNullElse(status.getDisruptionsAllowed(), 0);
            if (covered.size() > allowed) {
                var why = TOO_SMALL.formatted(budget.getMetadata().getName(), allowed, covered.size());
                covered.forEach(pod -> refusals.put(pod.getMetadata().getUid(), why));
            }
        }
        return refusals;
    }

    /** In policy/v1, a missing selector selects no pod, and an empty one selects every pod. */
    private boolean selects(@Nullable LabelSelector selector, Pod pod) {
        var json = client.getKubernetesSerialization();
        var labels = pod.getMetadata().getLabels();
        return selector != null
                && json.convertValue(selector, NodeSelector.class).selects(labels);
    }

    private void post(PodView pod, boolean dryRun) {
        var options = new DeleteOptionsBuilder()
                .withDryRun(dryRun ? List.of("All") : List.of())
                .withNewPreconditions(null, pod.uid());
        var eviction = new EvictionBuilder().withMetadata(nameOf(pod).build()).withDeleteOptions(options.build());
        // fabric8's typed call returns only false for a refusal, without the budget's name. Admission webhooks, such
        // as KubeVirt's, recognize a dry run by the query.
        var path = "/api/v1/namespaces/%s/pods/%s/eviction".formatted(pod.namespace(), pod.name());
        client.raw(dryRun ? path + "?dryRun=All" : path, "POST", eviction.build());
    }

    private static ObjectMetaBuilder nameOf(PodView pod) {
        return new ObjectMetaBuilder().withNamespace(pod.namespace()).withName(pod.name());
    }

    /** A missing pod is no refusal. Neither is a conflict, which means that another pod has the name now. */
    private static Optional<String> refusalOf(Runnable eviction) {
        try {
            ApiClients.writeUnlessStale(eviction);
            return Optional.empty();
        } catch (KubernetesClientException e) {
            var details = Optional.ofNullable(e.getStatus()).map(status -> status.getDetails());
            var cause = details.flatMap(it -> it.getCauses().stream().findFirst());
            return cause.map(it -> it.getMessage()).or(() -> Optional.of(ApiClients.describe(e)));
        }
    }
}
