package dev.gpunode.lab.simulator.host;

import java.util.stream.Stream;

/**
 * What NVML says about a model of GPU.
 *
 * @param memory in MiB
 * @param major the compute capability, with {@code minor}
 * @param graphics whether the GPU is a VGA controller, and not a 3D controller
 */
public record GpuProduct(String name, int memory, int major, int minor, boolean migCapable, boolean graphics) {
    /** A card of any other device ID is the presets' own. */
    private static final GpuProduct QUADRO = new GpuProduct("Quadro RTX 4000", 8192, 7, 5, false, true);

    public String architecture() {
        return switch (major) {
            case 7 -> minor < 5 ? "Volta" : "Turing";
            case 8 -> minor < 9 ? "Ampere" : "Ada Lovelace";
            case 9 -> "Hopper";
            default -> "Blackwell";
        };
    }

    static GpuProduct of(int deviceId) {
        var known = Stream.of(CardModel.values()).filter(model -> model.deviceId == deviceId);
        return known.findFirst().map(GpuProduct::of).orElse(QUADRO);
    }

    private static GpuProduct of(CardModel model) {
        return switch (model) {
            case T4 -> new GpuProduct(model.product, 15_360, 7, 5, false, false);
            case L40, L40S -> new GpuProduct(model.product, 46_068, 8, 9, false, false);
            case A100 -> new GpuProduct(model.product, 40_960, 8, 0, true, false);
            case H100 -> new GpuProduct(model.product, 81_559, 9, 0, true, false);
            case RTX_PRO_6000 -> new GpuProduct(model.product, 97_887, 12, 0, true, false);
        };
    }
}
