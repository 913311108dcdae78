package dev.gpunode.core.agent;

import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.MapperFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.KernelModule;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.Mount;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.plan.LastAppliedState;
import dev.gpunode.core.stored.Stored;
import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.zip.DataFormatException;
import java.util.zip.Deflater;
import java.util.zip.Inflater;
import org.jspecify.annotations.Nullable;

/**
 * What the planner needs of a host, published so that a policy can be previewed anywhere. Whatever workloads change is left
 * out: open handles, reference counts and allocations. It is packed, as every watcher of GpuNodes holds a copy, and it is no
 * stored format: one that another release wrote is unreadable, and its agent replaces it.
 */
public record HostSnapshot(Host host, List<DriverBinding> firstSeen, List<PciAddress> lost, boolean verifiedThisBoot) {
    private static final int LARGEST = 1 << 20;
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
        var container = host.container();
        var still = new Host(
                "",
                host.functions().stream().map(HostSnapshot::unused).toList(),
                host.drivers().stream()
                        .filter(name -> name.equals(Nvidia.DRIVER) || Vfio.isDriver(name))
                        .collect(Collectors.toSet()),
                modules,
                host.vfioInstalled(),
                host.driverVersion(),
                host.installed(),
                new DriverContainer(
                        container.running(),
                        container.started(),
                        container.gateOpen(),
                        container.up(),
                        container.digest(),
                        container.files(),
                        Mount.outermost(container.mounts()).stream().toList(),
                        container.setFirmwarePath()),
                Map.of(),
                DeviceFiles.COMPLETE,
                host.console(),
                host.vgpus(),
                mig,
                host.fabric());
        return new HostSnapshot(still, past.firstSeen(), past.lost(), past.verifiedThisBoot());
    }

    private static PciFunction unused(PciFunction f) {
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

    /** Modules load on first use and driver containers restart, and neither is worth a write of its own. */
    boolean isLike(HostSnapshot other) {
        return essentials().equals(other.essentials());
    }

    private List<Object> essentials() {
        return List.of(
                host.functions(),
                host.vfioInstalled(),
                host.installed(),
                host.console(),
                host.fabric(),
                host.container().running() == DriverContainer.Running.FOREIGN);
    }

    LastAppliedState past(@Nullable ResolvedTarget applied) {
        return new LastAppliedState(applied, firstSeen, lost, verifiedThisBoot);
    }

    /** JSON, deflated, in Base64. */
    public String write() {
        var deflater = new Deflater();
        try {
            deflater.setInput(JSON.writeValueAsBytes(this));
            deflater.finish();
            var packed = new ByteArrayOutputStream();
            var chunk = new byte[1024];
            while (!deflater.finished()) {
                packed.write(chunk, 0, deflater.deflate(chunk));
            }
            return Base64.getEncoder().encodeToString(packed.toByteArray());
        } catch (JsonProcessingException e) {
            throw new IllegalStateException(e);
        } finally {
            deflater.end();
        }
    }

    public static Stored<HostSnapshot> read(@Nullable String text) {
        if (text == null) {
            return new Stored.Absent<>();
        }
        var inflater = new Inflater();
        try {
            inflater.setInput(Base64.getDecoder().decode(text));
            var json = new ByteArrayOutputStream();
            var chunk = new byte[4096];
            for (int length = inflater.inflate(chunk);
                    length > 0 && json.size() < LARGEST;
                    length = inflater.inflate(chunk)) {
                json.write(chunk, 0, length);
            }
            return new Stored.Present<>(JSON.readValue(json.toString(StandardCharsets.UTF_8), HostSnapshot.class));
        } catch (DataFormatException | JsonProcessingException | IllegalArgumentException e) {
            return new Stored.Unreadable<>("was written by another release, or is corrupt");
        } finally {
            inflater.end();
        }
    }
}
