package dev.gpunode.lab.bench;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.OptionalLong;

/** The CPU time and memory that the kernel has counted for one of the lab's processes. */
record Usage(long pid) {
    private static final double TICKS_PER_SECOND = 100;

    static Usage of(OptionalLong pid) {
        return new Usage(pid.orElseThrow(() -> new IllegalStateException("A measured program is not running")));
    }

    double peakMiB() {
        return mebibytes("VmHWM:");
    }

    double residentMiB() {
        return mebibytes("VmRSS:");
    }

    /** User and system time, with that of the children that have ended. */
    double cpuSeconds() {
        var stat = read("stat");
        var fields = stat.substring(stat.lastIndexOf(')') + 2).split(" ", -1);
        return Arrays.stream(fields, 11, 15).mapToLong(Long::parseLong).sum() / TICKS_PER_SECOND;
    }

    double cpuSecondsFor(Runnable work) {
        double before = cpuSeconds();
        work.run();
        return cpuSeconds() - before;
    }

    private double mebibytes(String field) {
        var line = read("status")
                .lines()
                .filter(each -> each.startsWith(field))
                .findAny()
                .orElseThrow();
        return Long.parseLong(line.replaceAll("\\D", "")) / 1024.0;
    }

    private String read(String file) {
        try {
            return Files.readString(Path.of("/proc/" + pid, file));
        } catch (IOException e) {
            throw new UncheckedIOException("Process " + pid + " ended while it was measured", e);
        }
    }
}
