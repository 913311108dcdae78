package dev.gpunode.core.plan.step;

import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.plan.step.GpuDisruption.Impact;
import java.util.Objects;
import java.util.Optional;

/** Moves one PCI function to a driver, or leaves it unbound. */
public record BindStep(DriverBinding binding, Host host, DeviceUsage usage) implements Step {
    @Override
    public String action() {
        return binding.driver() == null ? "Unbind" : "Bind";
    }

    @Override
    public String subject() {
        return binding.address() + (binding.driver() == null ? "" : " to " + binding.driver());
    }

    /** A GPU is also drained when an NVSwitch, another function of its card or a device in its IOMMU group moves. */
    @Override
    public GpuDisruption disruption() {
        var function = function();
        if (function.isOn(binding.driver())) {
            return GpuDisruption.NONE;
        }
        var related = host.gpus().stream()
                .filter(gpu -> host.fabric().has(function)
                        || (!function.isGpu()
                                && (host.companionsOf(gpu).contains(function)
                                        || host.neighboursOf(gpu).contains(function))));
        return GpuDisruption.of(Impact.UNBOUND, function.address())
                .and(GpuDisruption.of(Impact.DRAINED, related.toList()))
                .and(GpuDisruption.ofVgpus(host.vgpusOf(function).instances()));
    }

    /** VFIO is loaded first, so that nothing has been taken from the host if loading fails. */
    @Override
    public Optional<HostWrite> prerequisite() {
        var vfio = Optional.ofNullable(binding.driver()).filter(Vfio::isDriver);
        return vfio.filter(driver -> host.loadedDriver(driver).isEmpty()).map(this::load);
    }

    @Override
    public <R> R run(Runner<R> runner) {
        return runner.write(nextWrite());
    }

    private HostWrite nextWrite() {
        var address = binding.address();
        // The override is set first, so that no other driver can take the function while it is unbound.
        if (!Objects.equals(binding.override(), usage.overrides().get(address))) {
            return new HostWrite.SetOverride(address, binding.override());
        }
        var function = function();
        if (function.isOn(binding.driver())) {
            return unbindLock("release", "0\n");
        }
        if (function.driver() != null) {
            boolean mayUnbind = usage.unbindLocks().getOrDefault(address, true);
            return mayUnbind ? new HostWrite.Unbind(address, function.driver()) : unbindLock("take", "1\n");
        }
        // NVIDIA's module refuses to load unless a GPU is free, so it is not loaded earlier.
        var driver = Objects.requireNonNull(binding.driver());
        var loaded = host.loadedDriver(driver);
        return loaded.isPresent() ? new HostWrite.Bind(address, loaded.get()) : load(driver);
    }

    private HostWrite unbindLock(String verb, String content) {
        var description = verb + " the unbind lock of " + binding.address();
        return new HostWrite.SetAttribute(description, Nvidia.unbindLockPath(binding.address()), content);
    }

    private HostWrite load(String driver) {
        var module = Objects.requireNonNullElse(binding.module(), driver);
        return new HostWrite.Switch(new HostGpuClient(HostGpuClient.Kind.MODULE, module), true);
    }

    private PciFunction function() {
        return host.find(binding).orElseThrow();
    }
}
