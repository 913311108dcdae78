package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.simulator.host.Fingerprint.mix;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.gpunode.agent.health.PcieReader;
import dev.gpunode.agent.host.HostFiles;
import dev.gpunode.agent.host.HostObserver;
import dev.gpunode.agent.host.HostReader;
import dev.gpunode.agent.host.Smi;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.health.HealthReading.ResetReceipt;
import dev.gpunode.core.health.PcieErrors;
import dev.gpunode.core.host.Allocation;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.stored.Stored;
import dev.gpunode.lab.simulator.host.MemoryHost;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * A cache in front of the real {@link HostReader}. Each part of a reading is cached under the part of the host's state that it depends on,
 * and the cache is shared by all hosts. An audited run also calls the real reader every time, and fails if the results differ.
 */
final class RememberingReader implements HostObserver, Smi {
    private static final String UNATTENDED = AgentCheckpoint.DIRECTORY + "/unattended";

    private static final Map<Long, Host> BY_DEVICES = new ConcurrentHashMap<>();
    private static final Map<Long, Host> BY_MODULES = new ConcurrentHashMap<>();
    private static final Map<Long, Host> BY_DRIVER_FILES = new ConcurrentHashMap<>();
    private static final Map<Long, Host> BY_DEVICE_FILES = new ConcurrentHashMap<>();
    private static final Map<Long, Host> BY_OTHER_FILES = new ConcurrentHashMap<>();
    private static final Map<Long, DeviceUsage> OVERRIDES = new ConcurrentHashMap<>();
    private static final Map<Long, Optional<HostProcess>> PROCESSES = new ConcurrentHashMap<>();
    private static final Map<String, Map<String, Set<Allocation>>> ALLOCATIONS = new ConcurrentHashMap<>();
    private static final Map<Long, PcieErrors> PCIE_ERRORS = new ConcurrentHashMap<>();
    private static final Map<Long, String> ANSWERS = new ConcurrentHashMap<>();

    private static final LoadingCache<String, Stored<AgentCheckpoint>> INITIAL_STATE_FILES =
            Caffeine.newBuilder().maximumSize(2048).executor(Runnable::run).build(AgentCheckpoint::read);

    private final MemoryHost host;
    private final HostReader reader;
    private final PcieReader pcie;
    private final boolean audited;
    private int readAt = -1;
    private Host lastRead;
    private int inspectedAt = -1;
    private DeviceUsage lastInspection;
    private int hashedAt = -1;
    private long modules;
    private long mounts;
    private int healthHashedAt = -1;
    private long health;
    private String checkpointText = "";
    private Stored<AgentCheckpoint> checkpoint;

    RememberingReader(MemoryHost host, HostFiles files, boolean audited) {
        this.host = host;
        this.reader = new HostReader(files);
        this.pcie = new PcieReader(files);
        this.audited = audited;
    }

    /** No policy of the sweep sets hostPaths. */
    @Override
    public Host read(HostPaths paths) {
        if (readAt != host.changes()) {
            lastRead = audit(recall(paths), () -> reader.read(paths));
            readAt = host.changes();
        }
        return lastRead;
    }

    private Host recall(HostPaths paths) {
        if (hashedAt != host.kernelChanges()) {
            modules = host.moduleState();
            mounts = host.mountState();
            hashedAt = host.kernelChanges();
        }
        long driverFiles = mounts;
        long otherFiles = host.hardwareState();
        for (var file : host.files().headMap("var/").entrySet()) {
            // The agent's loop reads these files itself.
            if (file.getKey().equals(Programs.FEATURES) || file.getKey().equals(ResetReceipt.PATH)) {
                continue;
            }
            long hash = mix(file.getKey().hashCode(), file.getValue().hashCode());
            if (file.getKey().startsWith("etc/")
                    || file.getKey().startsWith("run/mellanox/")
                    || (file.getKey().startsWith(Programs.VALIDATIONS)
                            && !file.getKey().contains("/."))) {
                otherFiles = mix(otherFiles, hash);
            } else {
                boolean namesLiveProcess = file.getKey().endsWith(".started")
                        && host.isRunning(Integer.parseInt(file.getValue().split(" ", -1)[0]));
                driverFiles = mix(driverFiles, namesLiveProcess ? ~hash : hash);
            }
        }
        otherFiles = mix(otherFiles, Objects.hashCode(host.files().get(UNATTENDED)));
        Function<Long, Host> real = key -> reader.read(paths);
        var devices = BY_DEVICES.computeIfAbsent(host.deviceState(), real);
        var loaded = BY_MODULES.computeIfAbsent(modules, real);
        var software = BY_OTHER_FILES.computeIfAbsent(otherFiles, real);
        return new Host(
                host.bootId(),
                devices.functions(),
                devices.drivers(),
                loaded.modules(),
                devices.vfioInstalled(),
                loaded.driverVersion(),
                software.installed(),
                BY_DRIVER_FILES.computeIfAbsent(driverFiles, real).container(),
                software.markers(),
                BY_DEVICE_FILES
                        .computeIfAbsent(mix(mix(host.deviceState(), modules), driverFiles), real)
                        .deviceFiles(),
                devices.console(),
                devices.vgpus(),
                devices.mig(),
                devices.fabric().exists() ? reader.read(paths).fabric() : devices.fabric());
    }

    @Override
    public DeviceUsage inspect(Host seen, HostPaths paths) {
        if (inspectedAt != host.changes()) {
            Supplier<DeviceUsage> real = () -> reader.inspect(seen, paths);
            var processes = new ArrayList<HostProcess>();
            host.processStates()
                    .forEach((pid, state) -> PROCESSES
                            .computeIfAbsent(
                                    state,
                                    same -> real.get().processes().stream()
                                            .filter(found -> found.pid() == pid)
                                            .findFirst())
                            .ifPresent(processes::add));
            processes.sort(Comparator.comparing(process -> String.valueOf(process.pid())));
            var devices = OVERRIDES.computeIfAbsent(host.deviceState(), same -> real.get());
            var allocations = ALLOCATIONS.computeIfAbsent(
                    host.files().getOrDefault(Devices.CHECKPOINT, ""),
                    same -> real.get().allocations());
            lastInspection =
                    audit(new DeviceUsage(processes, 0, devices.overrides(), devices.unbindLocks(), allocations), real);
            inspectedAt = host.changes();
        }
        return lastInspection;
    }

    @Override
    public Stored<AgentCheckpoint> checkpoint() {
        var text = host.files().get(AgentCheckpoint.PATH);
        if (!Objects.equals(text, checkpointText)) {
            // Runs begin with the same few recorded files.
            var read = checkpoint == null && text != null ? INITIAL_STATE_FILES.get(text) : reader.checkpoint();
            checkpoint = audit(read, () -> AgentCheckpoint.FORMAT.read(text));
            checkpointText = text;
        }
        return checkpoint;
    }

    @Override
    public String ask(String driverRoot, List<String> arguments) {
        Supplier<String> real = () -> host.ask(driverRoot.equals(ResolvedStack.MANAGED_DRIVER_ROOT), arguments);
        long key = mix(mix(healthState(), host.hasDriverRoot() ? 1 : 0), arguments.hashCode());
        return audit(ANSWERS.computeIfAbsent(key, same -> real.get()), real);
    }

    PcieErrors pcieErrors(List<PciFunction> gpus) {
        return audit(PCIE_ERRORS.computeIfAbsent(healthState(), same -> pcie.read(gpus)), () -> pcie.read(gpus));
    }

    private long healthState() {
        if (healthHashedAt != host.kernelChanges()) {
            health = mix(host.deviceState(), host.healthState());
            healthHashedAt = host.kernelChanges();
        }
        return health;
    }

    private <T> T audit(T remembered, Supplier<T> real) {
        Violation.unless(
                !audited || remembered.equals(real.get()),
                "the sweep's own memory",
                () -> "remembered " + remembered + ", but read " + real.get());
        return remembered;
    }
}
