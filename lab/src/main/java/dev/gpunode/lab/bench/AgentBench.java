package dev.gpunode.lab.bench;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.local.LabNode;
import dev.gpunode.lab.simulator.host.CardModel;
import dev.gpunode.lab.simulator.host.Hardware;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * Measures one agent that moves 8 GPUs between containers, passthrough and vGPUs, on a host with 256 virtual functions
 * and 5,000 processes.
 */
record AgentBench(BenchLab rig, Figures figures, int shrink) {
    static final List<String> KEYS = List.of("agentMiB", "agentRestartCpuSeconds", "agentIdlePercent");

    private static final int PROCESSES = 5000;
    private static final int DESCRIPTORS = 10;
    private static final int MAPPINGS = 100;
    private static final int RESTARTS = 3;

    /** One whole round of the health checks, of which the queries of nvidia-smi are the rarest. */
    private static final Duration IDLE = Duration.ofMinutes(2);

    void run() {
        rig.createMachinesPolicy();
        var node = rig.addNode(
                "large",
                BenchLab.eightGpus().withModel(CardModel.L40S).with(Hardware.Trait.VENDOR_VFIO),
                BenchLab.CONTAINERS);
        crowd(node.host().root());
        rig.await(node, BenchLab.CONTAINERS, Reason.CONVERGED);
        rig.move(node, BenchLab.MACHINES);
        rig.createPolicy(
                "divided",
                Map.of(
                        "workload",
                        "Vgpu",
                        "priority",
                        2,
                        "vgpu",
                        Map.of("L40S-24Q", 2),
                        "vgpuManager",
                        Map.of("image", "registry.example.com/vgpu-manager", "version", "580.105.06")));
        rig.move(node, "divided");
        if (figures.wants("agentMiB")) {
            figures.put("agentMiB", Usage.of(node.agentPid()).peakMiB());
        }
        if (figures.wants("agentIdlePercent")) {
            rig.awaitQuiet();
            var idle = IDLE.dividedBy(shrink);
            figures.put(
                    "agentIdlePercent",
                    100 * Usage.of(node.agentPid()).cpuSecondsFor(() -> BenchLab.rest(idle)) / idle.toSeconds());
        }
        if (figures.wants("agentRestartCpuSeconds")) {
            figures.put(
                    "agentRestartCpuSeconds",
                    BenchLab.median(IntStream.range(0, RESTARTS)
                            .mapToObj(round -> restart(node))
                            .toList()));
        }
    }

    /** An agent is ready once it has filled its caches, read the host and decided. */
    private double restart(LabNode node) {
        node.killAgent();
        return Usage.of(rig.lab.awaitReady(node).agentPid()).cpuSeconds();
    }

    /** Adds processes that hold no GPU. They share one directory, which saves time in the lab and none in the agent. */
    private static void crowd(Path root) {
        try {
            var process = Files.createDirectories(root.resolve("proc/crowd/fd")).resolveSibling("");
            Files.writeString(process.resolve("comm"), "worker\n");
            Files.writeString(process.resolve("cgroup"), "0::/system.slice/worker.service\n");
            Files.writeString(
                    process.resolve("maps"),
                    "7f0000000000-7f0000001000 r-xp 00000000 103:02 900        /usr/lib/x86_64-linux-gnu/libc.so.6\n"
                            .repeat(MAPPINGS));
            for (int fd = 0; fd < DESCRIPTORS; fd++) {
                Files.createSymbolicLink(process.resolve("fd/" + fd), Path.of("socket:[" + fd + "]"));
            }
            for (int pid = 0; pid < PROCESSES; pid++) {
                Files.createSymbolicLink(root.resolve("proc/" + (1_000_000 + pid)), Path.of("crowd"));
            }
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot add processes to " + root, e);
        }
    }
}
