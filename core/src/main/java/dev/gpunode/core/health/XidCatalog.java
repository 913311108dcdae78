package dev.gpunode.core.health;

import static dev.gpunode.api.policy.FaultClass.IGNORE;
import static dev.gpunode.api.policy.FaultClass.REBOOT;
import static dev.gpunode.api.policy.FaultClass.RESET;
import static dev.gpunode.api.policy.FaultClass.SERVICE;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.core.nvidia.Patterns;
import java.util.Optional;
import java.util.regex.Pattern;

/** What each Xid means for its GPU. The classes follow the immediate actions in NVIDIA's Xid catalog of October 2025. */
final class XidCatalog {
    // Both patterns are longer than the 15 characters of a process name, which the driver prints in the same record.
    private static final Pattern FATAL_LINK = Pattern.compile(" Fatal +XC[01] +i[01] +Link");
    private static final Pattern RECOVERY = Pattern.compile(
            "GPU recovery action changed from 0x\\p{XDigit}{1,8} \\([^)]{0,60}\\) to 0x(\\p{XDigit}{1,7}) ");

    private record Entry(FaultClass faultClass, String description) {}

    private XidCatalog() {}

    /** @param details the text of the record after the number */
    static Finding finding(PciAddress gpu, int xid, String details) {
        var entry = switch (xid) {
            case 144, 145, 146, 147, 148, 149, 150 ->
                FATAL_LINK.matcher(details).find()
                        ? new Entry(RESET, "an NVLink had a fatal error")
                        : new Entry(IGNORE, "an NVLink had an error that is not fatal");
            case 154 ->
                recovery(Patterns.firstGroup(RECOVERY, details)
                        .map(it -> Integer.parseInt(it, 16))
                        .orElse(-1));
            default -> fault(xid).orElseGet(() -> new Entry(IGNORE, harmless(xid)));
        };
        return Finding.of(gpu, Fault.Origin.XID, String.valueOf(xid), entry.faultClass, entry.description);
    }

    /** Xid 64 needs only a reset. If the failure is permanent, nvidia-smi shows that, and the GPU then needs service. */
    private static Optional<Entry> fault(int xid) {
        return Optional.ofNullable(
                switch (xid) {
                    case 46, 158 -> new Entry(RESET, "the GPU timed out");
                    case 48 -> new Entry(RESET, "the memory had a double-bit ECC error");
                    case 62 -> new Entry(RESET, "a microcontroller has halted");
                    case 64 -> new Entry(RESET, "a memory row or page could not be taken out of use");
                    case 74, 155 -> new Entry(RESET, "an NVLink had an error");
                    case 95 -> new Entry(RESET, "a memory error was not contained");
                    case 109 -> new Entry(RESET, "a context switch timed out");
                    case 110 -> new Entry(RESET, "the GPU had a security fault");
                    case 119 -> new Entry(RESET, "the GSP firmware did not answer");
                    case 120 -> new Entry(RESET, "the GSP firmware had an error");
                    case 136 -> new Entry(RESET, "a link could not be trained");
                    case 140 -> new Entry(RESET, "the GPU did not recover from an ECC error");
                    case 143 -> new Entry(RESET, "the GPU failed to initialize");
                    case 156 -> new Entry(RESET, "a faulty part of the GPU is waiting to be retired");
                    case 79 -> new Entry(REBOOT, "the GPU has fallen off the bus");
                    case 151 -> new Entry(REBOOT, "an encryption key could not be rotated");
                    case 54 -> new Entry(SERVICE, "a power cable is not connected");
                    case 78 ->
                        new Entry(SERVICE, "a vGPU could not start, because its driver and the host's do not match");
                    case 142 -> new Entry(SERVICE, "a video encoder had an error");
                    case 159 -> new Entry(SERVICE, "the link between the GPU and the CPU had an error");
                    default -> null;
                });
    }

    private static String harmless(int xid) {
        return switch (xid) {
            case 8 -> "an application stalled";
            case 11, 25, 32 -> "an application sent invalid commands";
            case 13, 69 -> "an application caused an exception in the graphics engine";
            case 31 -> "an application caused a page fault";
            case 43 -> "an application was stopped after an error of its own";
            case 45 -> "the driver cleaned up after an application or an earlier Xid";
            case 63 -> "a memory row or page was marked to be taken out of use";
            case 80 -> "an application sent corrupt data";
            case 92 -> "the memory has corrected many single-bit errors";
            case 94 -> "a memory error affected only one application";
            case 171, 172 -> "details of a double-bit ECC error, which has its own Xid";
            case 39,
                    40,
                    41,
                    60,
                    68,
                    70,
                    71,
                    72,
                    75,
                    76,
                    77,
                    82,
                    83,
                    84,
                    85,
                    86,
                    88,
                    89,
                    96,
                    97,
                    98,
                    99,
                    100,
                    101,
                    102,
                    103,
                    104,
                    105,
                    126,
                    127,
                    128,
                    129,
                    130,
                    131,
                    132,
                    133,
                    134,
                    135,
                    139 -> "an application had an error in a copy or video engine";
            case 37, 38, 44, 66, 67, 93, 106, 107, 121, 137, 141, 152, 153, 157, 160, 161 ->
                "an event that needs no action";
            default -> "an Xid that gpunode does not know";
        };
    }

    /** The numbers are those of nvmlDeviceGpuRecoveryAction_t. A repair resets the function, so a bus reset needs a reboot. */
    private static Entry recovery(int action) {
        return switch (action) {
            case 0 -> new Entry(IGNORE, "the driver asks for no recovery");
            case 1, 3, 4 -> new Entry(RESET, "the driver asks for the GPU to be drained or reset");
            case 2, 6, 7 -> new Entry(REBOOT, "the driver asks for a reboot or a bus reset");
            case 5 -> new Entry(IGNORE, "the driver asks for the IMEX domain to be recovered");
            default -> new Entry(IGNORE, "the driver asks for a recovery that gpunode does not know");
        };
    }
}
