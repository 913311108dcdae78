package dev.gpunode.core.cluster;

import dev.gpunode.api.node.GpuFeatures;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The labels that NVIDIA's GPU Feature Discovery (GFD) writes to a file on the host. */
public final class GfdLabels {
    public static final String FILE = "etc/kubernetes/node-feature-discovery/features.d/gfd";

    /** Node Feature Discovery has the same limit. */
    public static final int MAX_FILE_BYTES = 1 << 16;

    static final String PREFIX = "nvidia.com/";

    /**
     * The keys that describe hardware and software, from internal/lm of NVIDIA's device plugin. Other keys under the prefix control
     * programs, as gpu.deploy.driver and mig.config do. gfd.timestamp is left out, because it changes with every start of the pod.
     */
    private static final Pattern KEY = Pattern.compile("""
            nvidia[.]com/(?=.{1,63}$)(\
            (gpu|mig-[0-9][0-9a-z.-]*)[.](product|count|memory|replicas|sharing-strategy|multiprocessors|slices[.][gc]i|engines[.][a-z]+)\
            |gpu[.](family|machine|mode|clique|compute[.](major|minor))\
            |cuda[.](driver|runtime)(-version)?[.](major|minor|rev|revision|full)\
            |mig[.](capable|strategy)|mps[.]capable\
            |vgpu[.](present|host-driver-(version|branch)))""");

    /** The API server would refuse a whole patch for one invalid value. */
    private static final Pattern VALUE = Pattern.compile("([A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?)?");

    private GfdLabels() {}

    /** Returns the valid labels in the text of the file, which has one {@code key=value} a line. */
    public static Map<String, String> parse(String text) {
        var found = new HashMap<String, String>();
        text.lines()
                .map(line -> line.strip().split("=", 2))
                .filter(parts -> parts.length == 2)
                .forEach(parts -> found.put(parts[0], parts[1]));
        return valid(found);
    }

    /** Returns the labels that have one of GFD's keys and a valid value, up to {@link GpuFeatures#MAX_LABELS}. */
    public static Map<String, String> valid(Map<String, String> labels) {
        var valid = new TreeMap<String, String>();
        labels.forEach((key, value) -> {
            if (isKey(key) && VALUE.matcher(value).matches()) {
                valid.put(key, value);
            }
        });
        while (valid.size() > GpuFeatures.MAX_LABELS) {
            valid.pollLastEntry();
        }
        return valid;
    }

    public static boolean isKey(String key) {
        return key.startsWith(PREFIX)
                && !key.startsWith(DeployLabels.PREFIX)
                && KEY.matcher(key).matches();
    }

    /** Whether gpunode runs GFD on the node. A pause does not count as an end, but a deploy label that an admin has turned off does. */
    public static boolean areWrittenOn(NodeView node, @Nullable ResolvedTarget applied) {
        var gate = node.labels().getOrDefault(OperandKind.FEATURE_DISCOVERY.deployLabel(), "true");
        return (gate.equals("true") || LabelPause.isPause(gate))
                && Operand.find(Operand.allOf(applied), OperandKind.FEATURE_DISCOVERY)
                        .isPresent();
    }
}
