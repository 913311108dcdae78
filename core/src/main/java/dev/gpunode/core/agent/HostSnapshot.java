package dev.gpunode.core.agent;

import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.MapperFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.KernelModule;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.plan.state.LastAppliedState;
import dev.gpunode.core.stored.Stored;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.zip.DeflaterOutputStream;
import java.util.zip.InflaterInputStream;
import org.jspecify.annotations.Nullable;

/**
 * What the planner needs to know about a host. The agent publishes it, so that a policy can be previewed anywhere. It leaves out what
 * workloads change: open handles, reference counts and allocations. It is compressed, because every watcher of GpuNodes holds a copy.
 * It is not a stored format: a snapshot from another release is unreadable, and the agent replaces it.
 */
public record HostSnapshot(Host host, List<DriverBinding> firstSeen, List<PciAddress> lost, boolean verifiedThisBoot) {
    /** Longer JSON is cut off, and is then unreadable. */
    private static final int MAX_BYTES = 1 << 20;

    private static final ObjectMapper JSON = JsonMapper.builder()
            .addMixIn(Mig.class, MigKinds.class)
            .disable(MapperFeature.AUTO_DETECT_IS_GETTERS)
            .enable(DeserializationFeature.FAIL_ON_MISSING_CREATOR_PROPERTIES)
            .build();

    @JsonTypeInfo(use = JsonTypeInfo.Id.SIMPLE_NAME)
    @JsonSubTypes({
        @JsonSubTypes.Type(Mig.Unasked.class),
        @JsonSubTypes.Type(Mig.Unreadable.class),
        @JsonSubTypes.Type(Mig.Incapable.class),
        @JsonSubTypes.Type(Mig.Capable.class)
    })
    private interface MigKinds {}

    public static HostSnapshot of(Host host, LastAppliedState past) {
        var modules = new TreeMap<>(host.modules());
        modules.replaceAll((name, module) ->
                new KernelModule(module.unloading(), module.dependents().size(), module.dependents()));
        var mig = new TreeMap<>(host.mig());
        mig.replaceAll((gpu, state) -> state instanceof Mig.Capable capable
                ? new Mig.Capable(
                        capable.enabled(), capable.pending(), capable.profiles(), capable.instances(), Set.of())
                : state);

        var idle = new Host(
                "",
                host.functions().stream().map(HostSnapshot::withoutUsage).toList(),
                host.drivers().stream()
                        .filter(name -> name.equals(Nvidia.DRIVER) || Vfio.isDriver(name))
                        .collect(Collectors.toSet()),
                modules,
                host.vfioInstalled(),
                host.driverVersion(),
                host.installed(),
                host.container().withOutermostMount(),
                Map.of(),
                DeviceFiles.COMPLETE,
                host.console(),
                host.vgpus(),
                mig,
                host.fabric());
        return new HostSnapshot(idle, past.firstSeen(), past.lost(), past.verifiedThisBoot());
    }

    private static PciFunction withoutUsage(PciFunction f) {
        return new PciFunction(
                f.address(),
                f.id(),
                f.classCode(),
                f.driver(),
                f.module(),
                f.vfioModule(),
                f.iommuGroup(),
                f.responding(),
                false,
                f.virtualFunctions(),
                Set.of(),
                null);
    }

    /** Ignores modules and driver containers. They load on first use and restart, and neither is worth a write. */
    boolean hasSameHardwareAndSoftware(HostSnapshot other) {
        return host.functions().equals(other.host.functions())
                && host.vfioInstalled() == other.host.vfioInstalled()
                && host.installed().equals(other.host.installed())
                && host.console().equals(other.host.console())
                && host.fabric().equals(other.host.fabric())
                && hasForeignDriver() == other.hasForeignDriver();
    }

    private boolean hasForeignDriver() {
        return host.container().running() == DriverContainer.Running.FOREIGN;
    }

    /** Rebuilds the parts of the agent's checkpoint that the planner reads. */
    AgentCheckpoint checkpoint(AgentReport report) {
        return AgentCheckpoint.fromReport(report, null).with(copy -> {
            copy.firstSeen = firstSeen;
            copy.lost = lost;
            copy.verifiedBoot = verifiedThisBoot ? host.bootId() : null;
        });
    }

    /** Returns the snapshot as JSON, deflated and in Base64. */
    public String write() {
        var packed = new ByteArrayOutputStream();
        try (var out = new DeflaterOutputStream(packed)) {
            out.write(JSON.writeValueAsBytes(this));
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
        return Base64.getEncoder().encodeToString(packed.toByteArray());
    }

    public static Stored<HostSnapshot> read(@Nullable String text) {
        if (text == null) {
            return new Stored.Absent<>();
        }
        try (var in = new InflaterInputStream(
                new ByteArrayInputStream(Base64.getDecoder().decode(text)))) {
            return new Stored.Present<>(JSON.readValue(in.readNBytes(MAX_BYTES), HostSnapshot.class));
        } catch (IOException | IllegalArgumentException e) {
            return new Stored.Unreadable<>("was written by another release, or is corrupt");
        }
    }
}
