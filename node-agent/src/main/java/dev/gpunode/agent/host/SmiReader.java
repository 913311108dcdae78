package dev.gpunode.agent.host;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.nvidia.SmiOutput;
import dev.gpunode.core.nvidia.VgpuType;
import dev.gpunode.core.plan.step.HostWrite;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Adds to a host what only nvidia-smi knows. Each run wakes a GPU and is slow. So an answer is cached until the GPU shows a
 * change, the agent writes to it, or the answer expires.
 */
public final class SmiReader {
    private static final Duration CACHE_TIME = Duration.ofMinutes(5);
    private static final Duration CACHE_TIME_AFTER_FAILURE = Duration.ofSeconds(10);

    private final HostFiles files;
    private final SmiGuard guard;
    private final Map<PciAddress, Answer> answers = new HashMap<>();
    private final Set<PciAddress> changedByUs = new HashSet<>();

    /** What can be seen of a GPU without nvidia-smi. When it changes, the cached answer is out of date. */
    record Fingerprint(
            String bootId,
            DeviceId id,
            int functions,
            GpuInfo.@Nullable Kind kind,
            boolean vgpuManager,
            @Nullable String driverVersion,
            @Nullable String container,
            List<String> instances) {}

    /**
     * What nvidia-smi said about one GPU.
     *
     * @param types none if the GPU was not asked for its vGPU types
     * @param problem why the types could not be read
     */
    private record Answer(
            Fingerprint fingerprint,
            Instant until,
            Mig mig,
            List<VgpuType> types,
            @Nullable String problem) {}

    public SmiReader(HostFiles files, Smi smi) {
        this(files, new SmiGuard(smi, System::nanoTime));
    }

    SmiReader(HostFiles files, SmiGuard guard) {
        this.files = files;
        this.guard = guard;
    }

    /** Must be called before each write. */
    public void expect(HostWrite write) {
        if (write instanceof HostWrite.RunTool tool) {
            guard.forgetAll();
            // One reset can name several GPUs.
            var arguments = String.join(" ", tool.arguments());
            changedByUs.add(tool.gpu());
            answers.keySet().stream()
                    .filter(gpu -> arguments.contains(gpu.toString()))
                    .forEach(changedByUs::add);
        }
    }

    /** While a write is running, the last answers are used. nvidia-smi opens the GPU, which could make the write fail. */
    public Host complete(Host host, boolean writing, Instant now) throws InterruptedException {
        var vgpus = new TreeMap<>(host.vgpus());
        var mig = new TreeMap<PciAddress, Mig>();
        guard.startReading(now);
        for (var gpu : guard.inOrder(host.gpus())) {
            var root = host.toolsFor(gpu);
            if (root.isEmpty() || !(isVendorVfio(gpu, host) || MigProfile.mayExistOn(gpu.id()))) {
                answers.remove(gpu.address());
                continue;
            }
            if (!writing) {
                answers.put(gpu.address(), current(root.get(), gpu, host, now));
                changedByUs.remove(gpu.address());
            }
            var answer = answers.get(gpu.address());
            if (answer != null) {
                mig.put(gpu.address(), answer.mig);
                if (answer.problem != null) {
                    vgpus.put(gpu.address(), host.vgpusOf(gpu).withProblem(answer.problem));
                } else if (!answer.types.isEmpty()) {
                    vgpus.put(gpu.address(), host.vgpusOf(gpu).withAllTypes(answer.types));
                }
            }
        }
        return host.with(vgpus, mig);
    }

    private Answer current(String root, PciFunction gpu, Host host, Instant now) throws InterruptedException {
        var fingerprint = fingerprint(gpu, host);
        var cached = changedByUs.contains(gpu.address()) ? null : answers.get(gpu.address());
        var old = cached != null && cached.fingerprint.equals(fingerprint) ? cached : null;
        if (old != null && !now.isAfter(old.until)) {
            return old;
        }
        try {
            var answer = ask(guard.about(gpu.address(), root, fingerprint), gpu, host, now);
            guard.endTurn(gpu.address());
            return answer;
        } catch (SmiGuard.NoAnswer e) {
            // An answer that has only expired is used until its GPU gets its turn.
            if (old != null && e.postponed && !(old.mig instanceof Mig.Unreadable unreadable && unreadable.hung())) {
                return old;
            }
            var problem = String.valueOf(e.getMessage());
            var mig = new Mig.Unreadable(problem, true);
            return new Answer(fingerprint, Instant.MIN, mig, List.of(), isVendorVfio(gpu, host) ? problem : null);
        }
    }

    private static Answer ask(SmiGuard.Queries smi, PciFunction gpu, Host host, Instant now)
            throws InterruptedException, SmiGuard.NoAnswer {
        var mig = mig(smi, gpu);
        boolean hasTypes = isVendorVfio(gpu, host) || (mig instanceof Mig.Capable && smi.fingerprint.vgpuManager);
        var retryAt = now.plus(CACHE_TIME_AFTER_FAILURE);
        try {
            var address = gpu.address().toString();
            var types =
                    hasTypes ? SmiOutput.vgpuTypes(smi.run("vgpu", "-s", "-v", "-i", address)) : List.<VgpuType>of();
            var until = mig instanceof Mig.Incapable ? Instant.MAX : now.plus(CACHE_TIME);
            return new Answer(smi.fingerprint, mig instanceof Mig.Unreadable ? retryAt : until, mig, types, null);
        } catch (IllegalArgumentException e) {
            return new Answer(smi.fingerprint, retryAt, mig, List.of(), String.valueOf(e.getMessage()));
        }
    }

    private static Mig mig(SmiGuard.Queries smi, PciFunction gpu) throws InterruptedException, SmiGuard.NoAnswer {
        var address = gpu.address().toString();
        try {
            var modes =
                    smi.run("-i", address, "--query-gpu=mig.mode.current,mig.mode.pending", "--format=csv,noheader");
            var mode = SmiOutput.mode(modes).orElse(null);
            if (mode == null) {
                return new Mig.Incapable();
            }
            if (!mode.current()) {
                return new Mig.Capable(false, mode.pending(), List.of(), List.of(), Set.of());
            }
            return new Mig.Capable(
                    true,
                    mode.pending(),
                    SmiOutput.profiles(smi.run("mig", "-i", address, "-lgip"), smi.run("mig", "-i", address, "-lgipp")),
                    SmiOutput.instances(smi.run("mig", "-i", address, "-lgi"), smi.run("mig", "-i", address, "-lci")),
                    SmiOutput.migDevices(smi.run("-L"), String.valueOf(gpu.uuid())));
        } catch (IllegalArgumentException e) {
            return new Mig.Unreadable(String.valueOf(e.getMessage()), false);
        }
    }

    private static boolean isVendorVfio(PciFunction gpu, Host host) {
        return host.vgpusOf(gpu).kind() == GpuInfo.Kind.VENDOR_VFIO;
    }

    /** The driver has a directory for each MIG instance. */
    private Fingerprint fingerprint(PciFunction gpu, Host host) {
        var instances = gpu.nodes().stream()
                .filter(Nvidia::isGpuNode)
                .flatMap(node -> files.children(Nvidia.migDirectoryOf(node)))
                .map(path -> path.contains("/mig/gi") ? path + files.list(path) : path);
        var vgpus = host.vgpusOf(gpu);
        return new Fingerprint(
                host.bootId(),
                gpu.id(),
                vgpus.functions(),
                vgpus.kind(),
                host.modules().containsKey(Nvidia.VGPU_MODULE),
                host.driverVersion(),
                host.container().started(),
                instances.toList());
    }
}
