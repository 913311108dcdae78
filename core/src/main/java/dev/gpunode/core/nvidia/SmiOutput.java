package dev.gpunode.core.nvidia;

import dev.gpunode.api.Messages;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Parses the output of nvidia-smi. Output that is truncated, or that has a row which is not understood, is rejected completely
 * with an {@link IllegalArgumentException}. Half a list of instances would look like room for more.
 */
public final class SmiOutput {
    /** The limit in characters. The longest real output, the list of vGPU types, has about 40,000. */
    public static final int MAX_LENGTH = 1 << 20;

    private static final int MAX_LINE_LENGTH = 1000;
    private static final int MAX_SLICES = 30;
    private static final String NUMBER = "([0-9]{1,6})";
    private static final String NAME = "MIG +([0-9]{1,2}[cg]\\.\\S{1,40}) +";
    private static final Pattern HEADER_END = Pattern.compile("\\|=+\\|");
    private static final Pattern BORDER = Pattern.compile("\\+-+\\+");
    private static final Pattern SECOND_LINE = Pattern.compile("\\|[ 0-9]*\\|");

    private static final Pattern MODE = Pattern.compile("(Enabled|Disabled), *(Enabled|Disabled)");
    private static final Pattern NO_MODE =
            Pattern.compile("(\\[?N/A]?|\\[Not Supported]), *(\\[?N/A]?|\\[Not Supported])");
    private static final Pattern PROFILE = Pattern.compile("[0-9]+ +" + NAME + NUMBER + " +[0-9]+/" + NUMBER
            + " +\\S+ +\\S+ +[0-9]+ +" + NUMBER + " +" + NUMBER + " +[0-9]+ +" + NUMBER + " +" + NUMBER);
    private static final Pattern PLACEMENT = Pattern.compile("GPU +[0-9]+ +Profile ID +" + NUMBER
            + " +Placements? *: *\\{([0-9]{1,2}(?:,[0-9]{1,2}){0,30})}:([1-9][0-9]?)");
    private static final Pattern INSTANCE =
            Pattern.compile("[0-9]+ +" + NAME + "[0-9]+ +" + NUMBER + " +([0-9]{1,2}):[0-9]+");
    private static final Pattern COMPUTE =
            Pattern.compile("[0-9]+ +" + NUMBER + " +" + NAME + "[0-9]+\\*? +[0-9]+( +[0-9]+:[0-9]+)?");
    private static final Pattern DEVICE = Pattern.compile("\\(UUID: ((GPU|MIG)-[^) ]+)\\)$");
    private static final Pattern TYPE_FIELD =
            Pattern.compile("(vGPU Type ID|Name|Max Instances|Max Instances Per GI|GPU Instance Profile ID) *: *(.*)");

    private SmiOutput() {}

    /** The mode now, and after the next reset. */
    public record Mode(boolean current, boolean pending) {}

    /** Empty for a GPU with no MIG. */
    public static Optional<Mode> mode(String text) {
        var lines = lines(text);
        var line = lines.isEmpty() ? "" : lines.get(lines.size() - 1);
        var mode = MODE.matcher(line);
        if (mode.matches()) {
            return Optional.of(
                    new Mode(mode.group(1).equals("Enabled"), mode.group(2).equals("Enabled")));
        }
        if (NO_MODE.matcher(line).matches()) {
            return Optional.empty();
        }
        throw unexpected(text);
    }

    /** From {@code mig -lgip} and {@code mig -lgipp}. */
    public static List<MigProfile> profiles(String table, String placements) {
        var places = matches(placements, PLACEMENT);
        var profiles = new ArrayList<MigProfile>();
        for (var row : rows(table, PROFILE)) {
            int id = number(row, 2);
            var matching = places.stream().filter(it -> number(it, 1) == id);
            var place = matching.findFirst().orElseThrow(() -> unexpected(placements));
            var slices = place.group(2).split(",", -1);
            var starts = Stream.of(slices).map(Integer::valueOf).toList();
            if (Collections.max(starts) + number(place, 3) > MAX_SLICES) {
                throw unexpected(placements);
            }
            var engines = new MigProfile.Engines(number(row, 4), number(row, 5), number(row, 6), number(row, 7));
            profiles.add(new MigProfile(row.group(1), id, number(row, 3), starts, number(place, 3), engines));
        }
        if (profiles.isEmpty()) {
            throw unexpected(table);
        }
        return profiles;
    }

    /** From {@code mig -lgi} and {@code mig -lci}. */
    public static List<MigInstance> instances(String gpuInstances, String computeInstances) {
        var compute = rows(computeInstances, COMPUTE);
        var instances = new ArrayList<MigInstance>();
        for (var row : rows(gpuInstances, INSTANCE)) {
            int id = number(row, 2);
            var parts = compute.stream().filter(part -> number(part, 1) == id).map(part -> part.group(2));
            instances.add(new MigInstance(id, row.group(1), number(row, 3), parts.toList()));
        }
        return instances;
    }

    /** The UUIDs of one GPU's MIG devices, from {@code -L}. One that is missed only puts its pod in the scope of a change. */
    public static Set<String> migDevices(String text, String gpuUuid) {
        var uuids = lines(text).stream().flatMap(line -> Patterns.firstGroup(DEVICE, line).stream());
        var afterGpu = uuids.dropWhile(uuid -> !uuid.equals(gpuUuid)).skip(1);
        return afterGpu.takeWhile(uuid -> uuid.startsWith("MIG-")).collect(Collectors.toUnmodifiableSet());
    }

    /** From {@code vgpu -s -v}. Some drivers give no count for some types. */
    public static List<VgpuType> vgpuTypes(String text) {
        var blocks = new ArrayList<Map<String, String>>();
        for (var field : matches(text, TYPE_FIELD)) {
            if (blocks.isEmpty() || field.group(1).equals("vGPU Type ID")) {
                blocks.add(new HashMap<>());
            }
            blocks.get(blocks.size() - 1).put(field.group(1), field.group(2));
        }
        if (blocks.isEmpty() || !text.endsWith("\n")) {
            throw unexpected(text);
        }
        return blocks.stream().map(block -> vgpuType(block, text)).toList();
    }

    private static VgpuType vgpuType(Map<String, String> block, String text) {
        var id = block.getOrDefault("vGPU Type ID", "");
        var name = block.getOrDefault("Name", "");
        var maximum = block.getOrDefault("Max Instances", "N/A").replace("N/A", "0");
        if (!id.matches("0x\\p{XDigit}{1,6}|[1-9][0-9]{0,6}") || name.isEmpty() || !maximum.matches("[0-9]{1,4}")) {
            throw unexpected(text);
        }
        return new VgpuType(name, String.valueOf(Integer.decode(id)), Integer.parseInt(maximum), backing(block, text));
    }

    /** A driver that prints no count for each instance is one that puts a single vGPU on it. */
    private static VgpuType.@Nullable Backing backing(Map<String, String> block, String text) {
        var profile = block.getOrDefault("GPU Instance Profile ID", "N/A");
        var count = block.getOrDefault("Max Instances Per GI", "N/A").replace("N/A", "1");
        if (profile.equals("N/A")) {
            return null;
        }
        if (!profile.matches(NUMBER) || !count.matches("[1-9][0-9]{0,3}")) {
            throw unexpected(text);
        }
        return new VgpuType.Backing(Integer.parseInt(profile), Integer.parseInt(count));
    }

    /** The rows under a table's header. A profile's second line, which has only numbers, is joined to its first. */
    private static List<Matcher> rows(String table, Pattern shape) {
        var lines = lines(table);
        if (lines.size() == 1 && lines.get(0).matches("No (GPU|compute) instances found.*")) {
            return List.of();
        }
        var fromHeader =
                lines.stream().dropWhile(line -> !HEADER_END.matcher(line).matches());
        var body = fromHeader.skip(1).toList();
        // Every row ends with a border, so only the final newline distinguishes complete output from truncated output.
        if (body.isEmpty() || !BORDER.matcher(body.get(body.size() - 1)).matches() || !table.endsWith("\n")) {
            throw unexpected(table);
        }
        var joined = new ArrayList<String>();
        for (var line :
                body.stream().filter(line -> !BORDER.matcher(line).matches()).toList()) {
            boolean continues = SECOND_LINE.matcher(line).matches() && !joined.isEmpty();
            joined.add(continues ? joined.remove(joined.size() - 1) + line : line);
        }
        return joined.stream().map(line -> row(line, shape)).toList();
    }

    private static Matcher row(String line, Pattern shape) {
        var row = shape.matcher(line.replace('|', ' ').strip());
        if (!row.matches()) {
            throw unexpected(line);
        }
        return row;
    }

    private static List<Matcher> matches(String text, Pattern shape) {
        return lines(text).stream().map(shape::matcher).filter(Matcher::matches).toList();
    }

    private static List<String> lines(String text) {
        if (text.length() > MAX_LENGTH || text.lines().anyMatch(line -> line.length() > MAX_LINE_LENGTH)) {
            throw new IllegalArgumentException(
                    "nvidia-smi printed more than " + MAX_LENGTH + " characters, or a line of over " + MAX_LINE_LENGTH);
        }
        return text.lines().map(String::strip).filter(line -> !line.isEmpty()).toList();
    }

    private static int number(Matcher row, int group) {
        return Integer.parseInt(row.group(group));
    }

    private static IllegalArgumentException unexpected(String text) {
        var excerpt = Messages.clip(text.replaceAll("[\\s|+=]+|-{2,}", " ").strip(), 160);
        var what = text.isBlank() ? "nothing" : "'" + excerpt + "', which is cut short or not understood";
        return new IllegalArgumentException("nvidia-smi printed " + what);
    }
}
