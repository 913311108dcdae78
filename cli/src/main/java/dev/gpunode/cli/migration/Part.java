package dev.gpunode.cli.migration;

/** An operand: its section in GPU Operator's settings, its field in a policy, and the chart's default image. */
enum Part {
    DRIVER("driver", "driver", "nvcr.io/nvidia", "driver"),
    TOOLKIT("toolkit", "toolkit", "nvcr.io/nvidia/k8s", "container-toolkit"),
    DEVICE_PLUGIN("devicePlugin", "devicePlugin", "nvcr.io/nvidia", "k8s-device-plugin"),
    DRA_DRIVER("draDriver", "draDriver", "nvcr.io/nvidia", "dra-driver-nvidia-gpu"),
    FEATURE_DISCOVERY("gfd", "featureDiscovery", "nvcr.io/nvidia", "k8s-device-plugin"),
    EXPORTER("dcgmExporter", "metricsExporter", "nvcr.io/nvidia/k8s", "dcgm-exporter"),
    SANDBOX_PLUGIN("sandboxDevicePlugin", "sandboxDevicePlugin", "nvcr.io/nvidia", "kubevirt-gpu-device-plugin"),
    VGPU_MANAGER("vgpuManager", "vgpuManager", "", "vgpu-manager");

    final String section;
    final String field;
    final String repository;
    final String image;

    Part(String section, String field, String repository, String image) {
        this.section = section;
        this.field = field;
        this.repository = repository;
        this.image = image;
    }

    boolean isDriver() {
        return this == DRIVER || this == VGPU_MANAGER;
    }
}
