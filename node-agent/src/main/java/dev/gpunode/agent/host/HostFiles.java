package dev.gpunode.agent.host;

import dev.gpunode.api.Messages;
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

/** Files under a host's root. Only what does not exist is absent: any other failure is thrown. */
public interface HostFiles {
    static HostFiles at(Path root) {
        var files = new MountedFiles(root.toAbsolutePath().normalize());
        if (Files.notExists(files.root().resolve(PciReader.DEVICES)) || Files.isRegularFile(files.root())) {
            throw new BadInputException("--host-root " + root + " has no " + PciReader.DEVICES
                    + "; give the host's root directory, or a copy of it that keeps symbolic links (cp -a)");
        }
        return files;
    }

    Path root();

    /** Where a child process finds the file. */
    Path path(String relative);

    /** The file's text, without the white space around it. */
    Optional<String> text(String relative);

    /** At most so many bytes from the start of the file. */
    Optional<byte[]> head(String relative, int length);

    /** The lines that pass a test, without holding the whole file. */
    Optional<List<String>> lines(String relative, Predicate<String> wanted);

    /** What a link in sysfs or procfs holds. */
    Optional<Path> link(String relative);

    /** The names in a directory, sorted. */
    List<String> list(String relative);

    boolean exists(String relative);

    boolean isDirectory(String relative);

    Optional<Instant> modified(String relative);

    /** The number of the character device that a handle in procfs stands for. Empty if that cannot be told. */
    OptionalLong characterDevice(String relative);

    /** Replaces a plain file so that a crash or a power cut leaves either the old text or the new. */
    void replace(String relative, String text);

    /** The same, for a file that only its owner may read. */
    void replacePrivately(String relative, String text);

    /** Lets only its owner read a file, if it exists, and any draft of it that a crash has left. */
    void makePrivate(String relative);

    /** Creates a symbolic link to an absolute path of the host, in place of any link that is there. */
    void createLink(String relative, String target);

    void remove(String relative);

    /** Returns the absolute path of a program in the usual directories under a root. */
    default Optional<String> findProgram(String root, String program) {
        var prefix = root.endsWith("/") ? root : root + "/";
        return Nvidia.PROGRAM_DIRECTORIES.stream()
                .map(directory -> prefix + directory + "/" + program)
                .filter(this::exists)
                .findFirst();
    }

    default String requiredText(String relative) {
        return text(relative)
                .orElseThrow(() -> new UncheckedIOException(new IOException(path(relative) + " is missing")));
    }

    /** A decimal number, or a hexadecimal one after 0x. */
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

    static UncheckedIOException malformed(Path file, String text) {
        var problem = file + " holds '" + Messages.clip(text, 80) + "', which the kernel never writes there";
        return new UncheckedIOException(problem, new IOException(problem));
    }
}
