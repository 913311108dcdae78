package dev.gpunode.core.agent;

import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuFeatures;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.cluster.GfdLabels;
import dev.gpunode.core.host.GpuModels;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Adds the names of the GPU models and DRA devices, and the labels of GPU Feature Discovery, to the agent's reports. No decision of the agent depends
 * on them.
 *
 * @param written returns the labels in the file of GPU Feature Discovery, or nothing if there are none to read
 */
public record InventoryPublisher(GpuModels models, Supplier<Optional<GpuFeatures>> written) {
    public Decision attach(Decision decision, Observation observed) {
        return decision.mapReport(report -> attach(report, observed));
    }

    private AgentReport attach(AgentReport report, Observation observed) {
        var gpus = withDraDevices(models.name(report.gpus()), report, observed);
        var features = features(report, observed);
        if (gpus.equals(report.gpus())) {
            return Objects.equals(features, report.features())
                    ? report
                    : report.withInventory(report.summary(), gpus, features);
        }
        return report.withInventory(AgentReports.summary(gpus), gpus, features);
    }

    /** The ResourceSlices go while the DRA driver restarts. The published names therefore stay until it has published others. */
    private static List<GpuInfo> withDraDevices(List<GpuInfo> gpus, AgentReport report, Observation observed) {
        if (report.applied() == null || !report.applied().usesDra()) {
            return gpus;
        }
        var published = observed.published() == null
                ? List.<GpuInfo>of()
                : observed.published().gpus();
        return gpus.stream()
                .map(gpu -> {
                    var devices = observed.node().dra().devices().stream()
                            .filter(device -> observed.host()
                                    .at(gpu.address())
                                    .filter(device::isOn)
                                    .isPresent());
                    var names = devices.map(DraPool.Device::name).toList();
                    var last = published.stream()
                            .filter(it -> it.address().equals(gpu.address()))
                            .findFirst()
                            .map(GpuInfo::draDevices);
                    return gpu.withDraDevices(names.isEmpty() ? last.orElse(null) : names);
                })
                .toList();
    }

    /** GPU Feature Discovery deletes its file when it stops. The published labels therefore stay until it writes others. */
    private @Nullable GpuFeatures features(AgentReport report, Observation observed) {
        var published = observed.published();
        var last = published == null ? null : published.features();
        if (observed.node().hasJournal()) {
            return last;
        }
        return GfdLabels.areWrittenOn(observed.node(), report.applied())
                ? written.get().orElse(last)
                : null;
    }
}
