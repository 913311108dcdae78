package dev.gpunode.lab.e2e.scenarios.harness;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.scenarios.harness.Workloads.App;
import dev.gpunode.lab.simulator.host.OperatingSystem;
import io.fabric8.kubernetes.api.model.Pod;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** The ResourceSlices of one node, and pods with claims, which the real scheduler places there. */
public final class DraView {
    public static final String GPU_CLASS = "gpu.nvidia.com";
    public static final String MIG_CLASS = "mig.nvidia.com";
    public static final String ADDRESS = "resource.kubernetes.io/pciBusID";

    /** Its runtime reads CDI specs without further settings. */
    public static final OperatingSystem WITH_CDI = OperatingSystem.UBUNTU.withRuntime("containerd://2.1.4");

    private static final List<String> PROVIDERS =
            List.of("operand.gpunode.dev/device-plugin", "operand.gpunode.dev/dra-driver");

    private final NodePool pool;
    private final TestNode node;
    private final History<Pod> pods = new History<>();

    public DraView(NodePool pool, TestNode node) {
        this.pool = pool;
        this.node = node;
        pool.afterwards(pool.client()
                .pods()
                .inNamespace(Lab.NAMESPACE)
                .withField("spec.nodeName", node.name())
                .watch(pods)::close);
    }

    /** The value of one attribute for each device that NVIDIA's driver publishes. */
    public List<String> published(String attribute) {
        var slices =
                get("/apis/resource.k8s.io/v1/resourceslices?fieldSelector=spec.driver=gpu.nvidia.com,spec.nodeName="
                        + node.name());
        return slices.path("items")
                .valueStream()
                .flatMap(slice -> slice.at("/spec/devices").valueStream())
                .map(device -> device.path("attributes")
                        .path(attribute)
                        .elements()
                        .next()
                        .asText())
                .toList();
    }

    public JsonNode get(String path) {
        return pool.client()
                .getKubernetesSerialization()
                .unmarshal(pool.client().raw(path), JsonNode.class);
    }

    /** Both providers have had a pod since this view was created, and never at the same time. */
    public void assertProvidersTookTurns() {
        var running = new HashMap<String, String>();
        var seen = new HashSet<String>();
        for (var pod : pods.all()) {
            var provider = PROVIDERS.stream()
                    .filter(pod.getMetadata().getLabels()::containsKey)
                    .findFirst();
            if (provider.isEmpty() || pod.getStatus().getPhase().equals("Succeeded")) {
                running.remove(pod.getMetadata().getName());
            } else {
                running.put(pod.getMetadata().getName(), provider.get());
                seen.add(provider.get());
            }
            assertThat(Set.copyOf(running.values())).as("%s", running).hasSizeLessThan(2);
        }
        assertThat(seen).hasSameElementsAs(PROVIDERS);
    }

    /** Whether the pod of the claim check has passed on the node since this view was created. */
    public boolean hasCheckedAClaim() {
        return pods.all().stream()
                .filter(pod -> !pod.getSpec().getResourceClaims().isEmpty())
                .anyMatch(pod -> pod.getStatus().getPhase().equals("Running"));
    }

    /** Creates a claim for one device of that GPU, and returns its name. */
    public String claim(String deviceClass, String gpu) {
        return create("ResourceClaim", request(deviceClass, gpu));
    }

    /** A running pod with a claim from a template. */
    public App podOn(String deviceClass, String gpu) {
        return startPodOn(deviceClass, gpu).awaitRunning();
    }

    /** The same pod, which may never be scheduled. */
    public App startPodOn(String deviceClass, String gpu) {
        var template = create("ResourceClaimTemplate", "{spec: " + request(deviceClass, gpu) + "}");
        return pod("[{name: gpu, resourceClaimTemplateName: " + template + "}]", "{claims: [{name: gpu}]}");
    }

    public App podWith(String claim) {
        return pod("[{name: gpu, resourceClaimName: " + claim + "}]", "{claims: [{name: gpu}]}")
                .awaitRunning();
    }

    /** A running pod that asks for nvidia.com/gpu. */
    public App podWithLimit() {
        return pod("[]", "{limits: {nvidia.com/gpu: 1}}").awaitRunning();
    }

    /** A running pod with a network card of another driver, which has the name of the first GPU. */
    public App podOfAnotherDriver() {
        var driver = pool.name("nic") + ".example.com";
        pool.create("""
                apiVersion: resource.k8s.io/v1
                kind: DeviceClass
                metadata: {name: %1$s}
                spec: {selectors: [{cel: {expression: "device.driver == '%1$s'"}}]}
                """.formatted(driver));
        pool.create("""
                apiVersion: resource.k8s.io/v1
                kind: ResourceSlice
                metadata: {name: %1$s}
                spec: {driver: %1$s, nodeName: %2$s, pool: {name: %2$s, generation: 1, resourceSliceCount: 1}, devices: [{name: gpu-0}]}
                """.formatted(driver, node.name()));
        return podWith(create(
                "ResourceClaim", "{devices: {requests: [{name: nic, exactly: {deviceClassName: " + driver + "}}]}}"));
    }

    private static String request(String deviceClass, String gpu) {
        var selector = "device.attributes['resource.kubernetes.io'].pciBusID == '" + gpu + "'";
        return "{devices: {requests: [{name: gpu, exactly: {deviceClassName: %s, selectors: [{cel: {expression: \"%s\"}}]}}]}}"
                .formatted(deviceClass, selector);
    }

    private String create(String kind, String spec) {
        var name = pool.name("claim");
        pool.create("""
                apiVersion: resource.k8s.io/v1
                kind: %s
                metadata: {name: %s, namespace: default}
                spec: %s
                """.formatted(kind, name, spec));
        return name;
    }

    private App pod(String claims, String resources) {
        var name = pool.name("pod");
        pool.create("""
                apiVersion: v1
                kind: Pod
                metadata:
                  name: %1$s
                  namespace: default
                  labels: {app: %1$s}
                  annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}
                spec:
                  nodeSelector: {kubernetes.io/hostname: %2$s}
                  resourceClaims: %3$s
                  containers: [{name: main, image: main, resources: %4$s}]
                """.formatted(name, node.name(), claims, resources));
        return new App(pool, name);
    }
}
