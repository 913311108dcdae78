package dev.gpunode.lab.e2e.kubelet;

import dev.gpunode.lab.process.Supervised;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import dev.gpunode.lab.simulator.kubelet.DeviceManager;
import io.fabric8.kubernetes.api.model.Pod;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** Pods on a simulated host. Only the agent is a process of this machine. */
final class SimulatedRuntime implements ContainerRuntime {
    private final SimulatedHost host;
    private final Supervised agent;
    private final AgentContainer.Slot agentSlot;
    private final DeviceManager devices;
    private final Set<String> takenGroups = new HashSet<>();

    SimulatedRuntime(SimulatedHost host, Supervised agent) {
        this.host = host;
        this.agent = agent;
        agentSlot = new AgentContainer.Slot(agent);
        devices = new DeviceManager(host.privileged());
    }

    @Override
    public String read(String path) {
        var file = host.root().resolve(path);
        try {
            return Files.readString(file).strip();
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot read " + file, e);
        }
    }

    @Override
    public Container agentContainer(Pod pod) {
        return new AgentContainer(agentSlot);
    }

    @Override
    public Container container(Pod pod) {
        return OperandContainer.of(pod, host.privileged(), devices)
                .orElseGet(() -> new DeviceContainer(
                        host, devices, takenGroups, pod.getMetadata().getUid()));
    }

    @Override
    public String version() {
        return host.privileged().os().runtime();
    }

    @Override
    public Map<String, Long> resources() {
        return devices.resources();
    }

    @Override
    public void powerOff() {
        agent.powerOff();
    }

    @Override
    public void boot() {
        host.reboot();
    }
}
