package dev.gpunode.lab.sweep;

import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.Gpu;
import dev.gpunode.lab.simulator.host.HostProcess;
import dev.gpunode.lab.simulator.host.MemoryHost;
import dev.gpunode.lab.simulator.host.OperatingSystem;
import io.fabric8.kubernetes.api.model.Container;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** The lab's imitations of NVIDIA's images and of workloads, cut down to what they do to a {@link MemoryHost}. */
final class Programs {
    static final String VALIDATIONS = "run/nvidia/validations/";

    /** The version of a driver whose libraries do not fit its modules. */
    static final String USELESS = "998.0.0";
    /** The version of an image whose program exits at once. */
    static final String CRASHING = "v0.0.999";

    static final Set<Allocatable.Kind> FOR_CONTAINERS = Set.of(Allocatable.Kind.GPU, Allocatable.Kind.MIG_DEVICE);
    /** KubeVirt itself offers the vGPUs on vendor-specific VFIO. */
    static final Set<Allocatable.Kind> FOR_MACHINES = Set.of(Allocatable.Kind.PASSTHROUGH, Allocatable.Kind.MDEV);

    private static final String DROP_IN = "etc/containerd/conf.d/99-nvidia.toml";
    private static final Map<String, List<String>> MARKERS = new ConcurrentHashMap<>();
    private static final Map<Operand, List<String>> IMAGES = new ConcurrentHashMap<>();
    private static final Map<List<Object>, HostProcess> PROCESSES = new ConcurrentHashMap<>();

    private Programs() {}

    /** Whether the files that the operand's real pod template waits for are there. */
    static boolean mayStart(String set, Operand operand, MemoryHost host) {
        return MARKERS
                .computeIfAbsent(set, name -> {
                    var pod = OperatorClient.PODS
                            .daemonSet(operand)
                            .getSpec()
                            .getTemplate()
                            .getSpec();
                    return Stream.concat(pod.getInitContainers().stream(), pod.getContainers().stream())
                            .flatMap(container -> container.getCommand().stream()
                                    .dropWhile(word -> !word.equals("await"))
                                    .skip(1)
                                    .takeWhile(word -> !word.equals("--")))
                            .map(marker -> VALIDATIONS + marker)
                            .toList();
                })
                .stream()
                .allMatch(host.files()::containsKey);
    }

    /** The images of the operand's real pod template, those of its init containers too. */
    static List<String> imagesOf(Operand operand) {
        return IMAGES.computeIfAbsent(operand, same -> {
            var pod = OperatorClient.PODS
                    .daemonSet(operand)
                    .getSpec()
                    .getTemplate()
                    .getSpec();
            return Stream.concat(pod.getInitContainers().stream(), pod.getContainers().stream())
                    .map(Container::getImage)
                    .toList();
        });
    }

    static Program of(Operand operand, String uid, int run, SimNode node) {
        if (operand.image().endsWith(CRASHING)) {
            throw new Program.Crash("exec format error");
        }
        int pid = 2000 + 100 * operand.kind().ordinal();
        var devices = node.kubelet.devices;
        return switch (operand.kind()) {
            case DRIVER, VGPU_MANAGER -> new DriverProgram(node.host, operand, uid, 10_000 + 2 * run);
            case TOOLKIT -> toolkit(node.host);
            case DEVICE_PLUGIN -> plugin(devices, FOR_CONTAINERS, client(node.host, uid, pid));
            case SANDBOX_DEVICE_PLUGIN -> plugin(devices, FOR_MACHINES, idle());
            default -> client(node.host, uid, pid);
        };
    }

    /** What the validator's check finds in its container. */
    static OperandPod.Check check(MemoryHost host) {
        var gpus = host.gpus().stream()
                .filter(gpu -> !gpu.onVfio())
                .map(Gpu::address)
                .toList();
        return gpus.isEmpty()
                        || !host.isLoaded("nvidia_uvm")
                        || USELESS.equals(host.summary().driverVersion())
                ? new OperandPod.Check(1, "No devices were found")
                : new OperandPod.Check(0, "boot " + host.bootId() + "\n" + String.join("\n", gpus));
    }

    static HostProcess process(String uid, String command, List<String> nodes) {
        return PROCESSES.computeIfAbsent(
                List.of(uid, command, nodes), key -> HostProcess.inPod(uid, command, nodes.toArray(String[]::new)));
    }

    /** What a user of NVML opens. */
    static List<String> driverNodes(MemoryHost host) {
        return Stream.concat(
                        Stream.of("/dev/nvidiactl"),
                        host.gpus().stream().filter(gpu -> !gpu.onVfio()).map(Gpu::node))
                .toList();
    }

    static Program idle() {
        return new Program() {
            @Override
            public boolean advance() {
                return true;
            }

            @Override
            public void exit() {}
        };
    }

    /** It holds every GPU that {@code nvidia} had when it started, and cannot start without the driver. */
    static Program client(MemoryHost host, String uid, int pid) {
        return holder(host, pid, process(uid, "nvml-client", driverNodes(host)));
    }

    static Program holder(MemoryHost host, int pid, HostProcess process) {
        host.start(pid, process);
        return new Program() {
            @Override
            public boolean advance() {
                host.closeLostGpus(pid);
                return true;
            }

            @Override
            public void exit() {
                host.end(pid);
            }
        };
    }

    private static Program toolkit(MemoryHost host) {
        if (!host.isLoaded("nvidia")) {
            throw new Program.Crash("Failed to initialize NVML");
        }
        host.put(DROP_IN, OperatingSystem.UBUNTU.nvidiaHandler("/usr/local/nvidia/toolkit/nvidia-container-runtime"));
        return new Program() {
            @Override
            public boolean advance() {
                return true;
            }

            @Override
            public void shutDown() {
                host.put(DROP_IN, null);
            }

            @Override
            public void exit() {}
        };
    }

    /** It finds its devices as it starts, and from then on offers those of them that work. */
    private static Program plugin(Devices devices, Set<Allocatable.Kind> kinds, Program inner) {
        var found = devices.present().stream()
                .filter(unit -> kinds.contains(unit.kind()))
                .toList();
        var name = kinds.equals(FOR_MACHINES) ? "sandbox" : "containers";
        return new Program() {
            @Override
            public boolean advance() {
                inner.advance();
                devices.offer(
                        name,
                        devices.present().stream()
                                .filter(unit -> found.stream().anyMatch(unit::is))
                                .toList());
                return true;
            }

            @Override
            public void exit() {
                devices.offer(name, List.of());
                inner.exit();
            }
        };
    }
}
