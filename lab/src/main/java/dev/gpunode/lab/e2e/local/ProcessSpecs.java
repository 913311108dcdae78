package dev.gpunode.lab.e2e.local;

import dev.gpunode.lab.e2e.controlplane.ControlPlane;
import dev.gpunode.lab.process.Loopback;
import dev.gpunode.lab.process.Supervised;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Builds the command lines, environments and kubeconfigs of the operator and the agents. Thread-safe. */
final class ProcessSpecs {
    private final LabDirectory dir;
    private final List<String> operatorArguments;
    private final String metricsAddress = Loopback.ADDRESS + ":" + Loopback.freePort();
    private Distribution agents;
    private int upgrades;

    ProcessSpecs(LabDirectory dir, Distribution agents, List<String> operatorArguments) {
        this.dir = dir;
        this.agents = agents;
        this.operatorArguments = operatorArguments;
    }

    String metricsAddress() {
        return metricsAddress;
    }

    Path operatorLog() {
        return dir.logs().resolve("operator.log");
    }

    /** The agents run this build from now on, under a new image name. */
    synchronized void upgradeAgents(Distribution dist) {
        agents = dist;
        upgrades++;
    }

    synchronized String agentImage() {
        return "gpunode:lab-" + upgrades;
    }

    List<String> operatorCommand(Distribution dist) {
        var command = new ArrayList<>(List.of(dist.program("gpunode-operator"), "run", "--namespace", Lab.NAMESPACE));
        command.addAll(List.of("--metrics-address", metricsAddress));
        command.addAll(List.of("--agent-image", agentImage()));
        command.addAll(operatorArguments);
        return command;
    }

    synchronized List<String> agentCommand(String node, SimulatedHost host) {
        return List.of(
                agents.program("gpunode-agent"),
                "run",
                "--node",
                node,
                "--host-root",
                host.root().toString());
    }

    /** Also writes the operator's kubeconfig. */
    Supervised.Spec operator(ControlPlane plane, List<String> command) {
        var environment =
                Map.of("KUBECONFIG", writeKubeconfig(plane, Lab.OPERATOR_USER), "POD_NAME", Lab.OPERATOR_USER);
        return new Supervised.Spec("gpunode-operator", command, environment, operatorLog());
    }

    /** Also writes the agent's kubeconfig. The host's stand-in programs come first on the agent's PATH. */
    Supervised.Spec agent(ControlPlane plane, String node, SimulatedHost host) {
        var environment = Map.of(
                "KUBECONFIG", writeKubeconfig(plane, Lab.agentUser(node)),
                "GPUNODE_JAVA_OPTS", System.getenv().getOrDefault("GPUNODE_JAVA_OPTS", ""),
                "PATH", host.tools() + ":" + System.getenv().getOrDefault("PATH", "/usr/bin:/bin"));
        return new Supervised.Spec(
                "gpunode-agent of " + node,
                agentCommand(node, host),
                environment,
                dir.logs().resolve("agent-" + node + ".log"));
    }

    private String writeKubeconfig(ControlPlane plane, String user) {
        var file = dir.run().resolve(user.replace(':', '-') + ".kubeconfig");
        return plane.superuser(user).writeKubeconfig(file).toString();
    }
}
