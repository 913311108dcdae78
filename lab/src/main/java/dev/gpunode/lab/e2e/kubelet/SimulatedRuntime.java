package dev.gpunode.lab.e2e.kubelet;

import dev.gpunode.lab.process.Supervised;
import dev.gpunode.lab.simulator.host.RebootOutcome;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import dev.gpunode.lab.simulator.kubelet.BackOff;
import dev.gpunode.lab.simulator.kubelet.DeviceManager;
import dev.gpunode.lab.simulator.kubelet.KubeletClock;
import dev.gpunode.lab.simulator.operands.Images;
import dev.gpunode.lab.simulator.operands.OperandSpec;
import dev.gpunode.lab.simulator.operands.SimulatedOperand;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** Pods on a simulated host. Only the agent and the discovery pod's script are processes of this machine. */
final class SimulatedRuntime implements ContainerRuntime {
    private final SimulatedHost host;
    private final Supervised agent;
    private final AgentContainer.Slot agentSlot;
    private final DeviceManager devices;
    private final Set<String> takenGroups = new HashSet<>();

    private final KubernetesClient client;
    private final SliceObject slice;
    private final SimulatedOperand.Node node;
    private final MetricsPort metricsPort = new MetricsPort();
    private final ImageStore images = new ImageStore();

    SimulatedRuntime(KubernetesClient client, String name, SimulatedHost host, Supervised agent) {
        this.client = client;
        this.host = host;
        this.agent = agent;
        agentSlot = new AgentContainer.Slot(agent);
        devices = new DeviceManager(host.privileged());
        slice = new SliceObject(client, name, devices.dra());
        node = new SimulatedOperand.Node(
                name, host.privileged(), devices, KubeletClock.SYSTEM, BackOff.SHORT, Images::exists);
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
        var container = withoutClaims(pod);
        return ClaimingContainer.hasClaims(pod)
                ? new ClaimingContainer(client, devices.dra(), pod.getMetadata().getUid(), container)
                : container;
    }

    @Override
    public void publishDevices() {
        slice.sync();
    }

    private Container withoutClaims(Pod pod) {
        if (DiscoveryContainer.runs(pod)) {
            return new DiscoveryContainer(host.root(), pod.getMetadata().getUid());
        }
        var source = new ApiConfigSource(client, pod.getMetadata().getNamespace());
        return OperandSpec.of(pod.getMetadata(), pod.getSpec())
                .filter(SimulatedOperand::isModelled)
                .<Container>map(spec -> new OperandContainer(
                        host.privileged(), node, spec, pod.getMetadata().getUid(), source, metricsPort))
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
    public Map<String, Long> capacity() {
        return devices.capacity();
    }

    @Override
    public void powerOff() {
        agent.powerOff();
    }

    @Override
    public Optional<RebootOutcome> shutdown() {
        return host.shutdown();
    }

    @Override
    public void close() {
        metricsPort.close();
    }

    @Override
    public void boot() {
        host.reboot();
        devices.dra().restart();
    }

    @Override
    public boolean pullImages(Pod pod) {
        return images.pull(pod, host.pullTime());
    }
}
