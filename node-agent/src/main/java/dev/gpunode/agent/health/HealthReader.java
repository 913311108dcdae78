package dev.gpunode.agent.health;

import dev.gpunode.agent.host.HostFiles;
import dev.gpunode.agent.host.ReceiptFile;
import dev.gpunode.agent.host.Smi;
import dev.gpunode.core.health.HealthReading;
import dev.gpunode.core.health.PcieErrors;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Combines the kernel log, nvidia-smi, the PCIe counters and the receipt of the last reset into one reading. */
public final class HealthReader implements HealthObserver {
    /** Each GPU has about ten such files. During a transition every reading includes them, so that the errors which it causes can be told from later ones. */
    static final Duration PCIE_INTERVAL = Duration.ofSeconds(30);

    private final HostFiles files;
    private final KernelLog log;
    private final Function<List<PciFunction>, PcieErrors> pcieReader;
    private final SmiPoller smi;
    private PcieErrors pcie = PcieErrors.NONE;
    private @Nullable Instant pcieReadAt;

    /** @param executor runs the queries of nvidia-smi */
    public HealthReader(
            HostFiles files,
            KernelLog log,
            Function<List<PciFunction>, PcieErrors> pcieReader,
            Smi smi,
            Executor executor) {
        this.files = files;
        this.log = log;
        this.pcieReader = pcieReader;
        this.smi = new SmiPoller(smi, executor);
    }

    public static HealthReader on(HostFiles files, Smi smi) {
        return new HealthReader(files, KernelLog.on(files), new PcieReader(files)::read, smi, queries -> {
            var thread = new Thread(queries, "nvidia-smi");
            thread.setDaemon(true);
            thread.start();
        });
    }

    @Override
    public void watch(Runnable onChange) {
        log.watch(onChange);
        smi.watch(onChange);
    }

    @Override
    public HealthReading read(Host host, boolean writing, boolean changing, Instant now) throws InterruptedException {
        var logged = log.read();
        smi.update(host, writing, logged.lastAlarm(), now);
        if (changing || pcieReadAt == null || SmiPoller.hasPassed(PCIE_INTERVAL, pcieReadAt, now)) {
            pcie = pcieReader.apply(host.gpus());
            pcieReadAt = now;
        }
        var answers = smi.findings();
        return new HealthReading(
                logged.logged(),
                pcie.counted(),
                pcie.present().isEmpty()
                        ? answers.present()
                        : Stream.concat(answers.present().stream(), pcie.present().stream())
                                .toList(),
                answers.absent(),
                logged.skipped(),
                logged.problem(),
                ReceiptFile.read(files).orElse(null),
                smi.nvLinks(),
                smi.isAwaited());
    }

    @Override
    public boolean ask(Instant now) {
        return smi.ask(now);
    }

    @Override
    public void forgetAnswers() {
        smi.forget();
        pcieReadAt = null;
    }

    @Override
    public DeviceUsage withoutOwnQuery(Supplier<DeviceUsage> scan) {
        boolean asking = smi.isRunning();
        var usage = scan.get();
        if (!asking) {
            return usage;
        }
        var others = usage.processes().stream()
                .filter(process -> !mayBeOwnQuery(process))
                .toList();
        return new DeviceUsage(
                others, usage.hiddenProcesses(), usage.overrides(), usage.unbindLocks(), usage.allocations());
    }

    /** An nvidia-smi belongs to someone else only if it still runs after the scan, and is not a child of the agent. */
    private static boolean mayBeOwnQuery(HostProcess process) {
        return process.command().equals(Nvidia.SMI)
                && ProcessHandle.of(process.pid())
                        .flatMap(ProcessHandle::parent)
                        .map(ProcessHandle.current()::equals)
                        .orElse(true);
    }
}
