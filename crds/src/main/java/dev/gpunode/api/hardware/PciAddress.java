package dev.gpunode.api.hardware;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonValue;
import dev.gpunode.api.Messages;
import java.util.HexFormat;
import java.util.function.IntUnaryOperator;
import java.util.regex.Pattern;

/** The address of a PCI function. Addresses sort in bus order. */
public record PciAddress(int domain, int bus, int slot, int function) implements Comparable<PciAddress> {
    /** Matches an address as sysfs, lspci, nvidia-smi, lshw or virsh prints it. It is valid both in Java and in RE2. */
    public static final String SYNTAX =
            "^ *(?i:(?:pci[@_])?(?:0{0,3}([0-9a-f]{4,5})[:_])?([0-9a-f]{2})[:_]([01][0-9a-f])[._]([0-7])) *$";

    public static final String EXPECTED = "must be a PCI address such as 0000:41:00.0, as lspci -D prints it";

    private static final HexFormat HEX = HexFormat.of();
    private static final Pattern PATTERN = Pattern.compile(SYNTAX);

    @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
    public static PciAddress parse(String text) {
        var parts = PATTERN.matcher(text);
        if (!parts.matches()) {
            throw new IllegalArgumentException("'" + Messages.clip(text, 40) + "' " + EXPECTED);
        }
        IntUnaryOperator hex = group -> parts.group(group) == null ? 0 : Integer.parseInt(parts.group(group), 16);
        return new PciAddress(hex.applyAsInt(1), hex.applyAsInt(2), hex.applyAsInt(3), hex.applyAsInt(4));
    }

    public static boolean isValid(String text) {
        return PATTERN.matcher(text).matches();
    }

    public boolean sharesSlotWith(PciAddress other) {
        return domain == other.domain && bus == other.bus && slot == other.slot;
    }

    @Override
    public int compareTo(PciAddress other) {
        return Long.compare(position(), other.position());
    }

    private long position() {
        return (long) domain << 16 | bus << 8 | slot << 3 | function;
    }

    @JsonValue
    @Override
    public String toString() {
        return (domain > 0xffff ? Integer.toHexString(domain) : HEX.toHexDigits((short) domain)) + ":"
                + HEX.toHexDigits((byte) bus) + ":" + HEX.toHexDigits((byte) slot) + "." + function;
    }
}
