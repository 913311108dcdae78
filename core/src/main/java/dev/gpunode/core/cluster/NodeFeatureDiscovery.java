package dev.gpunode.core.cluster;

import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Reads what Node Feature Discovery (NFD) has left on a Node. */
public final class NodeFeatureDiscovery {
    /** NFD lists the keys of its labels here, separated by commas. A named instance of NFD puts its name and a dot in front. */
    private static final String LABEL_LIST = "nfd.node.kubernetes.io/feature-labels";

    private static final String PCI_LABEL = "feature.node.kubernetes.io/pci-";
    private static final String NVIDIA_VENDOR = "10de";

    private NodeFeatureDiscovery() {}

    public static boolean isLabelList(String annotation) {
        return annotation.endsWith(LABEL_LIST);
    }

    /** Shortens a list of labels to the part that gpunode reads. The whole list takes a few kilobytes on each node. */
    public static String shorten(String labelList) {
        return nvidiaKeys(labelList).collect(Collectors.joining(","));
    }

    public static boolean runsOn(NodeView node) {
        return node.annotations().keySet().stream().anyMatch(NodeFeatureDiscovery::isLabelList);
    }

    /** Returns the keys under nvidia.com that NFD owns on the node. */
    public static Set<String> nvidiaLabelsOn(NodeView node) {
        return node.annotations().entrySet().stream()
                .filter(annotation -> isLabelList(annotation.getKey()))
                .flatMap(annotation -> nvidiaKeys(annotation.getValue()))
                .collect(Collectors.toSet());
    }

    /** Whether NFD has labelled the node's PCI devices, and none of those labels names NVIDIA. */
    public static boolean foundNoGpuOn(NodeView node) {
        var devices = node.labels().keySet().stream()
                .filter(key -> key.startsWith(PCI_LABEL))
                .toList();
        return !devices.isEmpty() && devices.stream().noneMatch(key -> key.contains(NVIDIA_VENDOR));
    }

    private static Stream<String> nvidiaKeys(String labelList) {
        return Stream.of(labelList.split(",", -1)).filter(key -> key.startsWith(GfdLabels.PREFIX));
    }
}
