package dev.gpunode.lab.simulator.host;

/** The kernel log of one boot. It has no clock, so each record is a millisecond after the one before. */
final class KernelLog {
    private final StringBuilder records = new StringBuilder();
    private long sequence;

    KernelLog() {
        add(new LogLine(5, "Linux version " + KernelModule.RELEASE));
        add(new LogLine(6, "pci " + Hardware.DISK + ": [144d:a80a] type 00 class 0x010802"));
        records.append(" SUBSYSTEM=pci\n DEVICE=+pci:" + Hardware.DISK + "\n");
    }

    void add(LogLine line) {
        records.append(line.asRecord(sequence, sequence * 1000));
        sequence++;
    }

    /** Adds text as it is, which need not be a record. */
    void addDamaged(String text) {
        records.append(text).append('\n');
    }

    /** The records, from that many characters on. */
    String textFrom(int offset) {
        return records.substring(offset);
    }

    int length() {
        return records.length();
    }
}
