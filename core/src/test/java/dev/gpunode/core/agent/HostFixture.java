package dev.gpunode.core.agent;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.core.health.Finding;
import dev.gpunode.core.health.HealthReading;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.host.Fabric;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.Installed;
import dev.gpunode.core.host.KernelModule;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.TestHost;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.host.Vgpus;
import dev.gpunode.core.plan.step.HostWrite;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Predicate;

/** The host of an {@link AgentFixture}, and the effects of the agent's writes on it. */
abstract class HostFixture implements Decision.Handler {
    static final Instant START = Instant.parse("2026-01-01T00:00:00Z");
    static final PciAddress GPU = PciAddress.parse("0000:41:00.0");
    static final PciAddress OTHER = PciAddress.parse("0000:81:00.0");
    static final DeviceId MODEL = DeviceId.parse("10de:1eb1");

    Instant now = START;

    // The host.
    String bootId = "boot-1";
    DeviceId model = MODEL;
    String runtime = "";
    boolean vfioInstalled = true;
    Installed installed = HostSoftware.DRIVER_AND_TOOLKIT;
    DriverContainer container = TestHost.NO_CONTAINER;
    DeviceFiles deviceFiles = DeviceFiles.COMPLETE;
    final Map<PciAddress, String> drivers = new TreeMap<>(Map.of(GPU, "nvidia", OTHER, "nvidia"));
    final Map<PciAddress, String> overrides = new HashMap<>();
    final Set<PciAddress> offTheBus = new HashSet<>();
    final Map<String, KernelModule> modules = new HashMap<>();
    final Map<PciAddress, Mig> mig = new HashMap<>();
    final Map<PciAddress, Vgpus> vgpus = new HashMap<>();
    final Map<String, String> markers = new HashMap<>();
    final List<HostProcess> processes = new ArrayList<>();
    String checkpoint;

    // The agent's writes.
    final List<HostWrite> written = new ArrayList<>();
    final Map<HostWrite, Writes.Result> tried = new HashMap<>();
    Predicate<HostWrite> fails = write -> false;
    /** Further effects of a write that succeeds. */
    Consumer<HostWrite> afterWrite = write -> {};

    Writes.InFlight inFlight;
    Instant unloadingSince;
    Writes.Result lastReboot;
    int rebootRequests;
    String rebootError;

    // The health of the GPUs.
    final Map<Finding, Long> logged = new LinkedHashMap<>();
    final List<Finding> present = new ArrayList<>();
    long skippedRecords;
    String logProblem;
    private HealthReading.ResetReceipt receipt;
    private long sequence;

    Host host() {
        return new Host(
                bootId,
                drivers.keySet().stream().map(this::function).toList(),
                Set.of("nvidia", "vfio-pci"),
                Map.copyOf(modules),
                vfioInstalled,
                "580.82.07",
                installed,
                container,
                Map.copyOf(markers),
                deviceFiles,
                new Host.Console(null, List.of()),
                Map.copyOf(vgpus),
                Map.copyOf(mig),
                Fabric.NONE);
    }

    HealthReading reading() {
        return new HealthReading(
                numbered(logged),
                List.of(),
                List.copyOf(present),
                Set.of(),
                skippedRecords,
                logProblem,
                receipt,
                Map.of(GPU, false, OTHER, false),
                false);
    }

    private static List<HealthReading.Numbered> numbered(Map<Finding, Long> findings) {
        return findings.entrySet().stream()
                .map(it -> new HealthReading.Numbered(it.getKey(), it.getValue()))
                .toList();
    }

    /** Appends an Xid to the kernel log. */
    void xid(PciAddress gpu, int code, FaultClass faultClass) {
        logged.put(Finding.of(gpu, Fault.Origin.XID, String.valueOf(code), faultClass, "a test"), ++sequence);
    }

    void restartHost() {
        bootId += "+";
        markers.clear();
        drivers.replaceAll((address, driver) -> "nvidia");
        overrides.clear();
        tried.clear();
        inFlight = null;
        lastReboot = null;
        receipt = null;
        logged.clear();
        sequence = 0;
    }

    private PciFunction function(PciAddress address) {
        var driver = drivers.get(address);
        var nodes = "nvidia".equals(driver) ? Set.of("/dev/nvidia" + (address.equals(GPU) ? 0 : 1)) : Set.<String>of();
        return new PciFunction(
                address,
                model,
                0x030000,
                driver,
                null,
                Vfio.MODULE,
                address.bus(),
                !offTheBus.contains(address),
                false,
                vgpus.getOrDefault(address, Vgpus.NONE).functions(),
                nodes,
                null);
    }

    @Override
    public void write(HostWrite write) {
        written.add(write);
        tried.put(write, new Writes.Result(now, fails.test(write) ? "Input/output error" : null, false));
        if (write instanceof HostWrite.ResetGpus reset) {
            receipt =
                    new HealthReading.ResetReceipt(reset.id(), tried.get(write).error());
        }
        if (fails.test(write)) {
            return;
        }
        afterWrite.accept(write);
        if (write instanceof HostWrite.SetOverride set) {
            overrides.compute(set.address(), (address, old) -> set.driver());
        } else if (write instanceof HostWrite.Unbind unbind) {
            drivers.put(unbind.address(), null);
        } else if (write instanceof HostWrite.Bind bind) {
            drivers.put(bind.address(), bind.driver());
        } else if (write instanceof HostWrite.Switch turn && !turn.on()) {
            processes.removeIf(process -> turn.user().name().equals(process.unit()));
        }
    }

    @Override
    public void reboot() {
        rebootRequests++;
        lastReboot = new Writes.Result(now, rebootError, false);
    }
}
