package dev.gpunode.lab.simulator.host;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;

/** The listings of {@code nvidia-smi}. */
final class SmiTables {
    private SmiTables() {}

    /** With a domain of eight digits, in upper case. */
    static String address(Device gpu) {
        return "0000" + gpu.address().toUpperCase(Locale.ROOT);
    }

    static Outcome devices(List<Device> gpus) {
        var lines = new ArrayList<String>();
        for (var gpu : gpus) {
            var product = GpuProduct.of(gpu.function.device()).name();
            lines.add("GPU %d: %s (UUID: %s)".formatted(gpus.indexOf(gpu), product, Gpu.uuidAt(gpu.address())));
            var devices = gpu.computeInstances();
            devices.forEach(device -> lines.add("  MIG %-11s Device %2d: (UUID: %s)"
                    .formatted(device.profile.name(), devices.indexOf(device), device.uuid(gpu))));
        }
        return Outcome.printed(0, lines);
    }

    static Outcome links(int index, Device gpu, boolean connected) {
        var heading = "GPU %d: %s (UUID: %s)"
                .formatted(index, GpuProduct.of(gpu.function.device()).name(), Gpu.uuidAt(gpu.address()));
        var state = connected ? "25.781 GB/s" : "<inactive>";
        return Outcome.printed(0, List.of(heading, "\t Link 0: " + state, "\t Link 1: " + state));
    }

    static Outcome profiles(int index, Device gpu) {
        var rows = Mig.profiles(gpu).stream()
                .map(profile -> List.of(
                        "%3d  MIG %-13s %2d     %d/%d        %-10.2f No     %-3d    %d     0"
                                .formatted(
                                        index,
                                        profile.name(),
                                        profile.id(),
                                        Mig.free(gpu, profile),
                                        profile.most(),
                                        profile.gigabytes() - 0.25,
                                        14 * profile.slices(),
                                        profile.decoders()),
                        "%61d     0     0".formatted(profile.slices())));
        return table(
                List.of(
                        "GPU instance profiles:",
                        "GPU   Name             ID    Instances   Memory     P2P    SM    DEC   ENC ",
                        "                             Free/Total   GiB              CE    JPEG  OFA"),
                rows.toList());
    }

    static Outcome placements(int index, Device gpu) {
        var lines = Mig.profiles(gpu).stream()
                .map(profile -> "GPU %2d Profile ID %2d %s: {%s}:%d"
                        .formatted(
                                index,
                                profile.id(),
                                profile.starts().size() == 1 ? "Placement " : "Placements",
                                profile.starts().stream().map(String::valueOf).collect(Collectors.joining(",")),
                                profile.size()));
        return Outcome.printed(0, lines.toList());
    }

    static Outcome gpuInstances(int index, Device gpu) {
        if (gpu.instances.isEmpty()) {
            return Outcome.printed(6, "No GPU instances found: Not Found");
        }
        var rows = gpu.instances.stream()
                .map(instance -> List.of("%3d  MIG %-15s %2d       %2d          %d:%d"
                        .formatted(
                                index,
                                instance.profile.name(),
                                instance.profile.id(),
                                instance.id(),
                                instance.start,
                                instance.profile.size())));
        return table(
                List.of(
                        "GPU instances:",
                        "GPU   Name             Profile  Instance   Placement ",
                        "                         ID       ID       Start:Size"),
                rows.toList());
    }

    static Outcome computeInstances(int index, Device gpu) {
        if (gpu.computeInstances().isEmpty()) {
            return Outcome.printed(6, "No compute instances found: Not Found");
        }
        var rows = gpu.computeInstances().stream()
                .map(instance -> List.of("%3d     %2d       MIG %-15s %2d         0          0:%d"
                        .formatted(
                                index,
                                instance.id(),
                                instance.profile.name(),
                                Math.min(instance.profile.slices() - 1, 4),
                                instance.profile.slices())));
        return table(
                List.of(
                        "Compute instances:",
                        "GPU     GPU       Name             Profile   Instance   Placement ",
                        "      Instance                       ID        ID       Start:Size",
                        "        ID"),
                rows.toList());
    }

    static Outcome vgpuTypes(Device gpu) {
        var lines = new ArrayList<>(List.of("GPU " + address(gpu)));
        for (var type : gpu.model.map(CardModel::types).orElse(List.of())) {
            lines.add("    %-38s: 0x%x".formatted("vGPU Type ID", type.id()));
            lines.add(field("Name", type.name()));
            lines.add(field("Class", type.name().endsWith("C") ? "Compute" : "Quadro"));
            lines.add(field(
                    "GPU Instance Profile ID",
                    type.backing().map(profile -> String.valueOf(profile.id())).orElse("N/A")));
            lines.add(field("Max Instances", type.most()));
            lines.add(field("Max Instances Per VM", 1));
            lines.add(field("Max Instances Per GI", type.backing().isPresent() ? type.perInstance() : "N/A"));
            lines.add(field("FB Memory", type.gigabytes() * 1024 + " MiB"));
        }
        return Outcome.printed(0, lines);
    }

    private static String field(String name, Object value) {
        return "        %-34s: %s".formatted(name, value);
    }

    /** The second line of the heading sets the width. */
    private static Outcome table(List<String> heading, List<List<String>> rows) {
        int width = heading.get(1).length();
        UnaryOperator<String> framed = text -> "| " + text + " ".repeat(Math.max(0, width - text.length())) + " |";
        var rule = "+" + "-".repeat(width + 2) + "+";
        var lines = new ArrayList<>(List.of(rule));
        heading.stream().map(framed).forEach(lines::add);
        lines.add("|" + "=".repeat(width + 2) + "|");
        for (var row : rows) {
            row.stream().map(framed).forEach(lines::add);
            lines.add(rule);
        }
        return Outcome.printed(0, lines);
    }
}
