package dev.gpunode.lab.e2e.demo;

import dev.gpunode.api.Reason;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.lab.e2e.kubelet.LabKubelet;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.simulator.host.HostSummary;
import dev.gpunode.lab.simulator.host.Preset;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import io.fabric8.kubernetes.client.readiness.Readiness;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/** The first half of the demo: GPUs for virtual machines. Each claim is checked against the hosts or the API server before it is made. */
record PassthroughSteps(Lab lab, Screen screen, Shell shell) {
    private static final List<String> NODES = List.of("gpu-1", "gpu-2", "gpu-3");
    private static final String HOST = "gpu-3";
    private static final String SERVICE = "nvidia-persistenced.service";
    private static final String VFIO = "vfio-pci";
    private static final String DCGM = DeployLabels.PREFIX + "dcgm";
    private static final String NVSM = DeployLabels.PREFIX + "nvsm";
    private static final String MIG = DeployLabels.PREFIX + "mig-manager";
    private static final Map<String, String> LABELS = Map.of(DCGM, "true", NVSM, "canary", MIG, "false");

    void tell() {
        start();
        refusal();
        takeover();
        kill();
        recovery();
    }

    private void start() {
        screen.progress("Starting the nodes");
        var labels = new HashMap<>(LABELS);
        labels.put("pool", "vms");
        for (var name : NODES) {
            lab.addNode(
                    name,
                    name.equals(HOST) ? Preset.HOST_DRIVER : Preset.CLEAN,
                    name.equals(HOST) ? labels : Map.of("pool", "vms"));
        }
        shell.provide("passthrough.yaml");
        shell.provide("dcgm.yaml");
        shell.await(
                "every agent has reported",
                () -> NODES.stream().allMatch(name -> shell.reports(name, Reason.NO_POLICY)));
        shell.run("kubectl get gpunodes");

        screen.say("gpu-1 and gpu-2 have no driver. gpu-3 has NVIDIA's, from its distribution's packages:");
        showHost();
        screen.say("gpu-3 also has labels that switch NVIDIA's tools on and off. We start one such tool, the monitor"
                + " dcgm, which keeps the GPUs open. These are the labels BEFORE:");
        showLabels();
        shell.run("kubectl apply -f dcgm.yaml");
        shell.await("dcgm runs", this::monitorRuns);
    }

    private void refusal() {
        screen.heading("Ask for passthrough: two nodes switch, one refuses");
        screen.say("To pass a GPU through to a virtual machine, it must be on the driver vfio-pci.");
        shell.run("cat passthrough.yaml");
        shell.run("kubectl apply -f passthrough.yaml");
        shell.watchNodes(
                "gpu-3 refuses and the others are ready",
                reasons -> NODES.stream()
                        .allMatch(name -> reasons.getOrDefault(name, "")
                                .equals(name.equals(HOST) ? "HostDriverPresent" : "Converged")));
        var message =
                shell.run("kubectl get gpunode gpu-3 -o jsonpath='{.status.conditions[?(@.type==\"Ready\")].message}'");
        screen.output("");
        shell.check("gpu-1 and gpu-2 have every GPU on vfio-pci", onVfio("gpu-1") && onVfio("gpu-2"));
        shell.check(
                "the refusal names the driver's version and the remedy",
                message.contains(String.valueOf(host().driverVersion())) && message.contains("TakeOver"));
        shell.check("nothing was written to gpu-3's host, and dcgm still runs", host().writes() == 0 && monitorRuns());
    }

    private void takeover() {
        screen.heading("Allow the takeover");
        shell.run(
                "kubectl patch gpunodepolicy passthrough --type merge -p '{\"spec\":{\"passthrough\":{\"hostDriver\":\"TakeOver\"}}}'");
        shell.await("dcgm is told to stop", () -> monitors().stream().anyMatch(Pod::isMarkedForDeletion));
        screen.say(
                "gpunode taints gpu-3, and its agent pauses the labels so that the tools let go of the GPUs. This dcgm"
                        + " pod is made slow to stop, so there is time to look. The labels DURING:");
        showLabels();
        shell.run("kubectl get pods");
        screen.output("");
        shell.check(
                "both enabled labels are paused, and the false one is left alone",
                hasLabels(Map.of(DCGM, LabelPause.PAUSED, NVSM, LabelPause.PAUSED, MIG, "false")));
        shell.check(
                "gpu-3 is tainted, so no new pod lands there",
                node().taintedBy().isPresent());
    }

    private void kill() {
        screen.heading("Kill the agent in the middle of the pause");
        var machine = lab.node(HOST);
        var victim = machine.agentPid();
        shell.run("kill -9 " + victim.orElseThrow() + "    # the agent of gpu-3");
        shell.await("the agent is dead", () -> !machine.agentPid().equals(victim));
        screen.say(
                "It had no chance to clean up, and needed none. The patch that paused the labels also put their earlier"
                        + " values in a journal on the Node:");
        shell.run(
                "kubectl get node gpu-3 -o jsonpath='{.metadata.annotations.gpunode\\.dev/journal}' | grep -o '\"labels\":{[^}]*}'");
        screen.output("");
        var journal = node().journal().readable().map(Journal::labels).orElse(Map.of());
        shell.check(
                "the journal outlived the agent, with both earlier values",
                "true".equals(journal.get(DCGM)) && "canary".equals(journal.get(NVSM)));
    }

    private void recovery() {
        screen.heading("The next agent finishes the job");
        screen.say("The kubelet restarts the agent, which reads the journal and carries on. We let the dcgm pod stop.");
        monitors()
                .forEach(pod -> lab.client()
                        .resource(pod)
                        .patch(
                                PatchContext.of(PatchType.JSON_MERGE),
                                "{\"metadata\": {\"annotations\": {\"" + LabKubelet.IGNORE_TERMINATION
                                        + "\": null}}}"));
        shell.watchNodes(
                "gpu-3 is ready", reasons -> reasons.getOrDefault(HOST, "").equals("Converged"));
        shell.run("kubectl wait --for=condition=Ready gpunodepolicy/passthrough --timeout=2m");
        shell.run("kubectl get gpunodepolicies");
        screen.say("The host of gpu-3, with no package removed and no reboot:");
        showHost();
        screen.say("The labels AFTER:");
        showLabels();
        screen.output("");
        shell.check(
                "all three nodes have every GPU and its audio function on vfio-pci",
                NODES.stream().allMatch(this::onVfio));
        shell.check(SERVICE + " is stopped", !host().services().contains(SERVICE));
        shell.check("each label has exactly its earlier value", hasLabels(LABELS));
        shell.check("the taint and the journal are gone", node().taintedBy().isEmpty() && !node().hasJournal());
        shell.await("dcgm is back", this::monitorRuns);
        screen.verified("dcgm runs again");
    }

    private void showLabels() {
        shell.run("kubectl label node gpu-3 --list | grep gpu.deploy | sort");
    }

    private void showHost() {
        var host = host();
        screen.output("");
        screen.output("  PCI FUNCTION   DRIVER");
        new TreeMap<>(host.drivers())
                .forEach((address, driver) ->
                        screen.output("  " + address + "   " + Objects.requireNonNullElse(driver, "none")));
        screen.output("  GPU services:  " + (host.services().isEmpty() ? "none" : String.join(", ", host.services())));
    }

    private boolean onVfio(String name) {
        var drivers = lab.node(name).host().show().drivers();
        return !drivers.isEmpty() && drivers.values().stream().allMatch(VFIO::equals);
    }

    private boolean hasLabels(Map<String, String> labels) {
        return node().labels().entrySet().containsAll(labels.entrySet());
    }

    private boolean monitorRuns() {
        return monitors().stream().anyMatch(pod -> !pod.isMarkedForDeletion() && Readiness.isPodReady(pod));
    }

    private List<Pod> monitors() {
        return lab.client()
                .pods()
                .inNamespace("default")
                .withLabel("app", "dcgm")
                .list()
                .getItems();
    }

    private HostSummary host() {
        return lab.node(HOST).host().show();
    }

    private NodeView node() {
        return NodeView.of(lab.client().nodes().withName(HOST).require());
    }
}
