package dev.gpunode.operator.cluster;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.kubernetes.DraKinds;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import io.fabric8.kubernetes.api.model.GenericKubernetesResourceBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.dsl.base.ResourceDefinitionContext;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The objects that claims for GPUs need. One that exists without gpunode's label belongs to someone else, and is only used. */
public record DraObjects(KubernetesClient client, String namespace) {
    private static final Map<String, String> OURS = Map.of(WellKnownKeys.MANAGED_BY, WellKnownKeys.MANAGER);
    private static final String TEMPLATE = "gpunode-claim-check";
    private static final List<String> TYPES = List.of("gpu", "mig");

    void ensure() {
        ensureClasses();
        ensureTemplate();
    }

    /** The API server drops extendedResourceName unless the feature DRAExtendedResource is enabled. The field is therefore sent again, in case it has been enabled since. */
    private void ensureClasses() {
        for (var type : TYPES) {
            var spec = new HashMap<String, Object>();
            var selector = "device.driver == '%1$s' && device.attributes['%1$s'].type == '%2$s'"
                    .formatted(DraPool.DRIVER, type);
            spec.put("selectors", List.of(Map.of("cel", Map.of("expression", selector))));
            if (type.equals("gpu")) {
                spec.put("extendedResourceName", "nvidia.com/gpu");
            }
            var classes = client.genericKubernetesResources(DraKinds.DEVICE_CLASS);
            var found = classes.withName(classOf(type)).get();
            if (found == null) {
                ApiClients.writeUnlessStale(() -> classes.resource(object(DraKinds.DEVICE_CLASS, classOf(type), spec))
                        .create());
            } else if (isOurs(found) && !spec.equals(found.get("spec"))) {
                found.setAdditionalProperty("spec", spec);
                ApiClients.writeUnlessStale(() -> classes.resource(found).update());
            }
        }
    }

    /**
     * The API server drops the tolerations unless the feature DRADeviceTaints is enabled. A template cannot be edited, so
     * it is replaced if that feature has been enabled since.
     */
    private void ensureTemplate() {
        var templates =
                client.genericKubernetesResources(DraKinds.CLAIM_TEMPLATE).inNamespace(namespace);
        var found = templates.withName(TEMPLATE).get();
        if (found != null) {
            if (hasTolerations(found)
                    || !hasTolerations(templates
                            .resource(template(TEMPLATE + "-trial"))
                            .dryRun()
                            .create())) {
                return;
            }
            templates.withName(TEMPLATE).delete();
        }
        ApiClients.writeUnlessStale(() -> templates.resource(template(TEMPLATE)).create());
    }

    /** The check may use a quarantined device. Otherwise a node whose free GPUs have faults could not test a new revision. */
    private static GenericKubernetesResource template(String name) {
        var tolerations = List.of(Map.of("operator", "Exists"));
        var either = TYPES.stream()
                .map(type -> Map.of("name", type, "deviceClassName", classOf(type), "tolerations", tolerations))
                .toList();
        var claim = Map.of("devices", Map.of("requests", List.of(Map.of("name", "device", "firstAvailable", either))));
        return object(DraKinds.CLAIM_TEMPLATE, name, Map.of("spec", claim));
    }

    private static boolean hasTolerations(GenericKubernetesResource template) {
        return template.get("spec", "spec", "devices", "requests", 0, "firstAvailable", 0, "tolerations") != null;
    }

    /** Deletes what gpunode has created. A cluster without the DRA API has nothing to delete. */
    public void deleteOwn() {
        try {
            var classes = client.genericKubernetesResources(DraKinds.DEVICE_CLASS);
            classes.withLabels(OURS).list().getItems().stream()
                    .filter(DraObjects::isOurs)
                    .forEach(
                            own -> classes.withName(own.getMetadata().getName()).delete());
            client.genericKubernetesResources(DraKinds.CLAIM_TEMPLATE)
                    .inNamespace(namespace)
                    .withName(TEMPLATE)
                    .delete();
        } catch (KubernetesClientException e) {
            if (!ApiClients.isGone(e)) {
                throw e;
            }
        }
    }

    private static String classOf(String type) {
        return type + ".nvidia.com";
    }

    private static boolean isOurs(GenericKubernetesResource object) {
        return object.getMetadata().getLabels().entrySet().containsAll(OURS.entrySet());
    }

    static GenericKubernetesResource object(ResourceDefinitionContext kind, String name, Map<String, ?> spec) {
        return new GenericKubernetesResourceBuilder()
                .withApiVersion(kind.getGroup() + "/" + kind.getVersion())
                .withKind(kind.getKind())
                .withNewMetadata()
                .withName(name)
                .addToLabels(OURS)
                .endMetadata()
                .addToAdditionalProperties("spec", spec)
                .build();
    }
}
