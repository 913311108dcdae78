package dev.gpunode.lab.e2e.demo;

import dev.gpunode.api.Reason;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.simulator.host.HostSummary;
import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.readiness.Readiness;
import java.util.List;
import java.util.Map;

/** The second half of the demo: GPUs for containers, under a workload that nothing may disturb. */
record ContainerSteps(Lab lab, Screen screen, Shell shell) {
    private static final String NODE = "gpu-4";
    private static final String DRIVER = "580.126.20";
    private static final String IDLE_GPU = "0000:81:00.0";
    private static final int GSP_TIMEOUT = 119;

    void tell() {
        var training = startTraining();
        badDriver(training);
        repair(training);
    }

    /** Returns the uid of the training pod. */
    private String startTraining() {
        screen.heading("A fourth node gives its GPUs to containers");
        screen.say(
                "gpu-4 joins with no NVIDIA software, so gpunode runs the driver, the toolkit and the device plugin.");
        lab.addNode(NODE, Preset.CLEAN, Map.of("pool", "pods"));
        shell.provide("containers.yaml");
        shell.provide("training.yaml");
        shell.run("cat containers.yaml");
        shell.run("kubectl apply -f containers.yaml -f training.yaml");
        shell.run("kubectl wait --for=condition=Ready gpunodepolicy/containers --timeout=2m");
        shell.await("the training pod runs", () -> training().stream().anyMatch(Readiness::isPodReady));
        screen.output("");
        shell.check("gpu-4 has loaded driver " + DRIVER, DRIVER.equals(host().driverVersion()));
        var pod = training().get(0);
        shell.check(
                "a training pod runs on one of its two GPUs",
                NODE.equals(pod.getSpec().getNodeName()));
        return pod.getMetadata().getUid();
    }

    private void badDriver(String training) {
        screen.heading("A bad driver costs no workload");
        screen.say("A new driver needs a drain. We ask for one whose image does not exist.");
        shell.run(
                "kubectl patch gpunodepolicy containers --type merge -p '{\"spec\":{\"driver\":{\"version\":\"590.1-missing\"}}}'");
        shell.await("gpu-4 reports the image", () -> shell.reports(NODE, Reason.IMAGE_PULL_FAILED));
        shell.run("kubectl gpunode why gpu-4 | sed '/^Pods/,$d'");
        screen.say("gpunode pulls every image before it drains a node, so it has found the mistake in time.");
        screen.output("");
        shell.check("the training pod still runs, and was never restarted", isUndisturbed(training));
        shell.check(
                "gpu-4 has no taint, and still has driver " + DRIVER,
                node().taintedBy().isEmpty() && DRIVER.equals(host().driverVersion()));
        shell.run("kubectl gpunode rollout undo containers");
        shell.run("kubectl wait --for=condition=Ready gpunodepolicy/containers --timeout=2m");
    }

    private void repair(String training) {
        screen.heading("A GPU fails, and is repaired");
        screen.say(
                "We make the other GPU of gpu-4 hang, and its driver logs Xid 119. The policy has health.action: Repair,"
                        + " so gpunode keeps new pods away, resets that one GPU and checks it.");
        lab.node(NODE).host().xid(IDLE_GPU, GSP_TIMEOUT);
        shell.await("the GPU has been reset", () -> host().resets().getOrDefault(IDLE_GPU, 0) > 0);
        shell.await(
                "gpu-4 is back in service",
                () -> shell.reports(NODE, Reason.CONVERGED)
                        && !node().hasJournal()
                        && node().taints().isEmpty());
        shell.run("kubectl wait --for=condition=GpuHealthy node/gpu-4 --timeout=2m");
        shell.run("kubectl gpunode health gpu-4");
        screen.output("");
        int resets =
                host().resets().values().stream().mapToInt(Integer::intValue).sum();
        shell.check("GPU " + IDLE_GPU + " was reset once, and the other was not", resets == 1);
        shell.check("the training pod has run through all of it", isUndisturbed(training));
    }

    private boolean isUndisturbed(String uid) {
        return training().stream()
                .anyMatch(pod -> pod.getMetadata().getUid().equals(uid)
                        && !pod.isMarkedForDeletion()
                        && Readiness.isPodReady(pod)
                        && pod.getStatus().getContainerStatuses().get(0).getRestartCount() == 0);
    }

    private List<Pod> training() {
        return lab.client()
                .pods()
                .inNamespace("default")
                .withLabel("app", "training")
                .list()
                .getItems();
    }

    private HostSummary host() {
        return lab.node(NODE).host().show();
    }

    private NodeView node() {
        return NodeView.of(lab.client().nodes().withName(NODE).require());
    }
}
