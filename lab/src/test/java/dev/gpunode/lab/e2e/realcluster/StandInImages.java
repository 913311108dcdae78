package dev.gpunode.lab.e2e.realcluster;

import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;

/** Images in place of NVIDIA's, on one node, under the names that the chart's {@code registry} gives them. */
record StandInImages(RealCluster cluster, RealNode node) {
    static final String TOOLKIT = "nvidia-toolkit";
    static final String PLUGIN = "nvidia-device-plugin";
    static final String DISCOVERY = "gpu-feature-discovery";
    static final String DRA_PLUGIN = "gpu-kubelet-plugin";

    private static final String NVIDIA = HelmRelease.REGISTRY + "/nvidia/";

    void addDriver(String version) throws IOException {
        cluster.addImage(
                node,
                NVIDIA + "driver:" + version + "-ubuntu24.04",
                Map.of("/bin/nvidia-driver", script("nvidia-driver"), "/bin/nvidia-smi", "#!/bin/sh\necho " + version));
    }

    /** The toolkit, the device plugin and feature discovery, with the tag {@code lab}. */
    void addDriverUsers() throws IOException {
        var user = script("driver-user");
        var image = NVIDIA + "k8s-device-plugin:lab";
        cluster.addImage(
                node, image, Map.of("/bin/" + TOOLKIT, user, "/bin/" + PLUGIN, user, "/bin/" + DISCOVERY, user));
        node.ctr().run("images", "tag", image, NVIDIA + "k8s/container-toolkit:lab");
    }

    /** The DRA driver, with the tag {@code lab}. */
    void addDraDriver() {
        var fill = Command.of(HelmRelease.SOURCE.resolve("lab/cluster/stand-ins/dra-driver/fill.sh"));
        cluster.addImage(node, NVIDIA + "dra-driver-nvidia-gpu:lab", root -> fill.run(root));
    }

    /** A line for each start of a stand-in, with the driver that it was or saw, and for each act of the DRA driver. Oldest first. */
    List<String> starts() throws IOException {
        return Files.readAllLines(node.file("/run/nvidia/validations/.starts"));
    }

    /** What all of an operand's containers have printed. */
    String output(String operand) {
        return Command.of("sh", "-c", "cat \"$1\"/pods/*/\"$2\"/*.log", "output", node.logs(), operand)
                .attempt()
                .output();
    }

    private static String script(String name) throws IOException {
        return Files.readString(HelmRelease.SOURCE.resolve("lab/cluster/stand-ins/" + name + ".sh"));
    }
}
