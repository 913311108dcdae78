package dev.gpunode.agent.host;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.core.host.GpuModels;
import dev.gpunode.core.nvidia.Patterns;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Looks up GPU models in the PCI ID database, whose format pci.ids(5) describes. Only the names that were asked for stay in memory. */
public final class PciIdDatabase implements GpuModels {
    private static final Logger LOG = LoggerFactory.getLogger(PciIdDatabase.class);

    private static final String VARIABLE = "GPUNODE_PCI_IDS";

    /** An entry such as "AD102GL [L40S]" names the chip, and then the product. */
    private static final Pattern PRODUCT = Pattern.compile("\\[([^\\]]+)]");

    private final Path file;
    private final Map<DeviceId, Optional<String>> names = new HashMap<>();

    PciIdDatabase(Path file) {
        this.file = file;
    }

    /** Uses the file that GPUNODE_PCI_IDS names, or else the database of the system that the agent's own files are on. */
    public static GpuModels find(Map<String, String> environment) {
        var named = environment.getOrDefault(VARIABLE, "");
        if (!named.isEmpty()) {
            return new PciIdDatabase(Path.of(named));
        }
        var usual = Stream.of("/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids")
                .map(Path::of);
        return usual.filter(Files::exists)
                .findFirst()
                .<GpuModels>map(PciIdDatabase::new)
                .orElse(NONE);
    }

    @Override
    public Optional<String> nameOf(DeviceId id) {
        return id.vendor() == DeviceId.NVIDIA ? names.computeIfAbsent(id, this::lookUp) : Optional.empty();
    }

    private Optional<String> lookUp(DeviceId id) {
        var vendor = HexFormat.of().toHexDigits((short) id.vendor()) + " ";
        var device = "\t" + HexFormat.of().toHexDigits((short) id.device()) + " ";
        try (var reader =
                new BufferedReader(new InputStreamReader(Files.newInputStream(file), StandardCharsets.UTF_8))) {
            return reader.lines()
                    .filter(line -> !line.isBlank() && !line.startsWith("#"))
                    .dropWhile(line -> !line.startsWith(vendor))
                    .skip(1)
                    .takeWhile(line -> line.startsWith("\t"))
                    .filter(line -> line.startsWith(device))
                    .findFirst()
                    .map(line -> line.substring(device.length()).strip())
                    .map(entry ->
                            "NVIDIA " + Patterns.firstGroup(PRODUCT, entry).orElse(entry));
        } catch (IOException | UncheckedIOException e) {
            LOG.warn(
                    "GPU {} is shown without its name, because {} cannot be read ({}). Set {} to a copy of pci.ids.",
                    id,
                    file,
                    e.toString(),
                    VARIABLE);
            return Optional.empty();
        }
    }
}
