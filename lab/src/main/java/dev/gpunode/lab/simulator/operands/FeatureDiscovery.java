package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.kubelet.Program;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;

/** GPU Feature Discovery. It rewrites its file once a minute, and deletes it when it exits. Source: cmd/gpu-feature-discovery in NVIDIA/k8s-device-plugin. */
final class FeatureDiscovery implements Program {
    private static final String FILE = "/etc/kubernetes/node-feature-discovery/features.d/gfd";
    private static final long INTERVAL_MILLIS = 60_000;

    private final SimulatedOperand operand;
    private final PluginConfig config;
    private final Optional<String> file;
    private final String timestamp;
    private final DeviceHolder process;
    private List<Allocatable> described = List.of();
    private long nextRun;

    FeatureDiscovery(SimulatedOperand operand, int pid) {
        this.operand = operand;
        config = PluginConfig.of(operand);
        boolean writesFile =
                !operand.variable("USE_NODE_FEATURE_API").orElse("true").equals("true");
        file = operand.spec
                .onHost(operand.variable("GFD_OUTPUT_FILE").orElse(FILE))
                .filter(path -> writesFile);
        boolean timed = !operand.variable("GFD_NO_TIMESTAMP").orElse("false").equals("true");
        timestamp = timed ? "nvidia.com/gfd.timestamp=" + operand.clock.millis() / 1000 + "\n" : "";
        process = DeviceHolder.nvmlClient(operand.host, pid, operand.podUid, "gpu-feature-discovery");
    }

    /** A run that would write the same text is left out. */
    @Override
    public boolean advance() {
        process.advance();
        var devices = operand.host.allocatables();
        long now = operand.clock.millis();
        if (nextRun != 0 && devices.equals(described)) {
            return true;
        }
        if (now < nextRun) {
            operand.clock.syncAfter(nextRun - now);
            return true;
        }
        var labels = new FeatureLabels(
                        operand.host, config, operand.variable("MIG_STRATEGY").orElse("none"))
                .all();
        var lines = labels.entrySet().stream().map(label -> label.getKey() + "=" + label.getValue() + "\n");
        var text = timestamp + lines.collect(Collectors.joining());
        file.ifPresent(path -> operand.host.write(path, text));
        described = devices;
        nextRun = now + INTERVAL_MILLIS;
        return true;
    }

    @Override
    public void shutDown() {
        file.ifPresent(operand.host::delete);
    }

    @Override
    public void exit() {
        process.exit();
    }
}
