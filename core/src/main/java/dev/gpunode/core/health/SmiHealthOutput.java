package dev.gpunode.core.health;

import dev.gpunode.api.hardware.PciAddress;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The queries of nvidia-smi about health, and the parsers of their output. Whatever is not understood is unknown. */
public final class SmiHealthOutput {
    public static final List<String> HELP = List.of("--help-query-gpu");

    private static final String RECOVERY = "gpu_recovery_action";
    private static final String UNCORRECTED = "ecc.errors.uncorrected.volatile.total";
    private static final String SRAM = "ecc.errors.uncorrected.aggregate.sram.thresholdExceeded";
    private static final String REMAP_PENDING = "remapped_rows.pending";
    private static final String REMAP_FAILURE = "remapped_rows.failure";
    private static final String RETIREMENT = "retired_pages.pending";
    private static final String FABRIC_STATE = "fabric.state";
    private static final String FABRIC_STATUS = "fabric.status";
    private static final List<String> FIELDS =
            List.of(RECOVERY, UNCORRECTED, SRAM, REMAP_PENDING, REMAP_FAILURE, RETIREMENT, FABRIC_STATE, FABRIC_STATUS);

    /** Any field can have this value, also under a driver that has no recovery action. */
    private static final String REQUIRES_RESET = "[gpu requires reset]";

    private static final Pattern NO_VALUE = Pattern.compile("|n/a|not supported|\\[.*");
    private static final Pattern COUNT = Pattern.compile("[0-9]{1,18}");
    private static final Pattern ACTIVE_LINK = Pattern.compile("Link [0-9]+: [0-9.]+ GB/s");
    private static final Pattern NO_ACTIVE_LINK =
            Pattern.compile("GPU [0-9]+: .*|Link [0-9]+: <inactive>|(?i).*(all links are inactive|support NVLink).*");

    private SmiHealthOutput() {}

    /** Returns the fields that this driver's help lists. One field that it does not know would fail the whole query. */
    public static List<String> fields(String help) {
        var names = help.lines().filter(line -> line.startsWith("\"")).toList();
        return FIELDS.stream()
                .filter(field -> names.stream().anyMatch(line -> line.contains('"' + field + '"')))
                .toList();
    }

    public static List<String> query(List<PciAddress> gpus, List<String> fields) {
        return List.of(
                "-i",
                gpus.stream().map(PciAddress::toString).collect(Collectors.joining(",")),
                "--query-gpu=pci.bus_id," + String.join(",", fields),
                "--format=csv,noheader,nounits");
    }

    /** Returns an answer for each complete row. A row with no line break after it may have been cut short. */
    public static Map<PciAddress, SmiAnswer> answers(String output, List<String> fields) {
        var answers = new HashMap<PciAddress, SmiAnswer>();
        output.substring(0, output.lastIndexOf('\n') + 1).lines().forEach(line -> {
            var cells = line.split(",", -1);
            if (cells.length == fields.size() + 1 && PciAddress.isValid(cells[0])) {
                var row = new HashMap<String, String>();
                for (int i = 0; i < fields.size(); i++) {
                    row.put(fields.get(i), cells[i + 1].strip().toLowerCase(Locale.ROOT));
                }
                answers.put(PciAddress.parse(cells[0]), answer(row));
            }
        });
        return answers;
    }

    public static List<String> linkQuery(PciAddress gpu) {
        return List.of("nvlink", "-s", "-i", gpu.toString());
    }

    /** A card with no bridge has only inactive links, which is no fault. A card without NVLink prints nothing. */
    public static Optional<Boolean> hasActiveLink(String output) {
        var lines = output.lines()
                .map(String::strip)
                .filter(line -> !line.isEmpty())
                .toList();
        if (lines.stream().anyMatch(ACTIVE_LINK.asMatchPredicate())) {
            return Optional.of(true);
        }
        return lines.stream().allMatch(NO_ACTIVE_LINK.asMatchPredicate()) ? Optional.of(false) : Optional.empty();
    }

    private static SmiAnswer answer(Map<String, String> row) {
        var conditions = new EnumMap<SmiCondition, Boolean>(SmiAnswer.UNKNOWN.conditions());
        switch (row.getOrDefault(RECOVERY, "")) {
            case "none" ->
                conditions.putAll(Map.of(SmiCondition.RESET_REQUIRED, false, SmiCondition.REBOOT_REQUIRED, false));
            case "reset", "gpu reset", "drain p2p", "drain and reset" ->
                conditions.put(SmiCondition.RESET_REQUIRED, true);
            case "reboot", "node reboot", "system reboot", "bus reset" ->
                conditions.put(SmiCondition.REBOOT_REQUIRED, true);
            default -> {}
        }
        if (row.containsValue(REQUIRES_RESET)) {
            conditions.put(SmiCondition.RESET_REQUIRED, true);
        }
        flag(row.get(REMAP_PENDING)).ifPresent(on -> conditions.put(SmiCondition.ROW_REMAP_PENDING, on));
        flag(row.get(REMAP_FAILURE)).ifPresent(on -> conditions.put(SmiCondition.ROW_REMAP_FAILED, on));
        flag(row.get(RETIREMENT)).ifPresent(on -> conditions.put(SmiCondition.PAGE_RETIREMENT_PENDING, on));
        flag(row.get(SRAM)).ifPresent(on -> conditions.put(SmiCondition.SRAM_THRESHOLD, on));
        var errors = row.getOrDefault(UNCORRECTED, "");
        if (COUNT.matcher(errors).matches()) {
            conditions.put(SmiCondition.UNCORRECTED_ERRORS, Long.parseLong(errors) > 0);
        }
        isOutsideFabric(row.getOrDefault(FABRIC_STATE, ""), row.getOrDefault(FABRIC_STATUS, ""))
                .ifPresent(outside -> conditions.put(SmiCondition.FABRIC_NOT_READY, outside));
        return new SmiAnswer(conditions);
    }

    private static Optional<Boolean> flag(@Nullable String value) {
        return switch (Objects.toString(value, "")) {
            case "yes", "1" -> Optional.of(true);
            case "no", "0" -> Optional.of(false);
            default -> Optional.empty();
        };
    }

    /** The status has a meaning only after the registration has completed. */
    private static Optional<Boolean> isOutsideFabric(String state, String status) {
        return switch (state) {
            case "in progress" -> Optional.of(true);
            case "completed" ->
                NO_VALUE.matcher(status).matches() ? Optional.empty() : Optional.of(!status.equals("success"));
            default -> Optional.empty();
        };
    }
}
