package dev.gpunode.lab.simulator.host;

import java.util.List;

/**
 * The kernel's answer to a request.
 *
 * @param atOpen whether a write failed as its file was opened
 * @param details the modules that keep one from unloading, or the lines that a program printed
 * @param status the exit status of one of NVIDIA's programs
 */
public record Outcome(Errno errno, boolean atOpen, List<String> details, int status) {
    static final Outcome OK = of(Errno.OK);

    static Outcome of(Errno errno) {
        return new Outcome(errno, false, List.of(), 0);
    }

    static Outcome notOpened(Errno errno) {
        return new Outcome(errno, true, List.of(), 0);
    }

    static Outcome because(Errno errno, List<String> details) {
        return new Outcome(errno, false, details, 0);
    }

    static Outcome printed(int status, String line) {
        return printed(status, List.of(line));
    }

    static Outcome printed(int status, List<String> lines) {
        return new Outcome(status == 0 ? Errno.OK : Errno.EIO, false, lines, status);
    }
}
