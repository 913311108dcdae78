package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.core.input.BadInputException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The inputs that set up DRA. GPU Operator does that with a GPUCluster instead of a ClusterPolicy. The DRA driver also has a chart of its
 * own, which is installed beside a GPU Operator that runs no device plugin.
 */
final class DraInputs {
    /** The notes name the values of the DRA driver's chart under this key. */
    static final String CHART = "dra-driver-nvidia-gpu";

    /** The sections of GPU Operator's values that configure only a ClusterPolicy. */
    private static final List<String> CLUSTER_POLICY_SECTIONS = List.of(
            "toolkit",
            "devicePlugin",
            "gfd",
            "cdi",
            "mig",
            "migManager",
            "sandboxWorkloads",
            "validator",
            "kataManager");

    private final Notes notes;
    private final List<JsonNode> chartValues = new ArrayList<>();
    private @Nullable ObjectNode gpuCluster;
    private boolean hasNoClusterPolicy;

    DraInputs(Notes notes) {
        this.notes = notes;
    }

    /** The chart was named nvidia-dra-driver-gpu before it became dra-driver-nvidia-gpu. */
    static boolean isDriverChart(ChartRelease release) {
        return release.chart().matches(".*(nvidia-dra-driver|dra-driver-nvidia-gpu|k8s-dra-driver).*");
    }

    boolean acceptGpuCluster(JsonNode object) {
        if (!(object.path("spec") instanceof ObjectNode spec)) {
            throw new BadInputException("the GPUCluster has no spec; check its indentation");
        }
        if (gpuCluster != null && !gpuCluster.equals(spec)) {
            throw new BadInputException("this is a second GPUCluster, but a cluster uses one; import one at a time");
        }
        gpuCluster = spec;
        return true;
    }

    /** Returns false unless the document has keys that only the DRA driver's chart has. */
    boolean acceptFile(JsonNode document) {
        return Stream.of(
                                "/nvidiaDriverRoot",
                                "/gpuResourcesEnabledOverride",
                                "/kubeletPlugin/containers/gpus",
                                "/resources/gpus",
                                "/resources/computeDomains")
                        .anyMatch(key -> !document.at(key).isMissingNode())
                && chartValues.add(document);
    }

    /** Returns false unless the object installs the DRA driver's chart. */
    boolean acceptReleases(JsonNode object) {
        var releases = ChartRelease.allIn(object).stream()
                .filter(DraInputs::isDriverChart)
                .toList();
        for (var release : releases) {
            chartValues.add(release.applyParameters(release.values()));
            release.references()
                    .forEach(reference -> notes.check(
                            release.object() + "." + reference.field(),
                            "import does not read the values from " + reference.source()
                                    + ". If you have not given them as a file, do so."));
        }
        return !releases.isEmpty();
    }

    boolean hasGpuCluster() {
        return gpuCluster != null;
    }

    /** Whether the settings describe a stack that has no toolkit, device plugin or GPU Feature Discovery. */
    boolean hasNoClusterPolicy() {
        return hasNoClusterPolicy;
    }

    /** The values of the DRA driver's chart, under the key {@link #CHART}. */
    Optional<GpuOperatorSettings> chart() {
        return chartValues.isEmpty()
                ? Optional.empty()
                : Optional.of(
                        new GpuOperatorSettings(HelmValues.none().set(CHART, HelmValues.mergeAll(chartValues)), true));
    }

    /** Many clusters install the chart only for ComputeDomains. */
    boolean chartServesGpus() {
        return chart().filter(
                        values -> values.flag(CHART + ".resources.gpus.enabled").orElse(true))
                .isPresent();
    }

    /** Returns GPU Operator's values, without those that its chart ignores because they choose a GPUCluster. */
    GpuOperatorSettings ofValues(JsonNode values) {
        var settings = new GpuOperatorSettings(values, true);
        if (!settings.flag("gpuCluster.deployCR").orElse(false)) {
            return settings;
        }
        ObjectNode tree = values.deepCopy();
        tree.remove("gpuCluster");
        for (var section : CLUSTER_POLICY_SECTIONS) {
            if (tree.remove(section) != null) {
                notes.dropped(section, "GPU Operator also ignores it, because gpuCluster.deployCR is true.");
            }
        }
        return withoutClusterPolicy(tree, true);
    }

    /** Returns the settings of a GPUCluster, or of the DRA driver's chart alone. Only NVIDIADriver objects run a driver beside them. */
    Optional<GpuOperatorSettings> ofObjects(boolean hasDrivers) {
        if (gpuCluster == null && !chartServesGpus()) {
            return Optional.empty();
        }
        var tree = gpuCluster == null ? HelmValues.none() : gpuCluster.deepCopy();
        chart().flatMap(values -> values.text(CHART + ".nvidiaDriverRoot"))
                .filter(root -> gpuCluster == null && !root.equals("/"))
                .ifPresent(root -> tree.putObject("hostPaths").put("driverInstallDir", root));
        tree.putObject("driver").put("enabled", hasDrivers).put("useNvidiaDriverCRD", true);
        if (!tree.at("/dcgm/enabled").asBoolean()) {
            tree.putObject("dcgm").put("enabled", false);
        }
        if (!tree.hasNonNull("dcgmExporter")) {
            tree.putObject("dcgmExporter").put("enabled", false);
        }
        if (!hasDrivers) {
            notes.check(
                    "driver",
                    gpuCluster == null
                            ? "The policies use the host's driver. If GPU Operator runs yours, import its ClusterPolicy or its values too."
                            : "The policies use the host's driver. If you have NVIDIADriver objects, import them too.");
        }
        return Optional.of(withoutClusterPolicy(tree, false));
    }

    private GpuOperatorSettings withoutClusterPolicy(ObjectNode tree, boolean isChart) {
        hasNoClusterPolicy = true;
        Stream.of("devicePlugin", "migManager")
                .forEach(section -> tree.putObject(section).put("enabled", false));
        return new GpuOperatorSettings(tree, isChart);
    }
}
