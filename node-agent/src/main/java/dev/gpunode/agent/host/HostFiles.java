package dev.gpunode.agent.host;

import dev.gpunode.api.Messages;
import dev.gpunode.core.host.Sysfs;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.core.nvidia.Nvidia;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The files under the root directory of a host. A result is empty only if the file does not exist. Any other failure is thrown. */
public interface HostFiles {
    static HostFiles at(Path root) {
        var files = new MountedFiles(root.toAbsolutePath().normalize());
        if (Files.notExists(files.root().resolve(Sysfs.DEVICES)) || Files.isRegularFile(files.root())) {
            throw new BadInputException("--host-root " + root + " has no " + Sysfs.DEVICES
                    + "; give the host's root directory, or a copy of it that keeps symbolic links (cp -a)");
        }
        return files;
    }

    Path root();

    /** Returns the path at which a child process finds the file. */
    Path path(String relative);

    /** Returns the text of the file, without leading and trailing white space. */
    Optional<String> text(String relative);

    /** Returns at most this many bytes from the start of the file. */
    Optional<byte[]> head(String relative, int length);

    /** Returns the lines that pass a test, without keeping the whole file in memory. */
    Optional<List<String>> lines(String relative, Predicate<String> wanted);

    /** Returns the target of a link in sysfs or procfs. */
    Optional<Path> link(String relative);

    /** Returns the names in a directory, sorted. */
    List<String> list(String relative);

    boolean exists(String relative);

    boolean isDirectory(String relative);

    Optional<Instant> modified(String relative);

    /** Returns the number of the character device behind a handle in procfs, or empty if that is unknown. */
    OptionalLong characterDevice(String relative);

    /** Replaces a regular file atomically. After a crash or a power cut, it has either the old text or the new text. */
    void replace(String relative, String text);

    /** Does the same for a file that only its owner may read. */
    void replacePrivately(String relative, String text);

    /** Lets only the owner read a file, and any temporary copy of it that a crash has left. */
    void makePrivate(String relative);

    /** Creates or replaces a symbolic link to an absolute path on the host. */
    void createLink(String relative, String target);

    void remove(String relative);

    /** Returns the paths of the entries of a directory, sorted. */
    default Stream<String> children(String directory) {
        return list(directory).stream().map(name -> directory + "/" + name);
    }

    /** Like {@link #lines}, but a file that does not exist has no lines. */
    default Stream<String> grep(String relative, Predicate<String> wanted) {
        return lines(relative, wanted).orElse(List.of()).stream();
    }

    default boolean holds(String relative, String expected) {
        return text(relative).filter(expected::equals).isPresent();
    }

    /** Returns the absolute path of a program in the usual directories under a root. */
    default Optional<String> findProgram(String root, String program) {
        var prefix = root.endsWith("/") ? root : root + "/";
        var candidates = Nvidia.PROGRAM_DIRECTORIES.stream().map(directory -> prefix + directory + "/" + program);
        return candidates.filter(this::exists).findFirst();
    }

    default String requiredText(String relative) {
        return text(relative).orElseThrow(() -> unreadable(path(relative) + " is missing"));
    }

    /** Parses a decimal number, or a hexadecimal one after 0x, that was read from this file. */
    default int number(String relative, String text) {
        try {
            return text.startsWith("0x") ? Integer.parseInt(text.substring(2), 16) : Integer.parseInt(text);
        } catch (NumberFormatException e) {
            throw malformed(path(relative), text);
        }
    }

    default Optional<Integer> number(String relative) {
        return text(relative).map(text -> number(relative, text));
    }

    default Optional<String> linkedName(String relative) {
        return link(relative).map(Path::getFileName).map(Path::toString);
    }

    /** Returns the IOMMU group of the device that has this directory. */
    default Optional<Integer> iommuGroup(String device) {
        return linkedName(device + "/iommu_group").map(name -> number(device + "/iommu_group", name));
    }

    /** A process or a virtual function that disappears during a read causes one error, and is simply absent afterwards. */
    static <T> T retryOnce(Supplier<T> reading) {
        try {
            return reading.get();
        } catch (UncheckedIOException e) {
            return reading.get();
        }
    }

    static UncheckedIOException malformed(Path file, String text) {
        return unreadable(file + " holds '" + Messages.clip(text, 80) + "', which the kernel never writes there");
    }

    static UncheckedIOException unreadable(String problem) {
        return new UncheckedIOException(problem, new IOException(problem));
    }
}
