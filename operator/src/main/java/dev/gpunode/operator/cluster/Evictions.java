package dev.gpunode.operator.cluster;

import dev.gpunode.core.cluster.PodView;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.DeleteOptionsBuilder;
import io.fabric8.kubernetes.api.model.ObjectMetaBuilder;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.policy.v1.EvictionBuilder;
import io.fabric8.kubernetes.api.model.policy.v1.PodDisruptionBudget;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/** Evicts pods through the Eviction API, which respects PodDisruptionBudgets. Results are causes by the pod's uid. */
record Evictions(KubernetesClient client, EventRecorder events) {
    /** Stops at the first refusal. */
    Map<String, String> evict(String node, List<PodView> pods) {
        for (var pod : pods) {
            var refusal = refusalOf(() -> {
                post(pod, false);
                var subject =
                        new Pod("v1", "Pod", nameOf(pod).withUid(pod.uid()).build(), null, null);
                events.record(
                        subject, "Normal", "EvictedForGpuChange", "gpunode is changing the GPUs of node " + node + ".");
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

    /** A dry run uses up no budget, so pods that share one can each pass although they cannot all be evicted. */
    private Map<String, String> checkSharedBudgets(String node, String namespace, Set<String> uids) {
        if (uids.size() < 2) {
            return Map.of();
        }
        try {
            var budgets = client.resources(PodDisruptionBudget.class)
                    .inNamespace(namespace)
                    .list();
            if (budgets.getItems().isEmpty()) {
                return Map.of();
            }
            var pods = client.pods()
                    .inNamespace(namespace)
                    .withField("spec.nodeName", node)
                    .list()
                    .getItems();
            var evicted =
                    pods.stream().filter(pod -> uids.contains(pod.getMetadata().getUid()));
            return DisruptionBudgets.exceededBy(budgets.getItems(), evicted.toList());
        } catch (KubernetesClientException e) {
            var why = "its disruption budgets could not be read: " + ApiClients.describe(e);
            return uids.stream().collect(Collectors.toMap(uid -> uid, uid -> why));
        }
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
            return Optional.ofNullable(e.getStatus())
                    .map(status -> status.getDetails())
                    .flatMap(details -> details.getCauses().stream().findFirst())
                    .map(cause -> cause.getMessage())
                    .or(() -> Optional.of(ApiClients.describe(e)));
        }
    }
}
