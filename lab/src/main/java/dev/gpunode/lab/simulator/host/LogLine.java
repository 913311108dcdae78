package dev.gpunode.lab.simulator.host;

import java.nio.charset.StandardCharsets;

/**
 * A message for the kernel log.
 *
 * @param priority the facility times eight, plus the level
 */
public record LogLine(int priority, String text) {
    private static final int WARNING = 4;
    private static final int USER_FACILITY = 8;

    public static LogLine ofKernel(String text) {
        return new LogLine(WARNING, text);
    }

    /** Linux gives a line that a process writes to /dev/kmsg a facility other than its own, whatever the line asks for. */
    public static LogLine ofProcess(String text) {
        return new LogLine(USER_FACILITY + WARNING, text);
    }

    /** One record of /dev/kmsg. Source: Linux, Documentation/ABI/testing/dev-kmsg. */
    String asRecord(long sequence, long microseconds) {
        var line = new StringBuilder(priority + "," + sequence + "," + microseconds + ",-;");
        for (byte each : text.getBytes(StandardCharsets.UTF_8)) {
            if (each < ' ' || each == 0x7f || each == '\\') {
                line.append("\\x%02x".formatted(each & 0xff));
            } else {
                line.append((char) each);
            }
        }
        return line.append('\n').toString();
    }
}
