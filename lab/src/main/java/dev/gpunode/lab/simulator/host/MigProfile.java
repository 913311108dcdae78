package dev.gpunode.lab.simulator.host;

import java.util.List;

/**
 * A shape of GPU instance.
 *
 * @param slices how many of the card's compute slices it takes
 * @param size how many of its memory slices
 * @param starts the memory slices at which it may begin
 * @param decoders how many of the card's video decoders it takes
 */
record MigProfile(
        int id, String name, int gigabytes, int slices, int size, int most, List<Integer> starts, int decoders) {
    static final int COMPUTE_SLICES = 7;

    /**
     * Some profiles of an RTX PRO 6000, which has four compute slices and twelve memory slices. Source: the output of
     * {@code mig -lgip} in GoogleCloudPlatform/container-engine-accelerators, pull request 564.
     */
    static List<MigProfile> rtxPro6000() {
        var quarters = List.of(0, 3, 6, 9);
        return List.of(
                new MigProfile(14, "1g.24gb", 24, 1, 3, 4, quarters, 1),
                new MigProfile(47, "1g.24gb+gfx", 24, 1, 3, 4, quarters, 1),
                new MigProfile(65, "1g.24gb+me.all", 24, 1, 3, 1, quarters, 4),
                new MigProfile(67, "1g.24gb-me", 24, 1, 3, 4, quarters, 0),
                new MigProfile(35, "2g.48gb+gfx", 48, 2, 6, 2, List.of(0, 6), 2),
                new MigProfile(0, "4g.96gb", 96, 4, 12, 1, List.of(0), 4));
    }

    /** The profiles of an A100 or H100 whose memory slices have that many gigabytes. */
    static List<MigProfile> family(int unit) {
        var anywhere = List.of(0, 1, 2, 3, 4, 5, 6);
        return List.of(
                of(19, 1, 1, unit, anywhere),
                new MigProfile(20, "1g." + unit + "gb+me", unit, 1, 1, 1, anywhere, 1),
                of(15, 1, 2, unit, List.of(0, 2, 4, 6)),
                of(14, 2, 2, unit, List.of(0, 2, 4)),
                of(9, 3, 4, unit, List.of(0, 4)),
                of(5, 4, 4, unit, List.of(0)),
                of(0, 7, 8, unit, List.of(0)));
    }

    private static MigProfile of(int id, int slices, int size, int unit, List<Integer> starts) {
        var name = slices + "g." + size * unit + "gb";
        return new MigProfile(id, name, size * unit, slices, size, starts.size(), starts, size / 2);
    }
}
