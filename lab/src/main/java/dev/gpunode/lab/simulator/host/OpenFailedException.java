package dev.gpunode.lab.simulator.host;

/** A process could not start, because the kernel refused it a device node. */
public final class OpenFailedException extends RuntimeException {
    private final Errno errno;

    OpenFailedException(String path, Errno errno) {
        super("Cannot open " + path + ": " + errno.text());
        this.errno = errno;
    }

    public Errno errno() {
        return errno;
    }
}
