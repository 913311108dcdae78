package dev.gpunode.lab.e2e.kubelet;

import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.HostProcess;
import dev.gpunode.lab.simulator.host.OpenFailedException;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import dev.gpunode.lab.simulator.kubelet.ContainerLifecycle;
import dev.gpunode.lab.simulator.kubelet.DeviceManager;
import dev.gpunode.lab.simulator.kubelet.Program;
import dev.gpunode.lab.simulator.operands.MpsClient;
import io.fabric8.kubernetes.api.model.Pod;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A pod that is neither the agent nor an operand. It runs no program. If it uses devices, it is a process on the
 * simulated host.
 */
final class DeviceContainer implements Container {
    private static final String GPUS = "gpus";
    private static final String NONE = "none";
    private static final int COMMAND_LENGTH = 15;

    private record Started(
            String opens, List<String> devices, @Nullable Integer pid) {}

    private final SimulatedHost host;
    private final DeviceManager manager;
    private final Set<String> takenGroups;
    private final String uid;
    private @Nullable Started started;
    private @Nullable MpsClient mps;
    private int starts;

    /** {@code takenGroups} is shared by a node's pods: a VFIO group has one user at a time. */
    DeviceContainer(SimulatedHost host, DeviceManager manager, Set<String> takenGroups, String uid) {
        this.manager = manager;
        this.uid = uid;
        this.host = host;
        this.takenGroups = takenGroups;
    }

    @Override
    public State run(Pod pod) {
        var opens = pod.getMetadata()
                .getAnnotations()
                .getOrDefault(
                        LabKubelet.OPENS,
                        requested(pod).isEmpty() && manager.dra().devicesOf(uid).isEmpty() ? NONE : GPUS);
        if (started == null || !started.opens().equals(opens) || (mps != null && !mps.isConnected())) {
            kill();
            var wanted = requested(pod).firstEntry();
            if (starts == 0
                    && wanted != null
                    && wanted.getValue() > 1
                    && manager.termsOfResource(wanted.getKey()).oneEach()) {
                var message =
                        "Allocate failed due to invalid request: maximum request size for shared resources is 1; found ";
                return new Rejected("UnexpectedAdmissionError", message + wanted.getValue(), 0);
            }
            var given = allocate(pod)
                    .filter(gpus ->
                            gpus.stream().allMatch(gpu -> manager.find(gpu).isPresent()));
            if (given.isEmpty()) {
                return new Waiting("ContainerCreating", "No healthy GPU is free", restarts());
            }
            if (given.get().stream().anyMatch(gpu -> !gpu.kind().isForVirtualMachines())
                    && !host.privileged().hasUvmDevice()) {
                // CUDA needs it, so the runtime adds it to every GPU container (nvidia-container-toolkit, pkg/nvcdi).
                return new Waiting("RunContainerError", "/dev/nvidia-uvm does not exist", restarts());
            }
            try {
                var pipe = manager.termsOfPod(uid)
                        .mpsPipe()
                        .filter(any -> !opens.strip().equals(NONE));
                mps = pipe.map(path -> new MpsClient(host.privileged(), path)).orElse(null);
                started = start(pod, opens, given.get());
                starts++;
            } catch (Program.Crash e) {
                return new Waiting(ContainerLifecycle.CRASH_LOOP_BACK_OFF, String.valueOf(e.getMessage()), restarts());
            } catch (OpenFailedException e) {
                return new Waiting("RunContainerError", String.valueOf(e.getMessage()), restarts());
            }
        }
        return new Running(true, restarts());
    }

    @Override
    public State end(Pod pod) {
        remove();
        return new Exited(restarts());
    }

    @Override
    public void remove() {
        kill();
        manager.release(uid);
    }

    @Override
    public void kill() {
        if (started != null && started.pid() != null) {
            host.endProcess(started.pid());
            started.devices().forEach(takenGroups::remove);
        }
        started = null;
    }

    private Started start(Pod pod, String opens, List<Allocatable> given) {
        if (opens.strip().equals(NONE)) {
            return new Started(opens, List.of(), null);
        }
        var devices = Stream.of(opens.split(",", -1))
                .map(String::strip)
                .filter(entry -> !entry.isEmpty())
                .flatMap(entry -> entry.equals(GPUS) ? gpuNodes(given) : Stream.of(entry))
                .distinct()
                .toList();
        var name = pod.getSpec().getContainers().get(0).getName();
        var command = name.substring(0, Math.min(name.length(), COMMAND_LENGTH));
        int pid = host.startProcess(HostProcess.inPod(uid, command, devices.toArray(String[]::new)));
        devices.stream().filter(device -> device.matches("/dev/vfio/\\d+")).forEach(takenGroups::add);
        return new Started(opens, devices, pid);
    }

    private int restarts() {
        return Math.max(0, starts - 1);
    }

    /** A pod that was given GPUs sees only those. Any other pod is treated as privileged, and sees all of them. */
    private Stream<String> gpuNodes(List<Allocatable> given) {
        if (given.isEmpty()) {
            return host.gpuDeviceNodes().stream().filter(node -> !takenGroups.contains(node));
        }
        return given.stream().flatMap(gpu -> manager.find(gpu).stream()).flatMap(device -> device.nodes().stream());
    }

    /** Only the pod's claims, or else its first NVIDIA resource, are served. */
    private Optional<List<Allocatable>> allocate(Pod pod) {
        if (manager.dra().hasClaim(uid)) {
            return Optional.of(manager.dra().devicesOf(uid));
        }
        var wanted = requested(pod).firstEntry();
        return wanted == null
                ? Optional.of(List.of())
                : manager.allocate(
                        uid, pod.getSpec().getContainers().get(0).getName(), wanted.getKey(), wanted.getValue());
    }

    /** An extended resource always has a limit, and its request equals that limit. */
    private static NavigableMap<String, Long> requested(Pod pod) {
        var sums = new TreeMap<String, Long>();
        limits(pod.getSpec().getContainers()).forEach(limit -> sums.merge(limit.getKey(), limit.getValue(), Long::sum));
        limits(pod.getSpec().getInitContainers())
                .forEach(limit -> sums.merge(limit.getKey(), limit.getValue(), Math::max));
        return sums;
    }

    private static Stream<Map.Entry<String, Long>> limits(List<io.fabric8.kubernetes.api.model.Container> containers) {
        return containers.stream()
                .map(container -> container.getResources())
                .filter(Objects::nonNull)
                .flatMap(resources -> resources.getLimits().entrySet().stream())
                .map(limit -> Map.entry(
                        limit.getKey(), limit.getValue().getNumericalAmount().longValue()))
                .filter(limit -> limit.getKey().startsWith("nvidia.com/") && limit.getValue() > 0);
    }
}
