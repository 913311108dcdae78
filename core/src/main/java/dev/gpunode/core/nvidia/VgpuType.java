package dev.gpunode.core.nvidia;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A kind of vGPU.
 *
 * @param fullName the name in sysfs, such as NVIDIA L40-8Q
 * @param id what identifies the type when a vGPU is created
 * @param most the maximum number of vGPUs on an empty GPU, or 0 if it is unknown
 * @param backing null for a time-sliced type, and for any type until nvidia-smi has described it
 */
public record VgpuType(
        String fullName, String id, int most, @Nullable Backing backing) {
    private static final Pattern ATTRIBUTE = Pattern.compile("(?<=[0-9][ABCQ])(ME|NOME|MEALL|GFX)$");
    private static final Pattern MIG_BACKED = Pattern.compile(".+-[1-7]-[0-9]{1,3}[ABCQ](ME|NOME|MEALL|GFX)?");
    private static final Pattern MEMORY = Pattern.compile("-([0-9]{1,3})[ABCQ][0-9]?$");
    private static final Map<String, String> ATTRIBUTES =
            Map.of("ME", "+me", "NOME", "-me", "MEALL", "+me.all", "GFX", "+gfx");

    /**
     * The MIG instance that a vGPU is on.
     *
     * @param perInstance how many vGPUs share one
     */
    public record Backing(int profileId, int perInstance) {}

    public String name() {
        return fullName.substring(fullName.lastIndexOf(' ') + 1);
    }

    public String brand() {
        return fullName.substring(0, fullName.lastIndexOf(' ') + 1).strip();
    }

    /** The form in which names are compared: no brand, and in upper case. */
    public static String normal(String name) {
        var text = name.strip();
        int start = text.length();
        while (start > 0 && !Character.isWhitespace(text.charAt(start - 1))) {
            start--;
        }
        return text.substring(start).toUpperCase(Locale.ROOT);
    }

    /** NVIDIA puts a number of slices into the name of each MIG-backed type. The name does not tell which profile it needs. */
    public static boolean isNamedAsMigBacked(String name) {
        return MIG_BACKED.matcher(normal(name)).matches();
    }

    /** The type's own profile, or the variant of it that a policy asks for with an attribute that the type's name lacks. */
    public String profileFor(String wantedName, MigProfile own) {
        var wanted = normal(wantedName);
        var attribute = ATTRIBUTE.matcher(wanted);
        return attribute.find() && !wanted.equals(normal(fullName))
                ? MigProfile.plain(own.name()) + ATTRIBUTES.getOrDefault(attribute.group(), "")
                : own.name();
    }

    /** Returns this type with the backing of the described type that has the same name. */
    public VgpuType backedAsIn(List<VgpuType> described) {
        return named(described, normal(fullName))
                .map(same -> new VgpuType(fullName, id, most, same.backing))
                .orElse(this);
    }

    public static Optional<String> memoryOf(String name) {
        return Patterns.firstGroup(MEMORY, normal(name));
    }

    /** An attribute such as ME belongs to the MIG profile, and the kernel may list the type without it. */
    public static Optional<VgpuType> find(List<VgpuType> types, String name) {
        var wanted = normal(name);
        return named(types, wanted)
                .or(() -> named(types, ATTRIBUTE.matcher(wanted).replaceFirst("")));
    }

    private static Optional<VgpuType> named(List<VgpuType> types, String normalName) {
        return types.stream()
                .filter(type -> normal(type.fullName).equals(normalName))
                .findFirst();
    }
}
