package dev.gpunode.lab.simulator.host;

import dev.gpunode.core.input.BadInputException;

/** An error that NVIDIA's driver reports for a GPU. Source: NVIDIA's Xid catalog of October 2025. */
public record Xid(String address, int code) {
    static final int OFF_THE_BUS = 79;
    private static final int MAX_CODE = 999;

    public Xid {
        if (code < 1 || code > MAX_CODE) {
            throw new BadInputException("%d is not an Xid. Use a number from 1 to %d".formatted(code, MAX_CODE));
        }
    }

    /** What the catalog prescribes. A row that cannot be remapped and a missing power cable outlast a reset and a reboot. */
    public Cure usualCure() {
        return switch (code) {
            case 46,
                    48,
                    62,
                    74,
                    95,
                    109,
                    110,
                    119,
                    120,
                    136,
                    140,
                    143,
                    144,
                    145,
                    146,
                    147,
                    148,
                    149,
                    150,
                    154,
                    155,
                    156,
                    158 -> Cure.RESET;
            case OFF_THE_BUS, 151 -> Cure.REBOOT;
            case 54, 64 -> Cure.SERVICE;
            default -> Cure.NOT_NEEDED;
        };
    }

    boolean isUncorrectableEcc() {
        return code == 48 || code == 95 || code == 140;
    }

    /** The memory needs a spare row or page, which takes effect at the next reset. */
    boolean retiresMemory() {
        return code == 48 || code == 63 || code == 95;
    }

    boolean isRemappingFailure() {
        return code == 64;
    }

    /** The driver's message. Before branch 570, it names a process even if there is none. */
    String message(int driverBranch) {
        var process = switch (code) {
            case 13, 31, 43, 45, 94 -> "pid=7194, name=python, ";
            default -> driverBranch < 570 ? "pid='<unknown>', name=<unknown>, " : "";
        };
        var device = address.substring(0, address.indexOf('.'));
        return "NVRM: Xid (PCI:%s): %d, %s%s".formatted(device, code, process, detail());
    }

    private String detail() {
        return switch (code) {
            case 13 -> "Graphics Exception: ESR 0x404600=0x80000002";
            case 31 -> "Ch 00000008, intr 00000000. MMU Fault: ENGINE GRAPHICS";
            case 48 -> "An uncorrectable double bit error (DBE) has been detected on GPU";
            case 63 -> "Row Remapper: New row marked for remapping, reset gpu to activate.";
            case OFF_THE_BUS -> "GPU has fallen off the bus.";
            case 94 -> "Contained: SM (0x1). RST: No, D-RST: No";
            case 95 -> "Uncontained: FBHUB. RST: Yes, D-RST: No";
            case 119 -> "Timeout after 6s of waiting for RPC response from GPU0 GSP!";
            case 144, 145, 146, 147, 148, 149, 150 -> "NETIR_LINK_EVT Fatal XC0 i0 Link 08 (0x004505c6 0x00000000)";
            case 154 -> "GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)";
            default -> "Ch 00000008";
        };
    }
}
