package dev.gpunode.agent.host;

import java.io.UncheckedIOException;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Looks for a live process by its name. It walks /proc only when the one that it found last has gone. */
final class ProcessFinder {
    private static final int LONGEST_NAME = 15;

    private final HostFiles files;
    private final List<String> names;
    private final Predicate<String> counts;
    private @Nullable String lastFound;

    /** {@code counts} is given the directory of a process that has one of the names. */
    ProcessFinder(HostFiles files, List<String> programs, Predicate<String> counts) {
        this.files = files;
        this.names = programs.stream().map(ProcessFinder::asTheKernelCutsIt).toList();
        this.counts = counts;
    }

    boolean findsOne() {
        if (lastFound == null || !matches(lastFound)) {
            lastFound = files.list("proc").stream()
                    .filter(name -> name.chars().allMatch(Character::isDigit))
                    .map(pid -> "proc/" + pid)
                    .filter(this::matches)
                    .findFirst()
                    .orElse(null);
        }
        return lastFound != null;
    }

    /** A process that exits between the open and the read gives an error, and is then gone. */
    private boolean matches(String directory) {
        try {
            return isWanted(directory);
        } catch (UncheckedIOException e) {
            return isWanted(directory);
        }
    }

    private boolean isWanted(String directory) {
        return files.text(directory + "/comm")
                        .map(ProcessFinder::asTheKernelCutsIt)
                        .filter(names::contains)
                        .isPresent()
                && !files.text(directory + "/stat").orElse("").matches("(?s).*\\) [ZX] .*")
                && counts.test(directory)
                && files.exists(directory);
    }

    private static String asTheKernelCutsIt(String name) {
        return name.substring(0, Math.min(LONGEST_NAME, name.length()));
    }
}
