package dev.gpunode.lab.e2e.kubelet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.e2e.controlplane.ControlPlane;
import dev.gpunode.lab.process.Children;
import dev.gpunode.lab.process.Supervised;
import dev.gpunode.lab.programs.ProgramFinder;
import dev.gpunode.lab.simulator.host.Preset;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import io.fabric8.kubernetes.api.model.IntOrString;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodBuilder;
import io.fabric8.kubernetes.api.model.Quantity;
import io.fabric8.kubernetes.api.model.Taint;
import io.fabric8.kubernetes.api.model.policy.v1.PodDisruptionBudgetBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.dsl.PodResource;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import io.fabric8.kubernetes.client.readiness.Readiness;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The kubelet with ordinary pods, against a real control plane. Each test has a node of its own. */
@Tag("long")
class KubeletIT {
    private static final String GPU = "nvidia.com/gpu";

    @TempDir
    static Path dir;

    static ControlPlane plane;
    static KubernetesClient client;
    static Children children;
    static int count;

    private String name;
    private SimulatedHost host;
    private Supervised agent;
    private LabKubelet kubelet;

    @BeforeAll
    static void startControlPlane() {
        var programs = new ProgramFinder(System.getenv(), System.err::println).servers();
        plane = ControlPlane.start(new ControlPlane.Options(programs, dir.resolve("state"), dir.resolve("logs")));
        client = plane.client();
        children = new Children(dir.resolve("run"));
    }

    @AfterAll
    static void stopControlPlane() {
        children.close();
        plane.close();
    }

    @BeforeEach
    void addNode() {
        name = "node-" + ++count;
        host = SimulatedHost.start(dir.resolve(name), Preset.HOST_DRIVER, Duration.ZERO);
        agent = Supervised.create(
                children, new Supervised.Spec("unused", List.of("false"), Map.of(), dir.resolve("log")));
        kubelet = LabKubelet.start(client, name, Map.of("pool", name), host, agent);
    }

    @AfterEach
    void removeNode() {
        kubelet.leaveCluster();
        agent.close();
        host.close();
    }

    @Test
    void aScheduledGpuPodHoldsItsGpuUntilItIsEvicted() throws IOException {
        kubelet.setResource(GPU, 2);
        var spec = pod(Map.of()).editSpec().withNodeName(null).withNodeSelector(Map.of("pool", name));
        spec.editFirstContainer()
                .withNewResources()
                .addToLimits(GPU, new Quantity("1"))
                .endResources()
                .endContainer();

        var pod = run(spec.endSpec());
        var uid = pod.get().getMetadata().getUid();
        assertThat(openBy(uid)).containsExactly("/dev/nvidia0");

        assertThat(pod.evict()).isTrue();
        await().until(() -> pod.get() == null);
        assertThat(openBy(uid)).isEmpty();
    }

    @Test
    void aDisruptionBudgetRefusesAnEviction() throws IOException {
        var pod = run(pod(Map.of()));
        assertThat(openBy(pod.get().getMetadata().getUid())).isEmpty();
        var budget = client.resource(new PodDisruptionBudgetBuilder()
                .withNewMetadata()
                .withName(name)
                .endMetadata()
                .withNewSpec()
                .withMinAvailable(new IntOrString(1))
                .withNewSelector()
                .addToMatchLabels("app", name)
                .endSelector()
                .endSpec()
                .build());
        budget.create();
        await().until(() -> budget.get().getStatus().getCurrentHealthy() == 1);

        assertThat(pod.evict()).isFalse();
    }

    @Test
    void theAnnotationChoosesTheDevicesAndAMissingOneKeepsThePodWaiting() throws IOException {
        var pod = client.pods()
                .resource(pod(Map.of(LabKubelet.OPENS, "/dev/nvidia7")).build());
        var uid = pod.create().getMetadata().getUid();
        await().untilAsserted(() -> assertThat(pod.get().getStatus().getContainerStatuses())
                .anyMatch(status -> status.getState().getWaiting().getMessage().contains("/dev/nvidia7")));

        patch(pod, "{'metadata':{'annotations':{'%s':'/dev/nvidia1, /dev/nvidiactl'}}}".formatted(LabKubelet.OPENS));
        await().until(() -> Readiness.isPodReady(pod.get()));
        assertThat(openBy(uid)).containsExactlyInAnyOrder("/dev/nvidia1", "/dev/nvidiactl");

        patch(pod, "{'metadata':{'annotations':{'%s':'none'}}}".formatted(LabKubelet.OPENS));
        await().until(() -> openBy(uid).isEmpty());
    }

    @Test
    void aPodThatIgnoresTerminationKeepsItsDevicesPastItsGracePeriod() {
        var pod = run(pod(Map.of(LabKubelet.OPENS, "gpus", LabKubelet.IGNORE_TERMINATION, "true")));
        var uid = pod.get().getMetadata().getUid();

        pod.withGracePeriod(1).delete();
        await().during(Duration.ofSeconds(2))
                .until(() -> pod.get() != null && openBy(uid).size() == 2);

        patch(pod, "{'metadata':{'annotations':{'%s':null}}}".formatted(LabKubelet.IGNORE_TERMINATION));
        await().until(() -> pod.get() == null && openBy(uid).isEmpty());
    }

    @Test
    void aFinalizerKeepsTheObjectButNotTheProcess() throws IOException {
        var pod = run(pod(Map.of(LabKubelet.OPENS, "gpus"))
                .editMetadata()
                .addToFinalizers("example.com/keep")
                .endMetadata());

        pod.delete();
        await().until(() -> pod.get().getMetadata().getDeletionGracePeriodSeconds() == 0);
        assertThat(pod.get().getStatus().getPhase()).isEqualTo("Succeeded");
        assertThat(openBy(pod.get().getMetadata().getUid())).isEmpty();

        patch(pod, "{'metadata':{'finalizers':null}}");
        assertThat(pod.get()).isNull();
    }

    @Test
    void aRebootChangesTheBootIdAndRestartsPods() throws IOException {
        var pod = run(pod(Map.of(LabKubelet.OPENS, "gpus")));
        var before = node().getStatus().getNodeInfo().getBootID();

        kubelet.reboot();

        assertThat(node().getStatus().getNodeInfo().getBootID())
                .isNotEqualTo(before)
                .isEqualTo(Files.readString(host.root().resolve("proc/sys/kernel/random/boot_id"))
                        .strip());
        assertThat(pod.get().getStatus().getContainerStatuses().get(0).getRestartCount())
                .isEqualTo(1);
        assertThat(openBy(pod.get().getMetadata().getUid())).hasSize(2);
    }

    @Test
    void aDeadNodeIsTaintedAndFinishesNoDeletionUntilItBoots() {
        var pod = run(pod(Map.of()));

        kubelet.powerOff();
        assertThat(Readiness.isNodeReady(node())).isFalse();
        assertThat(Readiness.isPodReady(pod.get())).isFalse();
        await().untilAsserted(() -> assertThat(node().getSpec().getTaints())
                .extracting(Taint::getKey)
                .contains("node.kubernetes.io/unreachable"));
        pod.delete();
        await().during(Duration.ofSeconds(1)).until(() -> pod.get() != null);

        kubelet.reboot();
        await().until(() -> pod.get() == null && Readiness.isNodeReady(node()));
    }

    @Test
    void aDeletedNodeRegistersAgainWithANewUidAndTheSameBoot() {
        kubelet.setResource(GPU, 2);
        var before = node();

        client.resource(before).delete();
        kubelet.register();

        assertThat(node().getMetadata().getUid())
                .isNotEqualTo(before.getMetadata().getUid());
        assertThat(node().getMetadata().getLabels())
                .isEqualTo(before.getMetadata().getLabels());
        assertThat(node().getStatus().getNodeInfo())
                .isEqualTo(before.getStatus().getNodeInfo());
        assertThat(node().getStatus().getAllocatable()).containsEntry(GPU, new Quantity("2"));
    }

    @Test
    void aQuietNodeOnlyRenewsItsLease() {
        var pod = run(pod(Map.of()));
        var lease = client.leases().inNamespace("kube-node-lease").withName(name);
        await().until(() -> lease.get() != null && node().getSpec().getTaints().isEmpty());
        var renewed = lease.get().getSpec().getRenewTime();
        var podVersion = pod.get().getMetadata().getResourceVersion();
        var nodeVersion = node().getMetadata().getResourceVersion();

        await().until(() -> lease.get().getSpec().getRenewTime().isAfter(renewed));

        assertThat(pod.get().getMetadata().getResourceVersion()).isEqualTo(podVersion);
        assertThat(node().getMetadata().getResourceVersion()).isEqualTo(nodeVersion);
    }

    private PodBuilder pod(Map<String, String> annotations) {
        return new PodBuilder()
                .withNewMetadata()
                .withName(name)
                .addToLabels("app", name)
                .withAnnotations(annotations)
                .endMetadata()
                .withNewSpec()
                .withNodeName(name)
                .addNewContainer()
                .withName("work")
                .withImage("example.com/work")
                .endContainer()
                .endSpec();
    }

    private static PodResource run(PodBuilder spec) {
        Pod created = client.resource(spec.build()).create();
        var pod = client.pods().withName(created.getMetadata().getName());
        await().until(() -> Readiness.isPodReady(pod.get()));
        return pod;
    }

    private static void patch(PodResource pod, String json) {
        pod.patch(PatchContext.of(PatchType.JSON_MERGE), json.replace('\'', '"'));
    }

    private Node node() {
        return client.nodes().withName(name).get();
    }

    /** The devices that the host's procfs shows as open in the pod's cgroup. */
    private List<String> openBy(String podUid) throws IOException {
        var devices = new ArrayList<String>();
        // The host changes its files under this monitor.
        synchronized (host) {
            try (var processes = Files.newDirectoryStream(host.root().resolve("proc"), "[0-9]*")) {
                for (var process : processes) {
                    if (Files.readString(process.resolve("cgroup")).contains(podUid.replace('-', '_'))) {
                        try (var links = Files.newDirectoryStream(process.resolve("fd"))) {
                            for (var link : links) {
                                devices.add(Files.readSymbolicLink(link).toString());
                            }
                        }
                    }
                }
            }
        }
        devices.removeIf(target -> !target.startsWith("/dev/nvidia"));
        return devices;
    }

    private static ConditionFactory await() {
        return Awaitility.await().atMost(Duration.ofSeconds(60));
    }
}
