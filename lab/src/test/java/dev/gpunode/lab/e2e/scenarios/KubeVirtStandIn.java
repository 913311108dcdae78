package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.runtime.OnChange;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import io.fabric8.kubernetes.client.dsl.Resource;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import io.fabric8.kubernetes.client.dsl.base.ResourceDefinitionContext;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;

/**
 * KubeVirt's resources, and what virt-handler and the HyperConverged operator do with them. With -Dgpunode.kubevirt.crd=FILE the CRD is
 * KubeVirt's own; otherwise it has that one's permittedHostDevices alone. The API server drops a field that the schema lacks, so reading
 * an entry back shows that it fits.
 */
final class KubeVirtStandIn {
    private static final String CRD = """
            apiVersion: apiextensions.k8s.io/v1
            kind: CustomResourceDefinition
            metadata: {name: %2$s.%1$s}
            spec:
              group: %1$s
              scope: Namespaced
              names: {kind: %3$s, plural: %2$s}
              versions:
                - name: v1
                  served: true
                  storage: true
                  schema:
                    openAPIV3Schema:
                      {type: object, properties: {spec: {type: object, properties: {%4$s: {type: object, properties: {
                        permittedHostDevices: {type: object, properties: {mediatedDevices: %5$s, pciHostDevices: %6$s}}}}}}}}
            """;
    private static final String LIST = """
            {type: array, %2$s, items: {type: object, required: [%1$s, resourceName], properties: {\
            %1$s: {type: string}, resourceName: {type: string}, externalResourceProvider: {type: boolean}}}}""";

    private final NodePool pool;
    private final Map<String, Set<String>> servedOn = new HashMap<>();
    private Resource<GenericKubernetesResource> kubeVirt;

    KubeVirtStandIn(NodePool pool) {
        this.pool = pool;
    }

    Resource<GenericKubernetesResource> install(String spec) throws IOException {
        var real = System.getProperty("gpunode.kubevirt.crd");
        var atomic = "x-kubernetes-list-type: atomic";
        var crd = real != null
                ? Files.readString(Path.of(real))
                : CRD.formatted(
                        "kubevirt.io",
                        "kubevirts",
                        "KubeVirt",
                        "configuration",
                        LIST.formatted("mdevNameSelector", atomic),
                        LIST.formatted("pciVendorSelector", atomic));
        kubeVirt = create(crd, "kubevirt.io", "KubeVirt", spec);
        return kubeVirt;
    }

    /** Source: api/v1/hyperconverged_types.go, and UpdateCR in controllers/handlers/kubevirt.go, which replaces the whole spec. */
    Resource<GenericKubernetesResource> installOwner() {
        var keyed = "x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [%1$s]";
        var list = LIST.replace("%2$s", keyed);
        var crd = CRD.formatted(
                "hco.kubevirt.io",
                "hyperconvergeds",
                "HyperConverged",
                "virtualization",
                list.formatted("mdevNameSelector"),
                list.formatted("pciDeviceSelector"));
        var owner = create(crd, "hco.kubevirt.io", "HyperConverged", "{}");
        kubeVirt.patch(PatchContext.of(PatchType.JSON_MERGE), """
                {"metadata": {"ownerReferences": [{"apiVersion": "hco.kubevirt.io/v1", "kind": "HyperConverged", "name": "main",
                  "uid": "%s", "controller": true}]}}""".formatted(
                        owner.require().getMetadata().getUid()));
        follow(owner, () -> copy(owner));
        follow(kubeVirt, () -> copy(owner));
        return owner;
    }

    private synchronized void copy(Resource<GenericKubernetesResource> owner) {
        var spec = tree(Map.of()).withObject("/spec");
        var permitted = tree(owner.require()).at("/spec/virtualization/permittedHostDevices");
        for (var entry : permitted.path("pciHostDevices")) {
            ((ObjectNode) entry).set("pciVendorSelector", ((ObjectNode) entry).remove("pciDeviceSelector"));
        }
        if (!permitted.isMissingNode()) {
            spec.withObject("/configuration").set("permittedHostDevices", permitted);
        }
        if (!spec.equals(tree(kubeVirt.require()).path("spec"))) {
            kubeVirt.patch(
                    PatchContext.of(PatchType.JSON),
                    "[{\"op\": \"add\", \"path\": \"/spec\", \"value\": " + spec + "}]");
        }
    }

    /** For a node of L40s with vGPUs on vendor-specific VFIO. */
    void startVirtHandler(TestNode node) {
        follow(kubeVirt, () -> scan(node));
    }

    synchronized void restartVirtHandler(TestNode node) {
        servedOn.remove(node.name());
        scan(node);
    }

    /**
     * It scans after each update of the resource, and leaves a plugin that runs with the devices that it started with. Source:
     * splitPermittedDevices in pkg/virt-handler/device-manager/device_controller.go.
     */
    private synchronized void scan(TestNode node) {
        var served = servedOn.computeIfAbsent(node.name(), name -> new HashSet<>());
        long count = node.host().privileged().allocatables().stream()
                .filter(device -> device.kind() == Allocatable.Kind.VENDOR_VGPU)
                .count();
        List<String> found = tree(kubeVirt.require())
                .at("/spec/configuration/permittedHostDevices/pciHostDevices")
                .valueStream()
                .filter(entry -> count > 0
                        && entry.path("pciVendorSelector").asText().equalsIgnoreCase("10de:26b5")
                        && !entry.path("externalResourceProvider").asBoolean())
                .map(entry -> entry.path("resourceName").asText())
                .toList();
        served.stream()
                .filter(name -> !found.contains(name))
                .forEach(name -> node.machine().setResource(name, 0));
        served.retainAll(found);
        found.stream().filter(served::add).forEach(name -> node.machine().setResource(name, count));
    }

    private void follow(Resource<GenericKubernetesResource> resource, Runnable onChange) {
        pool.afterwards(resource.inform(new OnChange<>(onChange))::close);
    }

    private Resource<GenericKubernetesResource> create(String crd, String group, String kind, String spec) {
        var definition = pool.client().resource(crd).create();
        pool.afterwards(() -> {
            pool.client().resource(definition).delete();
            eventually(
                    () -> assertThat(pool.client().resource(definition).get()).isNull());
        });
        var context = new ResourceDefinitionContext.Builder()
                .withGroup(group)
                .withVersion("v1")
                .withKind(kind)
                .withPlural(kind.toLowerCase(Locale.ROOT) + "s")
                .withNamespaced(true)
                .build();
        var all = pool.client().genericKubernetesResources(context).inNamespace("default");
        var yaml = "apiVersion: %s/v1\nkind: %s\nmetadata: {name: main, namespace: default}\nspec: %s"
                .formatted(group, kind, spec);
        var resource = pool.client().getKubernetesSerialization().unmarshal(yaml, GenericKubernetesResource.class);
        eventually(() -> assertThatCode(() -> all.resource(resource).create()).doesNotThrowAnyException());
        return all.withName("main");
    }

    private JsonNode tree(Object value) {
        return pool.client().getKubernetesSerialization().convertValue(value, JsonNode.class);
    }
}
