package dev.gpunode.lab.e2e.realcluster;

import static dev.gpunode.lab.e2e.realcluster.HelmRelease.NAMESPACE;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.TIMEOUT;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.eventually;
import static dev.gpunode.lab.e2e.realcluster.StandInImages.DRA_PLUGIN;
import static dev.gpunode.lab.e2e.realcluster.StandInImages.PLUGIN;
import static org.assertj.core.api.Assertions.assertThat;

import io.fabric8.kubernetes.api.model.Pod;
import java.io.IOException;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * A real kubelet and containerd use claims through a stand-in for NVIDIA's DRA driver. Refusals are expected, because an uninstall removes the pods' permissions before it stops them.
 */
@OnRealCluster
@OnRealCluster.ExpectsRefusals
class DraDriverIT {
    private static final AtomicInteger NODES = new AtomicInteger();
    private static final String CLAIM_SPECS = "glob:**/k8s.gpu.nvidia.com-claim_*";
    private static final String GPU = "nvidia.com/gpu";
    private static final String NVIDIA = "gpu.nvidia.com";

    /** A ResourceSlice has this version without its leading zero. */
    private static final String DRIVER = "595.91.07";

    private static final String FOREIGN_CLASS = """
            apiVersion: resource.k8s.io/v1
            kind: DeviceClass
            metadata: {name: mig.nvidia.com}
            spec:
              selectors: [{cel: {expression: "device.attributes['gpu.nvidia.com'].type == 'mig'"}}]
            """;

    /** It takes its time to stop, so a DRA driver that is stopped too early is gone before it. */
    private static final String WORKLOAD = """
            apiVersion: resource.k8s.io/v1
            kind: ResourceClaim
            metadata: {name: second-gpu}
            spec:
              devices:
                requests:
                  - name: gpu
                    exactly:
                      deviceClassName: gpu.nvidia.com
                      selectors: [{cel: {expression: "device.attributes['resource.kubernetes.io'].pciBusID == '0000:81:00.0'"}}]
            ---
            apiVersion: v1
            kind: Pod
            metadata: {name: trainer, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}}
            spec:
              resourceClaims: [{name: gpu, resourceClaimName: second-gpu}]
              containers:
                - name: trainer
                  image: "%s"
                  command: [sh, -c, "trap 'sleep 2; exit' TERM; nvidia-smi --query-gpu=pci.bus_id --format=csv,noheader; sleep infinity & wait"]
                  resources: {claims: [{name: gpu}]}
            """.formatted(RealCluster.BUSYBOX);

    private final String name = "claims-" + NODES.incrementAndGet();
    private final HelmRelease release;
    private final Command kubectl;
    private final RealNode node;
    private final StandInImages standIns;

    DraDriverIT(HelmRelease release) throws IOException {
        this.release = release;
        kubectl = release.kubectl();
        node = release.addGpuNode(name, Map.of());
        standIns = new StandInImages(release.cluster(), node);
        standIns.addDriver(DRIVER);
        standIns.addDriverUsers();
    }

    /** Each part needs the state that the previous part leaves. The DeviceClasses stay, for {@link UpgradeIT} to uninstall. */
    @Test
    void aKubeletPreparesAClaimAndReleasesItBeforeTheDriverStops() throws IOException {
        node.advertise(GPU, 2);
        applyPolicy("DevicePlugin");
        standIns.addDraDriver();
        release.awaitReady(name);

        switchToDra();
        runAPodWithAClaim();
        theDriverMayWriteOnlyItsOwnSlices();
        switchBack();
        assertNoRequestWasForbidden("gpunode-operator", "gpunode-agent");
    }

    @Test
    @Tag("long")
    void aNodeThatBeganWithDraLeavesItAndAnUninstallRemovesTheRest() throws IOException {
        kubectl.run("delete", "deviceclasses", "--all");
        kubectl.reading(FOREIGN_CLASS).run("create", "-f", "-");
        standIns.addDraDriver();
        applyPolicy("Dra");
        release.awaitReady(name);
        assertThat(providerEvents()).contains(DRA_PLUGIN + " prepared the claim check");
        assertThat(node.object().getSpec().getTaints()).isEmpty();

        applyPolicy("DevicePlugin");
        eventually().until(() -> operand("dra-driver").isEmpty());
        node.advertise(GPU, 2);
        release.awaitReady(name);

        assertThat(publishedDevices()).isEmpty();
        assertThat(release.cluster().audit().writes("system:node:" + name))
                .anyMatch(request -> request.resource().equals("resourceslices"));
        assertNoRequestWasForbidden("gpunode-operator", "gpunode-agent", "gpunode-dra-driver");
        uninstall();
    }

    private void switchToDra() throws IOException {
        applyPolicy("Dra");
        eventually().until(() -> operand("device-plugin").isEmpty());
        node.advertise(GPU, 0);
        release.awaitReady(name);

        assertThat(providerEvents())
                .startsWith(
                        PLUGIN + " " + DRIVER + ", start 1",
                        DRA_PLUGIN + " " + DRIVER + ", start 1",
                        DRA_PLUGIN + " registered",
                        DRA_PLUGIN + " prepared the claim check");
        eventually().until(() -> providerEvents().contains(DRA_PLUGIN + " unprepared the claim check"));
        assertThat(publishedDevices()).isEqualTo("gpu-0 gpu-1");
    }

    private void runAPodWithAClaim() {
        release.apply(WORKLOAD);

        kubectl.run("wait", "--for=condition=Ready", "pod/trainer", TIMEOUT);
        eventually().until(() -> !standIns.output("trainer").isEmpty());
        assertThat(standIns.output("trainer")).hasLineCount(1).endsWith("00000000:81:00.0");
        assertThat(node.file("/run/cdi")).isDirectoryContaining(CLAIM_SPECS);
    }

    /** Every request of the driver's token is a dry run. */
    private void theDriverMayWriteOnlyItsOwnSlices() {
        assertNoRequestWasForbidden("gpunode-dra-driver");
        var driver = release.cluster().kubectlAs(operand("dra-driver").get(0)).with("--dry-run=server", "-f", "-");
        var refusal = "only the ResourceSlices of gpu.nvidia.com for its own node";
        var others = slice(NVIDIA, "base", "nodeName: base");

        driver.reading(slice(NVIDIA, name, "nodeName: " + name)).run("create");
        for (var slice : List.of(
                others,
                slice(NVIDIA, "base", "nodeName: " + name),
                slice(NVIDIA, name, "nodeName: base"),
                slice(NVIDIA, name, "allNodes: true"),
                slice("nic.example.com", name, "nodeName: " + name))) {
            assertThat(driver.reading(slice).refusal("create")).contains(refusal);
        }
        release.apply(others);
        assertThat(driver.reading(others).refusal("replace")).contains(refusal);
        assertThat(driver.reading(others).refusal("delete")).contains(refusal);
        kubectl.reading(others).run("delete", "-f", "-");
    }

    private void switchBack() throws IOException {
        applyPolicy("DevicePlugin");
        eventually().until(() -> operand("dra-driver").isEmpty());
        // The kubelet would do this after 30 seconds, for which only the long test waits.
        kubectl.run("delete", "resourceslices", "--field-selector=spec.nodeName=" + name);
        node.advertise(GPU, 2);
        release.awaitReady(name);

        assertThat(providerEvents())
                .endsWith(
                        DRA_PLUGIN + " prepared default/second-gpu",
                        DRA_PLUGIN + " unprepared default/second-gpu",
                        DRA_PLUGIN + " stopped",
                        PLUGIN + " " + DRIVER + ", start 1");
        assertThat(release.cluster().audit().writes(HelmRelease.user("gpunode-operator")))
                .anyMatch(request -> request.subresource().equals("eviction")
                        && request.name().equals("trainer")
                        && request.status() == 201);
        assertThat(node.file("/run/cdi")).isDirectoryNotContaining(CLAIM_SPECS);
        assertThat(kubectl.run("get", "resourceclaim", "second-gpu", "-o=jsonpath={.status.allocation}"))
                .isEmpty();
        assertThat(node.object().getSpec().getTaints()).isEmpty();
        kubectl.run("delete", "resourceclaim", "second-gpu");
    }

    /** The node keeps its driver and its device plugin, which need nothing of DRA. */
    private void uninstall() {
        var objects = kubectl.with("get", "deviceclasses,resourceclaimtemplates", "-n", NAMESPACE, "-o=name");
        assertThat(objects.run()).contains("/gpu.nvidia.com", "/gpunode-claim-check");

        release.helm().run("uninstall", "gpunode");

        assertThat(objects.run()).isEqualTo("deviceclass.resource.k8s.io/mig.nvidia.com");
        assertThat(kubectl.run("get", "serviceaccounts,clusterroles,validatingadmissionpolicies", "-n", NAMESPACE))
                .doesNotContain("gpunode-dra-driver");
        assertThat(operand("device-plugin")).hasSize(1);
        assertNoRequestWasForbidden("gpunode-leave");
        kubectl.reading(FOREIGN_CLASS).run("delete", "-f", "-");
        eventually()
                .untilAsserted(() -> assertThat(kubectl.run("get", "pods", "-n", NAMESPACE))
                        .doesNotContain("gpunode-operator", "gpunode-agent"));
    }

    private void applyPolicy(String allocation) {
        release.apply("""
                apiVersion: gpunode.dev/v1alpha1
                kind: GpuNodePolicy
                metadata: {name: %s}
                spec:
                  nodeSelector: {matchLabels: {kubernetes.io/hostname: %<s}}
                  workload: Container
                  allocation: %s
                  driver: {version: "%s"}
                  toolkit: {version: lab}
                  devicePlugin: {version: lab}
                  featureDiscovery: {version: lab}
                  draDriver: {version: lab}
                """.formatted(name, allocation, DRIVER));
    }

    /** What the device plugin and the DRA driver have recorded, oldest first. */
    private List<String> providerEvents() throws IOException {
        return standIns.starts().stream()
                .filter(line -> line.startsWith(PLUGIN) || line.startsWith(DRA_PLUGIN))
                .map(line -> line.replaceFirst(NAMESPACE + "/.*claim-check.*", "the claim check"))
                .toList();
    }

    private String publishedDevices() {
        return kubectl.run(
                "get",
                "resourceslices",
                "--field-selector=spec.nodeName=" + name,
                "-o=jsonpath={.items[*].spec.devices[*].name}");
    }

    private List<Pod> operand(String kind) {
        return release.cluster()
                .client()
                .pods()
                .inNamespace(NAMESPACE)
                .withLabel("operand.gpunode.dev/" + kind)
                .withField("spec.nodeName", name)
                .list()
                .getItems();
    }

    private void assertNoRequestWasForbidden(String... accounts) {
        var since = Instant.parse(node.object().getMetadata().getCreationTimestamp());
        for (var account : accounts) {
            assertThat(release.cluster().audit().requests(HelmRelease.user(account)))
                    .filteredOn(request -> request.time().isAfter(since))
                    .isNotEmpty()
                    .noneMatch(request -> request.status() == 403);
        }
    }

    private static String slice(String driver, String pool, String nodes) {
        return """
                apiVersion: resource.k8s.io/v1
                kind: ResourceSlice
                metadata: {name: extra}
                spec: {driver: %s, pool: {name: %s, generation: 1, resourceSliceCount: 1}, %s}
                """.formatted(driver, pool, nodes);
    }
}
