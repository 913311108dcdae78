package dev.gpunode.agent.health;

import dev.gpunode.agent.host.HostFiles;
import dev.gpunode.core.health.KernelFindings;
import dev.gpunode.core.health.KernelLogParser;
import java.util.function.Supplier;

/** The kernel log of a host. */
@FunctionalInterface
public interface KernelLog {
    /** Returns the findings in all records that the kernel has logged so far in this boot. */
    KernelFindings read() throws InterruptedException;

    /** Starts to follow the log. The callback runs on any thread when there is a new finding. */
    default void watch(Runnable onFinding) {}

    /** A log that is kept in memory and only grows, as in tests and the fault sweep. Each reading parses the lines that were added. */
    static KernelLog of(Supplier<String> text) {
        var parser = new KernelLogParser();
        return new KernelLog() {
            private int parsed;

            @Override
            public KernelFindings read() {
                var log = text.get();
                int end = log.lastIndexOf('\n') + 1;
                if (end > parsed) {
                    log.substring(parsed, end).lines().forEach(parser::accept);
                    parsed = end;
                }
                return parser.findings();
            }
        };
    }

    /** The host's /dev/kmsg. In a copy or a simulation of a host, that is a regular file. */
    static KernelLog on(HostFiles files) {
        var path = files.path(KernelLogDevice.PATH);
        return files.characterDevice(KernelLogDevice.PATH).isPresent()
                ? new KernelLogDevice(path)
                : new KernelLogFile(path);
    }
}
