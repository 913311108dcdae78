package dev.gpunode.lab.e2e.scenarios.harness;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.e2e.kubelet.LabKubelet;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import io.fabric8.kubernetes.client.readiness.Readiness;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Pods that gpunode does not own: other operands, GPU jobs and VMs. Each is Ready when it is returned. */
public record Workloads(NodePool pool) {
    public static final String DCGM = "nvidia.com/gpu.deploy.dcgm";
    public static final String NVSM = "nvidia.com/gpu.deploy.nvsm";
    public static final String MIG_MANAGER = "nvidia.com/gpu.deploy.mig-manager";
    public static final String CLIENT = "nvidia.com/gpu.deploy.client";
    public static final String VALIDATOR = "nvidia.com/gpu.deploy.operator-validator";
    public static final String PAUSED = "paused-for-gpunode";

    /** A deploy label with each kind of value that a transition must give back exactly. */
    public static final Map<String, String> LABELS =
            Map.of(DCGM, "true", NVSM, "custom", MIG_MANAGER, "false", CLIENT, "");

    /** Whichever pod carries one {@code app} label. */
    public record App(NodePool pool, String name) {
        public List<Pod> pods() {
            return pool.client()
                    .pods()
                    .inNamespace("default")
                    .withLabel("app", name)
                    .list()
                    .getItems();
        }

        public Pod pod() {
            var pods = pods();
            assertThat(pods).hasSize(1);
            return pods.get(0);
        }

        /** The pod's name, as a message shows it. */
        public String podName() {
            return "default/" + pod().getMetadata().getName();
        }

        public boolean terminating() {
            return pod().getMetadata().getDeletionTimestamp() != null;
        }

        public void assertRunning() {
            assertThat(terminating()).as("%s is terminating", name).isFalse();
            assertThat(Readiness.isPodReady(pod())).as("%s is ready", name).isTrue();
        }

        /** It runs, and has never been restarted. */
        public void assertUndisturbed() {
            assertRunning();
            assertThat(pod().getStatus().getContainerStatuses().get(0).getRestartCount())
                    .isZero();
        }

        public App awaitRunning() {
            eventually(this::assertRunning);
            return this;
        }

        /** The pod keeps running after its deletion, until {@link #allowToStop}. */
        public App slowToStop() {
            ignoreTermination(true);
            return this;
        }

        public void allowToStop() {
            ignoreTermination(false);
        }

        public void delete() {
            pool.client().resource(pod()).delete();
        }

        private void ignoreTermination(boolean ignore) {
            var patch = "{\"metadata\": {\"annotations\": {\"%s\": \"%s\"}}}"
                    .formatted(LabKubelet.IGNORE_TERMINATION, ignore);
            pool.client().resource(pod()).patch(PatchContext.of(PatchType.JSON_MERGE), patch);
        }
    }

    /** Labels the node, and runs a DaemonSet there that selects the label and holds the GPUs, as NVIDIA's do. */
    public App operand(TestNode node, String label, String value) {
        return operand(node, label, value, "gpus");
    }

    /** The same, for one that opens {@code gpus}, {@code none}, or a device path. */
    public App operand(TestNode node, String label, String value, String opens) {
        var name = pool.name("operand");
        node.label(label, value);
        pool.create("""
                apiVersion: apps/v1
                kind: DaemonSet
                metadata: {name: %1$s, namespace: default}
                spec:
                  selector: {matchLabels: {app: %1$s}}
                  template:
                    metadata: {labels: {app: %1$s}, annotations: {%2$s: %6$s}}
                    spec:
                      nodeSelector: {kubernetes.io/hostname: %3$s, %4$s: "%5$s"}
                      containers: [{name: operand, image: operand}]
                """.formatted(name, LabKubelet.OPENS, node.name(), label, value, opens));
        return new App(pool, name).awaitRunning();
    }

    /** An operand under {@link #DCGM} that blocks a transition in its pause, before any host step, until it is released. */
    public App slowOperand(TestNode node) {
        return operand(node, DCGM, "true").slowToStop();
    }

    /** A pod that asks for a GPU. It allows its own eviction, and nothing replaces it. */
    public App gpuPod(TestNode node) {
        return gpuPod(node, "nvidia.com/gpu");
    }

    public App gpuPod(TestNode node, String resource) {
        return pod(node, "", "gpus", resource + ": 1");
    }

    public List<App> gpuPods(TestNode node, int count) {
        return Stream.generate(() -> gpuPod(node)).limit(count).toList();
    }

    /** A pod that is given a GPU, and never opens it. */
    public App idleGpuPod(TestNode node) {
        return pod(node, "", "none", "nvidia.com/gpu: 1");
    }

    /** A pod that asks for no GPU. It opens {@code gpus}, {@code none}, or a device path. */
    public App plainPod(TestNode node, String opens) {
        return pod(node, "", opens, "");
    }

    /** KubeVirt's pod for a VM with host devices. */
    public App virtualMachine(TestNode node) {
        return virtualMachine(node, "example.com/quadro");
    }

    public App virtualMachine(TestNode node, String resource) {
        return pod(node, "kubevirt.io: virt-launcher", "gpus", resource + ": 1");
    }

    /** A disruption budget that allows no eviction of the pod. */
    public HasMetadata protect(App app) {
        var budget = pool.create("""
                apiVersion: policy/v1
                kind: PodDisruptionBudget
                metadata: {name: %s, namespace: default}
                spec: {minAvailable: 1, selector: {matchLabels: {app: %s}}}
                """.formatted(pool.name("budget"), app.name()));
        var stored = pool.client()
                .policy()
                .v1()
                .podDisruptionBudget()
                .inNamespace("default")
                .withName(budget.getMetadata().getName());
        eventually(() ->
                assertThat(stored.require().getStatus().getCurrentHealthy()).isOne());
        return budget;
    }

    private App pod(TestNode node, String label, String opens, String limit) {
        var name = pool.name("pod");
        pool.create("""
                apiVersion: v1
                kind: Pod
                metadata:
                  name: %1$s
                  namespace: default
                  labels: {app: %1$s, %2$s}
                  annotations: {%3$s: %4$s, cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}
                spec:
                  nodeName: %5$s
                  containers: [{name: main, image: main, resources: {limits: {%6$s}}}]
                """.formatted(name, label, LabKubelet.OPENS, opens, node.name(), limit));
        return new App(pool, name).awaitRunning();
    }
}
