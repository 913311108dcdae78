package dev.gpunode.lab.e2e.local;

import dev.gpunode.lab.e2e.kubelet.LabKubelet;
import dev.gpunode.lab.process.Supervised;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import java.nio.file.Path;
import java.util.OptionalLong;
import java.util.function.Consumer;

/**
 * One node of a {@link Lab}: a simulated host and kubelet, and a real agent. Thread-safe. When a method returns, the
 * Node and its pods show its effect, unless the API server is down.
 */
public final class LabNode {
    private final String name;
    private final SimulatedHost host;
    private final Supervised agent;
    private final LabKubelet kubelet;
    private final Path agentLog;
    private final Consumer<LabNode> onRemoved;

    LabNode(
            String name,
            SimulatedHost host,
            Supervised agent,
            LabKubelet kubelet,
            Path agentLog,
            Consumer<LabNode> onRemoved) {
        this.name = name;
        this.host = host;
        this.agent = agent;
        this.kubelet = kubelet;
        this.agentLog = agentLog;
        this.onRemoved = onRemoved;
    }

    public String name() {
        return name;
    }

    /** To reboot the host, use {@link #reboot}, which also restarts the kubelet and the agent. */
    public SimulatedHost host() {
        return host;
    }

    /** The agent's user name on the API server. */
    public String agentUser() {
        return Lab.agentUser(name);
    }

    /** The output of all of this node's agent processes. */
    public Path agentLog() {
        return agentLog;
    }

    public OptionalLong agentPid() {
        return agent.pid();
    }

    /** Sends SIGKILL to the agent only, so its child processes keep running. A new agent has been started when this returns. */
    public void killAgent() {
        agent.kill();
        kubelet.sync();
    }

    /** As {@link #killAgent}, but it stays down, through reboots and new pods, until {@link #startAgent}. */
    public void stopAgent() {
        agent.stop();
        kubelet.sync();
    }

    public void startAgent() {
        agent.start();
        kubelet.sync();
    }

    /** Every process ends, the host boots with a new boot id, and the pods start again. */
    public void reboot() {
        kubelet.reboot();
    }

    /** The node is dead until {@link #reboot}: it is NotReady, nothing runs, and a deleted pod stays terminating. */
    public void powerOff() {
        kubelet.powerOff();
    }

    /** Advertises an extended resource such as {@code nvidia.com/gpu}. It lasts through reboots and registrations. */
    public void setResource(String resource, long amount) {
        kubelet.setResource(resource, amount);
    }

    /** After the Node object has been deleted, creates it again: a new uid and its first labels, on the same host. */
    public void register() {
        kubelet.register();
    }

    /** Ends the node's processes, and deletes its Node and its pods. */
    public void remove() {
        try {
            kubelet.leaveCluster();
        } finally {
            close();
            onRemoved.accept(this);
        }
    }

    Supervised agent() {
        return agent;
    }

    boolean hasReadyAgent() {
        return kubelet.hasReadyAgent();
    }

    void close() {
        try (host;
                agent) {
            kubelet.close();
        }
    }
}
