package dev.gpunode.agent.host;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotLinkException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.Predicate;

/** The files of a host whose root directory is mounted or copied here. */
public record MountedFiles(Path root) implements HostFiles {
    private static final int MAX_LINKS = 40;
    /** The limit for a file that is read at once, and for one line of any other file. */
    private static final int MAX_BYTES = 4 << 20;

    /** More than a BufferedReader reads beyond the end of a line. */
    private static final int READ_AHEAD = 64 << 10;

    private static final Set<PosixFilePermission> PRIVATE = PosixFilePermissions.fromString("rw-------");
    private static final int FILE_TYPE = 0xf000;
    private static final int CHARACTER_DEVICE = 0x2000;

    /** An absolute link refers to the host's root, not to ours. sysfs and procfs have no such link that we follow. */
    @Override
    public Path path(String relative) {
        if (relative.startsWith("sys/") || relative.startsWith("proc/")) {
            return root.resolve(relative);
        }
        return follow(root, Path.of("/" + relative), MAX_LINKS);
    }

    private Path follow(Path start, Path rest, int linksLeft) {
        var current = rest.isAbsolute() ? root : start;
        for (var part : rest) {
            var next = current.resolve(part.toString()).normalize();
            if (!next.startsWith(root)) {
                next = root;
            } else if (!next.equals(root) && Files.isSymbolicLink(next)) {
                if (linksLeft == 0) {
                    throw new UncheckedIOException(new IOException("too many symbolic links at " + next));
                }
                next = follow(current, attempt(next, Files::readSymbolicLink).orElse(part), linksLeft - 1);
            }
            current = next;
        }
        return current;
    }

    @Override
    public Optional<String> text(String relative) {
        return attempt(path(relative), file -> {
            try (var in = Files.newInputStream(file)) {
                var bytes = in.readNBytes(MAX_BYTES + 1);
                if (bytes.length > MAX_BYTES) {
                    throw tooLong(file, "it is");
                }
                return new String(bytes, StandardCharsets.UTF_8).strip();
            }
        });
    }

    @Override
    public Optional<byte[]> head(String relative, int length) {
        return attempt(path(relative), file -> {
            try (var in = Files.newInputStream(file)) {
                return in.readNBytes(length);
            }
        });
    }

    @Override
    public Optional<List<String>> lines(String relative, Predicate<String> wanted) {
        return attempt(path(relative), file -> {
            var kept = new ArrayList<String>();
            // A path in such a file can be any bytes. Invalid UTF-8 becomes U+FFFD, and the line is still read.
            try (var in = new LimitedInput(Files.newInputStream(file), MAX_BYTES + READ_AHEAD);
                    var reader = new BufferedReader(new InputStreamReader(in, StandardCharsets.UTF_8))) {
                for (var line = reader.readLine(); line != null; line = reader.readLine()) {
                    if (line.length() > MAX_BYTES || in.isSpent()) {
                        throw tooLong(file, "one of its lines is");
                    }
                    if (wanted.test(line)) {
                        kept.add(line);
                    }
                    in.renew();
                }
            }
            return List.copyOf(kept);
        });
    }

    @Override
    public Optional<Path> link(String relative) {
        return attempt(path(relative), Files::readSymbolicLink);
    }

    @Override
    public List<String> list(String relative) {
        return attempt(path(relative), directory -> {
                    try (var entries = Files.list(directory)) {
                        var names = entries.map(entry -> String.valueOf(entry.getFileName()));
                        return names.sorted().toList();
                    } catch (UncheckedIOException e) {
                        throw e.getCause();
                    }
                })
                .orElse(List.of());
    }

    @Override
    public boolean exists(String relative) {
        return attempt(path(relative), file -> Files.getAttribute(file, "size", LinkOption.NOFOLLOW_LINKS))
                .isPresent();
    }

    @Override
    public boolean isDirectory(String relative) {
        return Files.isDirectory(path(relative));
    }

    @Override
    public Optional<Instant> modified(String relative) {
        return attempt(path(relative), file -> Files.getLastModifiedTime(file).toInstant());
    }

    @Override
    public OptionalLong characterDevice(String relative) {
        try {
            var stat = Files.readAttributes(path(relative), "unix:mode,rdev");
            boolean isDevice = stat.get("mode") instanceof Integer mode && (mode & FILE_TYPE) == CHARACTER_DEVICE;
            return isDevice && stat.get("rdev") instanceof Long device ? OptionalLong.of(device) : OptionalLong.empty();
        } catch (IOException e) {
            // The file has been closed, or this is a copy of a host.
            return OptionalLong.empty();
        }
    }

    @Override
    public void replace(String relative, String text) {
        replace(path(relative), text);
    }

    @Override
    public void replacePrivately(String relative, String text) {
        replace(path(relative), text, PosixFilePermissions.asFileAttribute(PRIVATE));
    }

    @Override
    public void makePrivate(String relative) {
        for (var file : List.of(path(relative), draftOf(path(relative)))) {
            try {
                if (attempt(file, Files::getPosixFilePermissions)
                        .filter(mode -> !mode.equals(PRIVATE))
                        .isPresent()) {
                    Files.setPosixFilePermissions(file, PRIVATE);
                }
            } catch (IOException e) {
                throw failure("set the mode of", file, e);
            }
        }
    }

    private static Path draftOf(Path file) {
        return file.resolveSibling(file.getFileName() + ".new");
    }

    private static void replace(Path file, String text, FileAttribute<?>... mode) {
        var directory = Objects.requireNonNull(file.getParent());
        var draft = draftOf(file);
        try {
            Files.createDirectories(directory);
            if (Files.isRegularFile(draft)) {
                Files.delete(draft);
            }
            Files.writeString(Files.createFile(draft, mode), text);
            sync(draft);
            Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
            sync(directory);
        } catch (IOException e) {
            throw failure("write", file, e);
        }
    }

    @Override
    public void createLink(String relative, String target) {
        int slash = relative.lastIndexOf('/');
        var directory = path(relative.substring(0, slash));
        var link = directory.resolve(relative.substring(slash + 1));
        try {
            Files.createDirectories(directory);
            Files.deleteIfExists(link);
            Files.createSymbolicLink(link, Path.of(target));
        } catch (IOException e) {
            throw failure("create", link, e);
        }
    }

    @Override
    public void remove(String relative) {
        try {
            Files.deleteIfExists(path(relative));
        } catch (IOException e) {
            throw failure("remove", path(relative), e);
        }
    }

    private static IOException tooLong(Path file, String subject) {
        return new FileSystemException(file.toString(), null, subject + " longer than 4 MiB, which no such file is");
    }

    private static void sync(Path path) throws IOException {
        try (var channel = FileChannel.open(path)) {
            channel.force(true);
        }
    }

    private static <T> Optional<T> attempt(Path file, Reader<T> reader) {
        try {
            return Optional.of(reader.read(file));
        } catch (NoSuchFileException e) {
            return Optional.empty();
        } catch (IOException e) {
            throw failure("read", file, e);
        }
    }

    static UncheckedIOException failure(String verb, Path file, IOException cause) {
        var why = cause.toString();
        if (cause instanceof AccessDeniedException) {
            why = "permission denied; run as root";
        } else if (cause instanceof NotLinkException) {
            why = "it should be a symbolic link; copy a host with cp -a";
        } else if (cause instanceof FileSystemException problem && problem.getReason() != null) {
            why = problem.getReason();
        }
        return new UncheckedIOException("cannot " + verb + " " + file + ": " + why, cause);
    }

    private interface Reader<T> {
        T read(Path file) throws IOException;
    }
}
