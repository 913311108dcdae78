package dev.gpunode.lab.simulator.operands;

import dev.gpunode.lab.simulator.host.ContainerHost;
import dev.gpunode.lab.simulator.host.Gpu;
import dev.gpunode.lab.simulator.kubelet.Program;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Stream;

/** The DCGM exporter. It reports each field of its counters file for each GPU. The values are those of an idle GPU, or 0. */
final class MetricsExporter implements Program {
    /** Some of the fields of the files that the image has in /etc/dcgm-exporter. */
    private static final List<Counter> BUILT_IN = Counter.allIn("""
            DCGM_FI_DEV_SM_CLOCK, gauge, The SM clock in MHz.
            DCGM_FI_DEV_GPU_TEMP, gauge, The temperature in degrees Celsius.
            DCGM_FI_DEV_POWER_USAGE, gauge, The power in watts.
            DCGM_FI_DEV_GPU_UTIL, gauge, The utilization in percent.
            DCGM_FI_DEV_FB_FREE, gauge, The free memory in MiB.
            DCGM_FI_DEV_FB_USED, gauge, The used memory in MiB.
            DCGM_FI_DEV_PCIE_REPLAY_COUNTER, counter, The number of PCIe retries.
            DCGM_FI_DRIVER_VERSION, label, The version of the driver.
            """);

    private static final Set<String> BUILT_IN_FILES =
            Set.of("/etc/dcgm-exporter/default-counters.csv", "/etc/dcgm-exporter/dcp-metrics-included.csv");

    private final ContainerHost host;
    private final String node;
    private final List<Counter> counters;
    private final DeviceHolder process;

    private record Counter(String field, String type, String help) {
        static List<Counter> allIn(String csv) {
            return csv.lines()
                    .filter(line -> !line.isBlank() && !line.startsWith("#"))
                    .map(Counter::of)
                    .toList();
        }

        /** The real exporter knows each of DCGM's fields by its name. */
        private static Counter of(String line) {
            var columns = Stream.of(line.split(",", -1)).map(String::strip).toList();
            if (columns.size() != 3 || !List.of("gauge", "counter", "label").contains(columns.get(1))) {
                throw new Crash("malformed CSV record: " + line);
            }
            if (!columns.get(0).matches("DCGM_(FI|EXP)_[A-Z0-9_]+")) {
                throw new Crash("could not find DCGM field " + columns.get(0));
            }
            return new Counter(columns.get(0), columns.get(1), columns.get(2));
        }
    }

    MetricsExporter(SimulatedOperand operand, int pid) {
        host = operand.host;
        node = operand.variable("NODE_NAME").orElse("");
        var path = operand.variable("DCGM_EXPORTER_COLLECTORS").orElse("/etc/dcgm-exporter/default-counters.csv");
        var custom = operand.file(path);
        if (custom.isEmpty() && !BUILT_IN_FILES.contains(path)) {
            throw new Crash("open " + path + ": no such file or directory");
        }
        counters = custom.map(Counter::allIn).orElse(BUILT_IN);
        process = DeviceHolder.nvmlClient(host, pid, operand.podUid, "dcgm-exporter");
    }

    @Override
    public boolean advance() {
        return process.advance();
    }

    @Override
    public void exit() {
        process.exit();
    }

    /** The answer to GET /metrics. */
    String metrics() {
        var gpus = host.gpus().stream().filter(gpu -> !gpu.onVfio()).toList();
        var text = new StringBuilder();
        for (var counter : counters) {
            if (!counter.type.equals("label")) {
                text.append(
                        "# HELP %1$s %2$s\n# TYPE %1$s %3$s\n".formatted(counter.field, counter.help, counter.type));
                gpus.forEach(gpu -> text.append("%s{%s} %d\n"
                        .formatted(counter.field, labelsOf(gpu, gpus.indexOf(gpu)), valueOf(counter, gpu))));
            }
        }
        return text.toString();
    }

    private String labelsOf(Gpu gpu, int index) {
        var labels = "gpu=\"%d\",UUID=\"%s\",pci_bus_id=\"0000%s\",device=\"%s\",modelName=\"%s\",Hostname=\"%s\""
                .formatted(
                        index,
                        gpu.uuid(),
                        gpu.address().toUpperCase(Locale.ROOT),
                        gpu.node().substring("/dev/".length()),
                        gpu.product().name(),
                        node);
        boolean withVersion = counters.stream().anyMatch(counter -> counter.field.equals("DCGM_FI_DRIVER_VERSION"));
        return withVersion
                ? labels + ",DCGM_FI_DRIVER_VERSION=\"" + host.driverVersion().orElse("") + "\""
                : labels;
    }

    private static int valueOf(Counter counter, Gpu gpu) {
        return switch (counter.field) {
            case "DCGM_FI_DEV_FB_FREE", "DCGM_FI_DEV_FB_TOTAL" -> gpu.product().memory();
            case "DCGM_FI_DEV_SM_CLOCK" -> 300;
            case "DCGM_FI_DEV_GPU_TEMP" -> 35;
            case "DCGM_FI_DEV_POWER_USAGE" -> 20;
            default -> 0;
        };
    }
}
