package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.policy.DriverSettings;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.host.DriverSupport.NetworkDriver;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.plan.state.DesiredHostState;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.TreeMap;

/** Checks that a host can follow the driver's configuration, and has what GPUDirect needs. The driver's pod applies them. */
final class DriverSettingsComponent implements Component {
    /** A node that has reached its revision is not refused. After a reboot, the driver's pod waits for the network driver by itself. */
    @Override
    public List<StatusReason> preflight(Preflight preflight) {
        var blockers = new ArrayList<StatusReason>();
        if (DesiredHostState.managesDriver(preflight.target())
                && !preflight.past().isAt(preflight.target().revision())) {
            tooOldForStorage(preflight).ifPresent(blockers::add);
            missingNetworkDriver(preflight).ifPresent(blockers::add);
        }
        return blockers;
    }

    @Override
    public List<StatusReason> warnings(Preflight preflight) {
        if (preflight.target().stack() == null) {
            return List.of();
        }
        if (!DesiredHostState.managesDriver(preflight.target())) {
            return withoutOurDriver(preflight).stream().toList();
        }
        if (settings(preflight).loadsRdma() && networkDriver(preflight) == NetworkDriver.NO_ADAPTER) {
            var message = "spec.driver.rdma has no effect on " + preflight.where() + ", which has no ConnectX adapter.";
            return List.of(StatusReason.of(Reason.SETTING_IGNORED, message));
        }
        return List.of();
    }

    private static Optional<StatusReason> withoutOurDriver(Preflight preflight) {
        var settings = settings(preflight);
        var fields = new TreeMap<String, Boolean>();
        fields.put("moduleParameters", settings.moduleParameters() != null);
        fields.put("licensing", settings.licensing() != null);
        fields.put("rdma", settings.loadsRdma());
        fields.put("gdrcopy", settings.loadsGdrcopy());
        fields.put("gds", settings.loadsGds());
        fields.values().removeIf(isSet -> !isSet);
        if (fields.isEmpty()) {
            return Optional.empty();
        }
        var message =
                "gpunode does not run the driver on %s, so it cannot apply the driver's settings %s there. Configure the driver where it is installed.";
        return Optional.of(StatusReason.of(
                Reason.SETTING_IGNORED, message.formatted(preflight.where(), Messages.some(fields.keySet()))));
    }

    private static Optional<StatusReason> tooOldForStorage(Preflight preflight) {
        var old = preflight.gpus(Workload.CONTAINER).stream()
                .filter(gpu -> Nvidia.predatesTuring(gpu.id()))
                .toList();
        if (old.isEmpty() || !settings(preflight).loadsGds()) {
            return Optional.empty();
        }
        var message = """
                GPUDirect Storage needs the open kernel modules, which do not support GPU %s on %s because it is older \
                than Turing. Nothing was changed. Disable spec.driver.gds for this node.\
                """.formatted(PciFunction.names(old), preflight.where());
        return Optional.of(StatusReason.of(Reason.UNSUPPORTED_SETTING, message, Remedy.edit("spec.driver.gds")));
    }

    private static Optional<StatusReason> missingNetworkDriver(Preflight preflight) {
        var state = networkDriver(preflight);
        boolean onHost = settings(preflight).usesHostMofed();
        boolean missing = state == NetworkDriver.NOT_LOADED || (state == NetworkDriver.LOADED && !onHost);
        if (!missing || !settings(preflight).loadsRdma()) {
            return Optional.empty();
        }
        var cause = onHost
                ? "the module mlx5_core is not loaded there. Install the network driver on the host"
                : "the Network Operator has not reported it as ready there. If it is installed on the host, set spec.driver.rdma.hostMofed: true";
        var message =
                "GPUDirect RDMA needs the network driver on %s, but %s. Nothing was changed, and the change starts when that driver is ready.";
        return Optional.of(StatusReason.of(
                Reason.NETWORK_DRIVER_MISSING,
                message.formatted(preflight.where(), cause),
                Remedy.edit("spec.driver.rdma")));
    }

    private static NetworkDriver networkDriver(Preflight preflight) {
        return preflight.host().installed().support().networkDriver();
    }

    private static DriverSettings settings(Preflight preflight) {
        return preflight.policy().software().driverFor(preflight.target().uses(Workload.VGPU));
    }
}
