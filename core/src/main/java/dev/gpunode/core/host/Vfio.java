package dev.gpunode.core.host;

import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The kernel's VFIO names. */
public final class Vfio {
    public static final String MODULE = "vfio_pci";

    /** How an open or mapped VFIO device shows in /proc. It does not say which device. */
    public static final String ANONYMOUS_DEVICE = "anon_inode:[vfio-device]";

    private static final Pattern MODALIAS = Pattern.compile("(?:vfio_)?pci:(v.*)");

    private Vfio() {}

    /** True for vfio-pci and its variants, as a driver or as a module. */
    public static boolean isDriver(@Nullable String name) {
        return name != null && (name.endsWith("vfio-pci") || name.endsWith(MODULE));
    }

    public static String driverOf(String module) {
        return module.equals(MODULE) ? "vfio-pci" : module;
    }

    public static boolean isNamedNode(String path) {
        return path.startsWith("/dev/vfio/") && !path.equals("/dev/vfio/vfio");
    }

    /** One {@code alias vfio_pci:...} line of modules.alias. */
    public record Alias(String glob, String module) {
        boolean matches(String modalias) {
            var pattern = MODALIAS.matcher(glob);
            var device = MODALIAS.matcher(modalias);
            return pattern.matches()
                    && device.matches()
                    && device.group(1).matches(Pattern.quote(pattern.group(1)).replace("*", "\\E.*\\Q"));
        }
    }

    /** The module whose alias fits the device most closely. */
    public static Optional<String> bestModule(String modalias, List<Alias> aliases) {
        var fitting = aliases.stream().filter(alias -> alias.matches(modalias));
        return fitting.min(Comparator.comparing(
                        alias -> alias.glob.replaceAll("[^*]", "").length()))
                .map(alias -> alias.module.replace('-', '_'));
    }
}
