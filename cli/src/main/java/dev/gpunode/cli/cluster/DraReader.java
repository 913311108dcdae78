package dev.gpunode.cli.cluster;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.cli.preview.DraFacts;
import dev.gpunode.core.cluster.DeviceRequests;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.cluster.Pods;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.SharingConfig;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.kubernetes.DraKinds;
import dev.gpunode.runtime.kubernetes.ResourceClaims;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import io.fabric8.kubernetes.api.model.GenericKubernetesResourceBuilder;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodBuilder;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/**
 * Reads what {@code plan} needs to know about DRA. It stores nothing in the cluster.
 *
 * @param log gets a line for each thing that the user may not read
 */
public record DraReader(PluginClient client, Consumer<String> log) {
    private record Classes(Map<String, String> byResource, DraFacts.Gap gap) {}

    /**
     * Makes no request if no node is concerned.
     *
     * @param concerned the nodes that use DRA or would
     * @param switching those of them that would change their allocation
     */
    public DraFacts read(Set<String> concerned, Set<String> switching) {
        if (concerned.isEmpty()) {
            return DraFacts.NONE;
        }
        var pools = pools(concerned);
        if (switching.isEmpty() || pools.containsValue(new DraPool.NoApi())) {
            return new DraFacts(pools, Map.of(), DraFacts.Gap.UNKNOWN, Map.of());
        }
        var claims = new ResourceClaims(client.client());
        var demands = new TreeMap<String, List<DraFacts.Demand>>();
        client.forEachPodOn(
                switching,
                pod -> demandOf(pod, claims)
                        .ifPresent(demand -> demands.computeIfAbsent(
                                        pod.getSpec().getNodeName(), node -> new ArrayList<>())
                                .add(demand)));
        var classes = classes();
        return new DraFacts(pools, classes.byResource, classes.gap, demands);
    }

    private Map<String, DraPool> pools(Set<String> nodes) {
        try {
            var byNode = client.gpuSlices().stream()
                    .collect(Collectors.groupingBy(
                            slice -> slice.at("/spec/nodeName").asText()));
            return nodes.stream()
                    .collect(Collectors.toMap(
                            node -> node, node -> DraPool.of(node, byNode.getOrDefault(node, List.of()))));
        } catch (KubernetesClientException e) {
            if (ApiClients.isGone(e)) {
                return nodes.stream().collect(Collectors.toMap(node -> node, node -> new DraPool.NoApi()));
            }
            skipIfForbidden(e, "The preview cannot tell whether the cluster has DRA, or which GPU a claim has");
            return Map.of();
        }
    }

    private Classes classes() {
        var byResource = new HashMap<String, String>();
        try {
            var all = client.client()
                    .genericKubernetesResources(DraKinds.DEVICE_CLASS)
                    .list()
                    .getItems();
            all.forEach(each -> resourceOf(each)
                    .ifPresent(name -> byResource.put(name, each.getMetadata().getName())));
            if (all.stream().anyMatch(DraReader::isForeignGpuClass)) {
                return new Classes(byResource, DraFacts.Gap.FOREIGN_CLASS);
            }
            if (!byResource.containsKey(SharingConfig.GPU) && hasExtendedResources()) {
                byResource.put(SharingConfig.GPU, DraFacts.GPU_CLASS);
            }
            return new Classes(byResource, DraFacts.Gap.NO_FEATURE);
        } catch (KubernetesClientException e) {
            skipIfForbidden(e, "The preview cannot tell whether DRA would serve " + SharingConfig.GPU);
            return new Classes(byResource, DraFacts.Gap.UNKNOWN);
        }
    }

    /** No discovery document shows the feature DRAExtendedResource. An API server that lacks it drops the field, which a dry run reveals. */
    private boolean hasExtendedResources() {
        var trial = new GenericKubernetesResourceBuilder()
                .withApiVersion(DraKinds.GROUP + "/v1")
                .withKind("DeviceClass")
                .withNewMetadata()
                .withGenerateName("gpunode-plan-")
                .endMetadata()
                .addToAdditionalProperties("spec", Map.of("extendedResourceName", SharingConfig.GPU))
                .build();
        return resourceOf(client.client()
                        .genericKubernetesResources(DraKinds.DEVICE_CLASS)
                        .resource(trial)
                        .dryRun()
                        .create())
                .isPresent();
    }

    private static Optional<String> resourceOf(GenericKubernetesResource deviceClass) {
        return Optional.ofNullable(deviceClass.<String>get("spec", "extendedResourceName"));
    }

    private static boolean isForeignGpuClass(GenericKubernetesResource deviceClass) {
        var metadata = deviceClass.getMetadata();
        return metadata.getName().equals(DraFacts.GPU_CLASS)
                && !WellKnownKeys.MANAGER.equals(metadata.getLabels().get(WellKnownKeys.MANAGED_BY));
    }

    /** Returns empty for a pod that is ending, and for the pods of gpunode's operands. */
    private static Optional<DraFacts.Demand> demandOf(Pod pod, ResourceClaims claims) {
        var view = PodView.of(List.of(pod)).stream()
                .filter(it -> !it.terminating()
                        && it.operand() == null
                        && !it.requests().isEmpty())
                .findFirst();
        return view.map(it -> {
            var resources = it.requests().resources().stream()
                    .filter(Nvidia::isContainerResource)
                    .sorted()
                    .toList();
            return new DraFacts.Demand(
                    it.toString(),
                    resources,
                    claims.useOf(withoutGeneratedClaim(pod)).claims() == DeviceRequests.Claims.GPU);
        });
    }

    /** The scheduler makes a claim for a pod that requests nvidia.com/gpu on a DRA node. That claim is left out, because such a pod also works with the device plugin. */
    private static Pod withoutGeneratedClaim(Pod pod) {
        var extended = Pods.status(pod).getExtendedResourceClaimStatus();
        boolean portable = extended != null
                && extended.getRequestMappings().stream()
                        .anyMatch(it -> Nvidia.isContainerResource(it.getResourceName()));
        return portable
                ? new PodBuilder(pod)
                        .editStatus()
                        .withExtendedResourceClaimStatus(null)
                        .endStatus()
                        .build()
                : pod;
    }

    private void skipIfForbidden(KubernetesClientException problem, String effect) {
        log.accept(effect + ": " + client.explainIfForbidden(problem));
    }
}
