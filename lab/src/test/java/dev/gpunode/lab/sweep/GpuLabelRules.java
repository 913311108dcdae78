package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Violation.unless;

import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.OperandKind;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** Judges the labels that describe a node's GPUs, on the file that GPU Feature Discovery writes on the host. */
final class GpuLabelRules implements MemoryCluster.Listener {
    private static final String PREFIX = "nvidia.com/";
    private static final String PRODUCT = PREFIX + "gpu.product";
    private static final Set<String> NOT_COPIED = Set.of(PREFIX + "gpu.present", PREFIX + "gfd.timestamp");

    private final World world;

    /** The nodes on which a transition to a target without containers has begun, or whose file has lacked the product. */
    private final Set<String> mayLoseLabels = new HashSet<>();

    private final Set<String> everLabelled = new HashSet<>();

    GpuLabelRules(World world) {
        this.world = world;
    }

    /** The admin has set gpu.present on the sweep's nodes, so that label is not gpunode's. */
    static boolean describesGpus(String key) {
        return key.startsWith(PREFIX)
                && !key.startsWith(DeployLabels.PREFIX)
                && !key.endsWith(".state")
                && !NOT_COPIED.contains(key);
    }

    /** The labels that the Node has. */
    static Map<String, String> on(NodeView node) {
        var labels = new TreeMap<>(node.labels());
        labels.keySet().removeIf(key -> !describesGpus(key));
        return labels;
    }

    /** The labels that a Node at the target should have: those of the file, which must agree with the target. */
    static Map<String, String> expected(SimNode node, Target target) {
        var labels = new TreeMap<String, String>();
        if (!target.isForContainers() || node.hasSwitchedOff(OperandKind.FEATURE_DISCOVERY)) {
            return labels;
        }
        var lines = node.host.read(Programs.FEATURES).orElse("").lines().map(line -> line.split("=", 2));
        lines.filter(line -> describesGpus(line[0])).forEach(line -> labels.put(line[0], line[1]));
        var features = target.features;
        var product = node.host.gpus().stream()
                .findFirst()
                .map(gpu -> gpu.product().name().replace(' ', '-'))
                .orElse("that of a GPU that works");
        boolean allMig = target.gpus.stream().allMatch(gpu -> gpu.contains("+mig"));
        labels.put(PRODUCT, product + (features.replicas() > 1 && !features.renamed() && !allMig ? "-SHARED" : ""));
        labels.put(
                PREFIX + "gpu.count",
                String.valueOf(target.gpus.stream()
                        .filter(gpu -> gpu.startsWith("nvidia"))
                        .count()));
        labels.put(PREFIX + "gpu.replicas", String.valueOf(allMig ? 0 : features.replicas()));
        labels.put(PREFIX + "gpu.sharing-strategy", allMig ? "none" : features.sharingStrategy());
        labels.put(
                PREFIX + "cuda.driver-version.full", node.host.driverVersion().orElse("none"));
        return labels;
    }

    /** GPU Feature Discovery itself withdraws the product when the last GPU for containers is unplugged. */
    void readFile(SimNode node) {
        if (node.host
                .read(Programs.FEATURES)
                .filter(text -> !text.contains(PRODUCT))
                .isPresent()) {
            mayLoseLabels.add(node.name);
        }
    }

    /** Whether the Node has never had the product label, and there is no file to copy it from. */
    boolean hasNeverBeenDescribed(SimNode node) {
        return !everLabelled.contains(node.name)
                && node.host.read(Programs.FEATURES).isEmpty();
    }

    @Override
    public void node(String name, NodeView before, NodeView after) {
        if (after != null && after.labels().containsKey(PRODUCT)) {
            everLabelled.add(name);
        }
        if (world.writer() == Writer.OTHER) {
            return;
        }
        if (!before.hasJournal() && after.hasJournal()) {
            var asked = after.journal()
                    .readable()
                    .flatMap(journal -> Target.withRevision(journal.to().revision()));
            if (asked.filter(Target::isForContainers).isEmpty()) {
                mayLoseLabels.add(name);
            }
        }
        if (before.labels().containsKey(PRODUCT) && !after.labels().containsKey(PRODUCT)) {
            unless(
                    mayLoseLabels.contains(name) && !after.hasJournal(),
                    "P4 GPU labels outlast a pause",
                    () -> name + " loses " + PRODUCT);
        }
    }
}
