package dev.gpunode.agent.host;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.nvidia.SmiOutput;
import dev.gpunode.core.nvidia.VgpuType;
import dev.gpunode.core.plan.HostWrite;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Adds to a host what only nvidia-smi knows. Each run wakes a GPU and takes a while, so an answer is kept until the GPU
 * shows a change, the agent writes to it, or the answer is old.
 */
public final class SmiReader {
    private static final Duration KEPT = Duration.ofMinutes(5);
    private static final Duration KEPT_AFTER_FAILURE = Duration.ofSeconds(10);

    private final HostFiles files;
    private final SmiGuard guard;
    private final Map<PciAddress, Answer> answers = new HashMap<>();

    /**
     * What nvidia-smi said of one GPU.
     *
     * @param sign what the GPU looked like without nvidia-smi when it was asked
     * @param types none if the GPU was not asked for them
     */
    private record Answer(
            List<Object> sign,
            Instant until,
            Mig mig,
            List<VgpuType> types,
            @Nullable String problem) {
        boolean hung() {
            return mig instanceof Mig.Unreadable unreadable && unreadable.hung();
        }
    }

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
            var named = String.join(" ", tool.arguments());
            answers.replaceAll((gpu, old) -> gpu.equals(tool.gpu()) || named.contains(gpu.toString())
                    ? new Answer(List.of(), old.until, old.mig, old.types, old.problem)
                    : old);
        }
    }

    /** While a write is in flight nothing is run, as an open GPU could fail it, and the last answers stand. */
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
            var answer = writing ? answers.get(gpu.address()) : current(root.get(), gpu, host, now);
            if (answer != null) {
                answers.put(gpu.address(), answer);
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
        var sign = signOf(gpu, host);
        var old = Optional.ofNullable(answers.get(gpu.address())).filter(answer -> answer.sign.equals(sign));
        if (old.isPresent() && !now.isAfter(old.get().until)) {
            return old.get();
        }
        try {
            var answer = ask(guard.about(gpu.address(), root, sign), gpu, host, sign, now);
            guard.endTurn(gpu.address());
            return answer;
        } catch (SmiGuard.NoAnswer e) {
            // An answer that is merely old stands until its GPU has its turn.
            var problem = String.valueOf(e.getMessage());
            return old.filter(answer -> e.wasPutOff() && !answer.hung())
                    .orElse(new Answer(
                            sign,
                            Instant.MIN,
                            new Mig.Unreadable(problem, true),
                            List.of(),
                            isVendorVfio(gpu, host) ? problem : null));
        }
    }

    private static Answer ask(SmiGuard.Queries smi, PciFunction gpu, Host host, List<Object> sign, Instant now)
            throws InterruptedException, SmiGuard.NoAnswer {
        var mig = mig(smi, gpu);
        boolean mayBackVgpus = mig instanceof Mig.Capable && host.modules().containsKey(Nvidia.VGPU_MODULE);
        try {
            var types = mayBackVgpus || isVendorVfio(gpu, host)
                    ? SmiOutput.vgpuTypes(
                            smi.run("vgpu", "-s", "-v", "-i", gpu.address().toString()))
                    : List.<VgpuType>of();
            var until = mig instanceof Mig.Incapable
                    ? Instant.MAX
                    : now.plus(mig instanceof Mig.Unreadable ? KEPT_AFTER_FAILURE : KEPT);
            return new Answer(sign, until, mig, types, null);
        } catch (IllegalArgumentException e) {
            return new Answer(sign, now.plus(KEPT_AFTER_FAILURE), mig, List.of(), String.valueOf(e.getMessage()));
        }
    }

    private static Mig mig(SmiGuard.Queries smi, PciFunction gpu) throws InterruptedException, SmiGuard.NoAnswer {
        var address = gpu.address().toString();
        try {
            var mode = SmiOutput.mode(smi.run(
                            "-i", address, "--query-gpu=mig.mode.current,mig.mode.pending", "--format=csv,noheader"))
                    .orElse(null);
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
            return new Mig.Unreadable(String.valueOf(e.getMessage()));
        }
    }

    private static boolean isVendorVfio(PciFunction gpu, Host host) {
        return host.vgpusOf(gpu).kind() == GpuInfo.Kind.VENDOR_VFIO;
    }

    /** The driver has a directory for each instance. */
    private List<Object> signOf(PciFunction gpu, Host host) {
        var instances = gpu.nodes().stream()
                .filter(Nvidia::isGpuNode)
                .map(Nvidia::migDirectoryOf)
                .map(directory -> files.list(directory).stream()
                        .map(name -> name + (name.startsWith("gi") ? files.list(directory + "/" + name) : ""))
                        .toList())
                .flatMap(Collection::stream)
                .toList();
        var vgpus = host.vgpusOf(gpu);
        return List.of(
                host.bootId(),
                gpu.id(),
                vgpus.functions(),
                String.valueOf(vgpus.kind()),
                host.modules().containsKey(Nvidia.VGPU_MODULE),
                String.valueOf(host.driverVersion()),
                String.valueOf(host.container().started()),
                instances);
    }
}
