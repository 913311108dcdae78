package dev.gpunode.core.nvidia;

import dev.gpunode.api.hardware.DeviceId;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.IntFunction;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * A kind of GPU instance.
 *
 * @param most the maximum number of instances on an empty GPU
 * @param starts the memory slices at which an instance may begin
 * @param size how many memory slices an instance takes
 * @param engines the media engines that an instance takes
 */
public record MigProfile(String name, int id, int most, List<Integer> starts, int size, Engines engines) {
    private static final List<Integer> EVERY_SLICE = List.of(0, 1, 2, 3, 4, 5, 6);
    private static final Pattern VARIANT = Pattern.compile("[+-].*");
    private static final Pattern PREFIX = Pattern.compile("^(nvidia\\.com/)?mig[ -]+");

    /** No two instances share one of these. The columns DEC, ENC, JPEG and OFA of {@code nvidia-smi mig -lgip}. */
    public record Engines(int decoders, int encoders, int jpeg, int opticalFlow) {
        public static final Engines NONE = new Engines(0, 0, 0, 0);

        public Engines plus(int count, Engines each) {
            return new Engines(
                    decoders + count * each.decoders,
                    encoders + count * each.encoders,
                    jpeg + count * each.jpeg,
                    opticalFlow + count * each.opticalFlow);
        }

        public Engines max(Engines other) {
            return new Engines(
                    Math.max(decoders, other.decoders),
                    Math.max(encoders, other.encoders),
                    Math.max(jpeg, other.jpeg),
                    Math.max(opticalFlow, other.opticalFlow));
        }
    }

    /** A GPU lists its profiles only while MIG is on. For these models, a policy can be validated before that. */
    public static List<MigProfile> knownFor(DeviceId card) {
        return switch (card.vendor() == DeviceId.NVIDIA ? card.device() : 0) {
            case 0x20b0, 0x20b1, 0x20f1 -> sevenSlices(false, 5, 10, 20, 40);
            case 0x20b2, 0x20b5 -> sevenSlices(false, 10, 20, 40, 80);
            case 0x2330, 0x2331 -> sevenSlices(true, 10, 20, 40, 80);
            case 0x2321 -> sevenSlices(true, 12, 24, 47, 94);
            case 0x2335, 0x233b -> sevenSlices(true, 18, 35, 71, 141);
            case 0x20b7 -> a30();
            case 0x2bb5 -> rtxPro6000();
            default -> List.of();
        };
    }

    /** The A100, A800 and A30 keep their MIG mode without a driver and across a reboot. They change it only at a reset. */
    public static boolean isStoredOn(DeviceId card) {
        return mayExistOn(card) && card.device() <= 0x20ff;
    }

    /** A name without its variant, such as +me. */
    public static String plain(String name) {
        return VARIANT.matcher(name).replaceFirst("");
    }

    /** Device numbers grow with each generation, and MIG came with the A100. */
    public static boolean mayExistOn(DeviceId card) {
        return card.device() >= 0x20b0;
    }

    /** Normalizes a name. It also accepts the forms that nvidia-smi prints and that the device plugin advertises. */
    public static String normal(String name) {
        return PREFIX.matcher(name.strip().toLowerCase(Locale.ROOT)).replaceFirst("");
    }

    public static Map<String, Integer> offered(List<MigProfile> profiles) {
        return profiles.stream().collect(Collectors.toMap(MigProfile::name, MigProfile::most, Math::max, TreeMap::new));
    }

    private static List<MigProfile> sevenSlices(boolean hopper, int eighth, int quarter, int half, int whole) {
        IntFunction<Engines> decoders = count -> new Engines(count, 0, hopper ? count : 0, 0);
        var all = hopper ? new Engines(7, 0, 7, 1) : new Engines(5, 0, 1, 1);
        return List.of(
                new MigProfile("1g." + eighth + "gb", 19, 7, EVERY_SLICE, 1, decoders.apply(hopper ? 1 : 0)),
                new MigProfile("1g." + eighth + "gb+me", 20, 1, EVERY_SLICE, 1, new Engines(1, 0, 1, 1)),
                new MigProfile("1g." + quarter + "gb", 15, 4, List.of(0, 2, 4, 6), 2, decoders.apply(1)),
                new MigProfile("2g." + quarter + "gb", 14, 3, List.of(0, 2, 4), 2, decoders.apply(hopper ? 2 : 1)),
                new MigProfile("3g." + half + "gb", 9, 2, List.of(0, 4), 4, decoders.apply(hopper ? 3 : 2)),
                new MigProfile("4g." + half + "gb", 5, 1, List.of(0), 4, decoders.apply(hopper ? 4 : 2)),
                new MigProfile("7g." + whole + "gb", 0, 1, List.of(0), 8, all));
    }

    private static List<MigProfile> a30() {
        var quarters = List.of(0, 1, 2, 3);
        var halves = List.of(0, 2);
        return List.of(
                new MigProfile("1g.6gb", 14, 4, quarters, 1, new Engines(1, 0, 0, 0)),
                new MigProfile("1g.6gb+me", 21, 1, quarters, 1, new Engines(1, 0, 1, 1)),
                new MigProfile("2g.12gb", 5, 2, halves, 2, new Engines(2, 0, 0, 0)),
                new MigProfile("2g.12gb+me", 6, 1, halves, 2, new Engines(2, 0, 1, 1)),
                new MigProfile("4g.24gb", 0, 1, List.of(0), 4, new Engines(4, 0, 1, 1)));
    }

    private static List<MigProfile> rtxPro6000() {
        var quarters = List.of(0, 3, 6, 9);
        var halves = List.of(0, 6);
        var all = new Engines(4, 4, 4, 1);
        return List.of(
                new MigProfile("1g.24gb", 14, 4, quarters, 3, new Engines(1, 1, 1, 0)),
                new MigProfile("1g.24gb+me", 21, 1, quarters, 3, new Engines(1, 1, 1, 1)),
                new MigProfile("1g.24gb+gfx", 47, 4, quarters, 3, new Engines(1, 1, 1, 0)),
                new MigProfile("1g.24gb+me.all", 65, 1, quarters, 3, all),
                new MigProfile("1g.24gb-me", 67, 4, quarters, 3, Engines.NONE),
                new MigProfile("2g.48gb", 5, 2, halves, 6, new Engines(2, 2, 2, 0)),
                new MigProfile("2g.48gb+gfx", 35, 2, halves, 6, new Engines(2, 2, 2, 0)),
                new MigProfile("2g.48gb+me.all", 64, 1, halves, 6, all),
                new MigProfile("2g.48gb-me", 66, 2, halves, 6, Engines.NONE),
                new MigProfile("4g.96gb", 0, 1, List.of(0), 12, all),
                new MigProfile("4g.96gb+gfx", 32, 1, List.of(0), 12, all));
    }
}
