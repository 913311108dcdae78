package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.Allocatable.Kind;
import dev.gpunode.lab.simulator.host.ContainerHost;
import dev.gpunode.lab.simulator.host.Gpu;
import dev.gpunode.lab.simulator.host.GpuProduct;
import dev.gpunode.lab.simulator.kubelet.Program.Crash;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/** The labels of GPU Feature Discovery for one host. Source: internal/lm in NVIDIA/k8s-device-plugin. */
final class FeatureLabels {
    private static final String PREFIX = "nvidia.com/";
    private static final String MIG_PREFIX = PREFIX + "mig-";

    /** The CUDA version that each branch of the driver supports. */
    private static final NavigableMap<Integer, String> CUDA = new TreeMap<>(
            Map.of(0, "12.2", 550, "12.4", 560, "12.6", 570, "12.8", 575, "12.9", 580, "13.0", 590, "13.1"));

    private final ContainerHost host;
    private final PluginConfig config;
    private final String migStrategy;
    private final List<Gpu> gpus;
    private final List<Allocatable> devices;
    private final Map<String, String> labels = new TreeMap<>();

    FeatureLabels(ContainerHost host, PluginConfig config, String migStrategy) {
        this.host = host;
        this.config = config;
        this.migStrategy = migStrategy;
        gpus = host.gpus().stream().filter(gpu -> !gpu.onVfio()).toList();
        devices = host.allocatables();
    }

    Map<String, String> all() {
        labels.put(PREFIX + "vgpu.present", "false");
        if (gpus.isEmpty()) {
            return labels;
        }
        var inMigMode = devices.stream()
                .filter(device -> device.kind() == Kind.GPU_IN_MIG_MODE)
                .toList();
        if (config.usesMps() && !inMigMode.isEmpty()) {
            throw new Crash("failed to check MPS-capable: MPS sharing is not supported for mig devices");
        }
        var products = gpus.stream().map(Gpu::product).toList();
        versions(host.driverVersion().orElseThrow(() -> new Crash("failed to initialize NVML: Driver Not Loaded")));
        labels.put(PREFIX + "gpu.machine", "unknown");
        labels.put(PREFIX + "mig.capable", String.valueOf(products.stream().anyMatch(GpuProduct::migCapable)));
        labels.put(PREFIX + "mps.capable", String.valueOf(config.usesMps()));
        var modes = products.stream()
                .map(product -> product.graphics() ? "graphics" : "compute")
                .distinct()
                .toList();
        labels.put(PREFIX + "gpu.mode", modes.size() == 1 ? modes.get(0) : "unknown");

        // Of several models, the real program reports any one.
        var product = products.get(0);
        wholeGpus(product, products.stream().filter(product::equals).count(), inMigMode.size() == gpus.size());
        if (!migStrategy.equals("none")) {
            labels.put(PREFIX + "mig.strategy", migStrategy);
            migDevices(product, inMigMode);
        }
        return labels;
    }

    private void versions(String driver) {
        var parts = (driver + "..").split("\\.", -1);
        var cuda = cudaVersionOf(driver);
        var cudaParts = cuda.split("\\.", -1);
        for (var name : List.of("cuda.driver", "cuda.driver-version")) {
            describe(
                    PREFIX + name,
                    Map.of(
                            "major",
                            parts[0],
                            "minor",
                            parts[1],
                            name.endsWith("version") ? "revision" : "rev",
                            parts[2]));
        }
        for (var name : List.of("cuda.runtime", "cuda.runtime-version")) {
            describe(PREFIX + name, Map.of("major", cudaParts[0], "minor", cudaParts[1]));
        }
        labels.put(PREFIX + "cuda.driver-version.full", driver);
        labels.put(PREFIX + "cuda.runtime-version.full", cuda);
    }

    /** A GPU in MIG mode is described without the sharing settings, which gives it 0 replicas. */
    private void wholeGpus(GpuProduct product, long count, boolean allInMigMode) {
        resource(Allocatable.GPU, nameOf(product), count, allInMigMode ? 0 : config.replicasOf(Allocatable.GPU));
        var family = product.architecture().toLowerCase(Locale.ROOT).replace(' ', '-');
        describe(
                Allocatable.GPU,
                Map.of(
                        "memory",
                        product.memory(),
                        "family",
                        family,
                        "compute.major",
                        product.major(),
                        "compute.minor",
                        product.minor()));
    }

    private void migDevices(GpuProduct product, List<Allocatable> inMigMode) {
        var instances = devices.stream()
                .filter(device -> device.kind() == Kind.MIG_DEVICE)
                .toList();
        var counts = new TreeMap<String, Long>();
        instances.forEach(device -> counts.merge(device.resource(), 1L, Long::sum));
        boolean single = migStrategy.equals("single");
        boolean anyEmpty = inMigMode.stream()
                .anyMatch(gpu -> instances.stream().noneMatch(it -> it.nodes().containsAll(gpu.nodes())));
        if (single && !inMigMode.isEmpty() && (anyEmpty || inMigMode.size() < gpus.size() || counts.size() != 1)) {
            describe(
                    Allocatable.GPU,
                    Map.of(
                            "product",
                            nameOf(product) + "-MIG-INVALID",
                            "count",
                            0,
                            "replicas",
                            0,
                            "sharing-strategy",
                            "",
                            "memory",
                            0));
            return;
        }
        counts.forEach((mixedName, count) -> {
            var profile = mixedName.substring(MIG_PREFIX.length());
            var name = single ? Allocatable.GPU : mixedName;
            var sizes = profile.split("g\\.|gb", -1);
            resource(name, nameOf(product) + "-MIG-" + profile, count, config.replicasOf(name));
            describe(
                    name,
                    Map.of("memory", Integer.parseInt(sizes[1]) * 1024, "slices.gi", sizes[0], "slices.ci", sizes[0]));
        });
    }

    private void resource(String name, String product, long count, int replicas) {
        var suffix = replicas > 1 && !config.renames() ? "-SHARED" : "";
        var strategy = replicas > 1 ? config.strategy() : "none";
        describe(
                name,
                Map.of(
                        "product",
                        product + suffix,
                        "count",
                        count,
                        "replicas",
                        replicas,
                        "sharing-strategy",
                        strategy));
    }

    private void describe(String subject, Map<String, Object> facts) {
        facts.forEach((suffix, value) -> labels.put(subject + "." + suffix, String.valueOf(value)));
    }

    private static String nameOf(GpuProduct product) {
        return product.name().replace(' ', '-');
    }

    static String cudaVersionOf(String driver) {
        return CUDA.headMap(Integer.valueOf(driver.split("\\.", -1)[0]), true)
                .lastEntry()
                .getValue();
    }
}
