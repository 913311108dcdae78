package dev.gpunode.lab.e2e.realcluster;

import static dev.gpunode.lab.e2e.realcluster.HelmRelease.NAMESPACE;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.TIMEOUT;
import static dev.gpunode.lab.e2e.realcluster.HelmRelease.eventually;
import static dev.gpunode.lab.e2e.realcluster.StandInImages.DISCOVERY;
import static dev.gpunode.lab.e2e.realcluster.StandInImages.PLUGIN;
import static dev.gpunode.lab.e2e.realcluster.StandInImages.TOOLKIT;
import static org.assertj.core.api.Assertions.assertThat;

import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/**
 * The operator's own pod specs and scripts, with {@link StandInImages}. It is one test, because each part needs the
 * state that the previous part leaves.
 */
@OnRealCluster
class OperandsIT {
    private static final String NAME = "containers";
    private static final String OLD = "580.126.20";
    private static final String NEW = "595.91.07";
    private static final Duration A_WHILE = Duration.ofSeconds(2);

    private final HelmRelease release;
    private final Command kubectl;
    private final KubernetesClient client;
    private final RealNode node;
    private final StandInImages standIns;

    OperandsIT(HelmRelease release) {
        this.release = release;
        kubectl = release.kubectl();
        client = release.cluster().client();
        node = release.addGpuNode(NAME, Map.of());
        standIns = new StandInImages(release.cluster(), node);
    }

    @Test
    void aDriverStartsOutlivesAKillAndIsUpgradedPastADisruptionBudget() throws IOException {
        standIns.addDriver(OLD);
        standIns.addDriverUsers();
        node.advertise("nvidia.com/gpu", 2);

        applyPolicy(OLD);
        standIns.addDriver(NEW);
        awaitServing(OLD, 1);
        assertThat(Files.readSymbolicLink(node.file("/dev/char/195:0"))).hasToString("/run/nvidia/driver/dev/nvidia0");
        assertThat(node.host().privileged().firmwarePath()).isEqualTo("/run/nvidia/driver/lib/firmware");
        assertThat(standIns.output("toolkit"))
                .as("nvidia-smi, in the driver's root")
                .contains(OLD);
        assertThat(standIns.output("validate")).contains("00000000:41:00.0", "00000000:81:00.0");
        assertTheDriverCannotWriteThisMachinesSysfs();
        startAGpuPodUnderABudget();
        killedContainersWaitForTheAgent();
        anUpgradeWaitsForTheBudget();
        aChartUpgradeReplacesNoOperand();
    }

    private void aChartUpgradeReplacesNoOperand() throws IOException {
        var agent = node.awaitAgent().getMetadata().getUid();
        var driver = driverPod().getMetadata().getUid();
        var before = standIns.starts();

        release.upgrade(HelmRelease.CHART, "agent.resources.limits.memory=300Mi");

        eventually()
                .until(() -> node.agent()
                        .filter(pod -> !pod.getMetadata().getUid().equals(agent))
                        .isPresent());
        node.awaitAgent();
        release.awaitReady(NAME);
        assertThat(driverPod().getMetadata().getUid()).isEqualTo(driver);
        assertThat(standIns.starts()).isEqualTo(before);
    }

    private void killedContainersWaitForTheAgent() throws IOException {
        var before = standIns.starts();
        var agent = node.processes("AgentCommand").get(0).pid();
        Command.of("sh", "-c", "kill -STOP " + agent).run();
        try {
            // A frozen agent cannot withdraw its markers.
            Files.delete(node.file("/run/nvidia/validations/driver-ready"));
            Files.delete(node.file("/run/nvidia/validations/toolkit-ready"));
            for (var program : List.of("nvidia-driver", TOOLKIT, PLUGIN)) {
                var processes = node.processes("/bin/" + program);
                assertThat(processes).as(program).isNotEmpty();
                processes.forEach(ProcessHandle::destroyForcibly);
            }

            eventually().untilAsserted(() -> {
                assertThat(standIns.output("driver").lines())
                        .filteredOn(line -> line.endsWith("Waiting for the gpunode agent to clean the host"))
                        .hasSize(2);
                assertThat(standIns.output("toolkit")).contains("Waiting for /run/nvidia/validations/driver-ready");
                assertThat(standIns.output("device-plugin")).contains("The driver is not ready. Exiting");
            });
            eventually().during(A_WHILE).until(() -> standIns.starts().equals(before));
            assertThat(driverMounts()).as("the dead driver's root").hasSize(1);
        } finally {
            Command.of("sh", "-c", "kill -CONT " + agent).run();
        }

        awaitServing(OLD, 2);
        assertThat(learner().getMetadata().getDeletionTimestamp()).isNull();
    }

    private void anUpgradeWaitsForTheBudget() throws IOException {
        var old = driverPod().getMetadata();
        var before = standIns.starts();

        applyPolicy(NEW);

        eventually().until(() -> release.reason(node).equals("DrainBlocked"));
        assertThat(kubectl.run("get", "gpunode", NAME, "-o=jsonpath={.status.conditions[?(@.type=='Ready')].message}"))
                .contains("default/learner", "keep-learning");
        eventually().during(A_WHILE).untilAsserted(() -> {
            assertThat(driverPod().getMetadata().getUid()).isEqualTo(old.getUid());
            assertThat(driverPod().getMetadata().getDeletionTimestamp()).isNull();
            assertThat(learner().getMetadata().getDeletionTimestamp()).isNull();
            assertThat(standIns.starts()).isEqualTo(before);
        });

        kubectl.run("patch", "pdb", "keep-learning", "--type=merge", "--patch={\"spec\":{\"minAvailable\":0}}");

        awaitServing(NEW, 3);
        assertThat(learner()).isNull();
        assertThat(release.cluster().audit().writes(HelmRelease.user("gpunode-operator")))
                .filteredOn(request -> request.subresource().equals("eviction")
                        && request.name().equals("learner"))
                .extracting(request -> request.status())
                .startsWith(429)
                .contains(201);
        var oldSet = client.apps()
                .daemonSets()
                .inNamespace(NAMESPACE)
                .withName(old.getOwnerReferences().get(0).getName());
        eventually().until(() -> oldSet.get() == null);
    }

    /** Each user of the driver has started after it, with its root, and nothing else has started since. */
    private void awaitServing(String version, int start) throws IOException {
        var driver = " " + version + ", start " + start;
        eventually()
                .ignoreExceptions()
                .untilAsserted(() -> assertThat(standIns.starts()).contains(PLUGIN + driver, DISCOVERY + driver));
        release.awaitReady(NAME);

        assertThat(standIns.starts()).hasSize(4 * start).containsSequence("driver" + driver, TOOLKIT + driver);
        assertThat(node.host().show().driverVersion()).isEqualTo(version);
        assertThat(driverMounts()).hasSize(1);
        assertThat(node.object().getSpec().getTaints()).isEmpty();
    }

    private void assertTheDriverCannotWriteThisMachinesSysfs() throws IOException {
        var driver = node.processes("/bin/nvidia-driver").get(0);
        assertThat(Files.readAllLines(Path.of("/proc/" + driver.pid() + "/mounts")))
                .anyMatch(mount -> mount.contains(" /sys/devices/system tmpfs "))
                .anyMatch(mount -> mount.contains(" /sys/module/firmware_class/parameters/path fuse"))
                .filteredOn(mount -> mount.contains(" sysfs "))
                .isNotEmpty()
                .allMatch(mount -> mount.contains(" sysfs ro,"));
    }

    private void applyPolicy(String version) {
        release.apply("""
                apiVersion: gpunode.dev/v1alpha1
                kind: GpuNodePolicy
                metadata: {name: %s}
                spec:
                  nodeSelector: {matchLabels: {kubernetes.io/hostname: %<s}}
                  workload: Container
                  driver: {version: "%s"}
                  toolkit: {version: lab}
                  devicePlugin: {version: lab}
                  featureDiscovery: {version: lab}
                """.formatted(NAME, version));
    }

    private void startAGpuPodUnderABudget() {
        release.apply("""
                apiVersion: v1
                kind: Pod
                metadata: {name: learner, labels: {app: learner}, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}}
                spec:
                  containers: [{name: main, image: "%s", resources: {limits: {nvidia.com/gpu: 1}}}]
                ---
                apiVersion: policy/v1
                kind: PodDisruptionBudget
                metadata: {name: keep-learning}
                spec: {minAvailable: 1, selector: {matchLabels: {app: learner}}}
                """.formatted(RealCluster.BUSYBOX));
        kubectl.run("wait", "--for=condition=Ready", "pod/learner", TIMEOUT);
    }

    private Pod learner() {
        return client.pods().inNamespace("default").withName("learner").get();
    }

    private Pod driverPod() {
        var pods = client.pods()
                .inNamespace(NAMESPACE)
                .withLabel("operand.gpunode.dev/driver")
                .list()
                .getItems();
        assertThat(pods).hasSize(1);
        return pods.get(0);
    }

    private List<String> driverMounts() throws IOException {
        return Files.readAllLines(node.file("/proc/1/mountinfo")).stream()
                .filter(mount -> mount.contains(" /run/nvidia/driver "))
                .toList();
    }
}
