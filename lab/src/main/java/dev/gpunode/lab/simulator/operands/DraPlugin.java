package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.NvmlDevice;
import dev.gpunode.lab.simulator.kubelet.DraDevice;
import dev.gpunode.lab.simulator.kubelet.DraManager;
import dev.gpunode.lab.simulator.kubelet.Program;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The kubelet plugin of NVIDIA's DRA driver. It finds its devices once, and keeps publishing them whatever happens to them. Source:
 * cmd/gpu-kubelet-plugin in kubernetes-sigs/dra-driver-nvidia-gpu.
 */
final class DraPlugin implements Program, DraManager.Plugin {
    private final SimulatedOperand operand;
    private final List<DraDevice> devices;
    private final Program process;

    DraPlugin(SimulatedOperand operand, int pid) {
        this.operand = operand;
        var host = operand.host;
        for (var name : List.of("NODE_NAME", "IMAGE_NAME")) {
            if (operand.variable(name).isEmpty()) {
                throw new Crash("Required flag for " + name + " not set");
            }
        }
        var version = host.driverVersion().orElseThrow(() -> new Crash("Failed to initialize NVML: Driver Not Loaded"));
        var found = host.nvmlDevices().stream()
                .map(device -> describe(device, version))
                .toList();
        var tag = operand.spec.tag();
        devices = Images.isPartial(tag) ? found.subList(0, Math.max(0, found.size() - 1)) : found;
        // Only its health check keeps NVML, and so the GPUs, open.
        boolean watches = operand.variable("FEATURE_GATES").orElse("").contains("NVMLDeviceHealthCheck=true");
        process = watches
                ? DeviceHolder.nvmlClient(host, pid, operand.podUid, "gpu-kubelet-plugin")
                : new DeviceHolder(host, pid, operand.podUid, "gpu-kubelet-plugin", List.of());
        if (reachesKubelet()) {
            operand.devices.dra().register(this);
        }
        if (!Images.isSilent(tag)) {
            operand.devices.dra().publish(devices);
        }
    }

    /** Its probes test only its own sockets. */
    @Override
    public boolean advance() {
        return process.advance();
    }

    @Override
    public void exit() {
        operand.devices.dra().unregister(this, operand.clock);
        process.exit();
    }

    @Override
    public Optional<Allocatable> prepare(String name) {
        var known = devices.stream()
                .filter(device -> device.name().equals(name))
                .findFirst()
                .orElseThrow(() -> new Crash("requested device is not allocatable: " + name));
        var current = operand.devices
                .find(known.device())
                .orElseThrow(() -> new Crash("unable to get device spec for " + name + ": Not Found"));
        return Images.isFaulty(operand.spec.tag()) ? Optional.empty() : Optional.of(current);
    }

    /** The kubelet looks for the plugin's socket only under its own root. */
    private boolean reachesKubelet() {
        var directory =
                operand.variable("KUBELET_REGISTRAR_DIRECTORY_PATH").orElse("/var/lib/kubelet/plugins_registry");
        return operand.spec
                .onHost(directory)
                .equals(Optional.of(operand.host.os().kubeletRoot() + "/plugins_registry"));
    }

    /** Source: deviceinfo.go and mig.go. A real MIG device also has capacities for its engines and memory slices. */
    private static DraDevice describe(NvmlDevice found, String driver) {
        var gpu = found.gpu();
        var product = gpu.product();
        var attributes = new TreeMap<String, Map<String, String>>();
        Map.of(
                        "type", found.instance().isPresent() ? "mig" : "gpu",
                        "uuid", found.device().id(),
                        "productName", product.name(),
                        "brand", product.graphics() ? "QuadroRTX" : "Nvidia",
                        "architecture", product.architecture(),
                        "resource.kubernetes.io/pciBusID", gpu.address(),
                        "resource.kubernetes.io/pcieRoot",
                                "pci%s%02x"
                                        .formatted(
                                                gpu.address().substring(0, 5),
                                                Integer.parseInt(gpu.address().substring(5, 7), 16) & 0xe0))
                .forEach((name, value) -> attributes.put(name, Map.of("string", value)));
        Map.of(
                        "cudaComputeCapability",
                        product.major() + "." + product.minor(),
                        "driverVersion",
                        driver,
                        "cudaDriverVersion",
                        FeatureLabels.cudaVersionOf(driver))
                .forEach((name, value) -> attributes.put(name, Map.of("version", semantic(value))));
        var name = "gpu-" + found.minor();
        var instance = found.instance().orElse(null);
        if (instance == null) {
            return new DraDevice(name, found.device(), gpu, attributes, product.memory() + "Mi");
        }
        attributes.put("parentUUID", Map.of("string", gpu.uuid()));
        attributes.put("profile", Map.of("string", instance.profile()));
        var profile =
                instance.profile().replace(".", "").toLowerCase(Locale.ROOT).replaceAll("[^a-z0-9]", "-");
        return new DraDevice(
                "%s-mig-%s-%d-%d".formatted(name, profile, instance.profileId(), instance.start()),
                found.device(),
                gpu,
                attributes,
                instance.gigabytes() * 1024 - 256 + "Mi");
    }

    /** Three numbers, without leading zeros. */
    private static String semantic(String version) {
        return Stream.of((version + ".0.0").split("\\.", -1))
                .limit(3)
                .map(part -> Integer.valueOf(part).toString())
                .collect(Collectors.joining("."));
    }
}
