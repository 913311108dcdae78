package dev.gpunode.lab.e2e.guest;

import dev.gpunode.core.input.BadInputException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalInt;
import java.util.stream.Stream;

/**
 * How a guest is equipped.
 *
 * @param port the one loopback port of this machine that the guest reaches, as the same port of its own 127.0.0.1.
 *     With none, the guest has no network device
 */
public record GuestOptions(boolean iommu, int memoryMiB, List<Share> shares, OptionalInt port) {
    /** A directory of this machine that the guest sees. The guest caches one that is not writable, so that must not change. */
    public record Share(Path directory, String mountPoint, boolean writable) {}

    public GuestOptions {
        shares = List.copyOf(shares);
    }

    public static GuestOptions standard() {
        return new GuestOptions(true, 1024, List.of(), OptionalInt.empty());
    }

    public GuestOptions withoutIommu() {
        return new GuestOptions(false, memoryMiB, shares, port);
    }

    public GuestOptions withShare(Path directory, String mountPoint) {
        return withShare(directory, mountPoint, false);
    }

    /** The guest has no disk, so only such a directory outlasts a reboot. */
    public GuestOptions withWritableShare(Path directory, String mountPoint) {
        return withShare(directory, mountPoint, true);
    }

    private GuestOptions withShare(Path directory, String mountPoint, boolean writable) {
        if (!Files.isDirectory(directory)) {
            throw new BadInputException("Cannot share " + directory + " with the guest. Name a directory that exists");
        }
        var share = new Share(directory.toAbsolutePath(), mountPoint, writable);
        return new GuestOptions(
                iommu,
                memoryMiB,
                Stream.concat(shares.stream(), Stream.of(share)).toList(),
                port);
    }

    public GuestOptions withPort(int loopbackPort) {
        return new GuestOptions(iommu, memoryMiB, shares, OptionalInt.of(loopbackPort));
    }
}
