package dev.gpunode.api.hardware;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonValue;
import dev.gpunode.api.Messages;
import java.util.HexFormat;
import java.util.regex.Pattern;

/** A PCI vendor ID and device ID. */
public record DeviceId(int vendor, int device) {
    public static final int NVIDIA = 0x10de;

    /** Matches an ID as lspci ({@code [10de:2330]}), nvidia-smi ({@code 0x233010DE}) or sysfs ({@code 0x2330}) prints it. */
    public static final String SYNTAX =
            "^ *\\[?(?i:(?:0x)?([0-9a-f]{4})[: ](?:0x)?([0-9a-f]{4})" + "|(?:0x)?([0-9a-f]{4})(?:10de)?)\\]? *$";

    public static final String EXPECTED = "must be a quoted device id such as \"10de:2330\", as lspci -nn prints it";

    private static final Pattern PATTERN = Pattern.compile(SYNTAX);

    @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
    public static DeviceId parse(String text) {
        var parts = PATTERN.matcher(text);
        if (!parts.matches()) {
            throw new IllegalArgumentException("'" + Messages.clip(text, 40) + "' " + EXPECTED);
        }
        return parts.group(3) != null
                ? new DeviceId(NVIDIA, Integer.parseInt(parts.group(3), 16))
                : new DeviceId(Integer.parseInt(parts.group(1), 16), Integer.parseInt(parts.group(2), 16));
    }

    /** YAML turns an unquoted {@code 0x233010DE} into a number. A shorter number is refused, because it could be hexadecimal or decimal. */
    @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
    public static DeviceId fromNumber(long number) {
        if (number <= 0xffff || number > 0xffffffffL || (number & 0xffff) != NVIDIA) {
            throw new IllegalArgumentException(number + " " + EXPECTED);
        }
        return new DeviceId(NVIDIA, (int) (number >> 16));
    }

    @JsonValue
    @Override
    public String toString() {
        return HexFormat.of().toHexDigits((short) vendor) + ":" + HexFormat.of().toHexDigits((short) device);
    }
}
