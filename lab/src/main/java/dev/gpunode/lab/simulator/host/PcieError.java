package dev.gpunode.lab.simulator.host;

/** The kinds of error that PCIe's Advanced Error Reporting counts. Source: Linux, sysfs-bus-pci-devices-aer_stats. */
public enum PcieError {
    CORRECTABLE("aer_dev_correctable", "Receiver Error 0\nBad TLP ", "TOTAL_ERR_COR"),
    NONFATAL("aer_dev_nonfatal", "Undefined 0\nCompletion Timeout ", "TOTAL_ERR_NONFATAL"),
    FATAL("aer_dev_fatal", "Undefined 0\nData Link Protocol ", "TOTAL_ERR_FATAL");

    final String file;
    private final String causes;
    private final String total;

    PcieError(String file, String causes, String total) {
        this.file = file;
        this.causes = causes;
        this.total = total;
    }

    /** The real file lists more causes. */
    String content(int count) {
        return causes + count + "\n" + total + " " + count + "\n";
    }
}
