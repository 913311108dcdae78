package dev.gpunode.agent.host;

import dev.gpunode.core.nvidia.DriverFiles;
import java.util.List;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Looks for a live process by its name. It searches /proc only when the process that it found last has ended. */
final class ProcessFinder {
    private static final Pattern PID = Pattern.compile("[0-9]{1,9}");

    private final HostFiles files;
    private final List<String> names;
    private final Predicate<String> accepts;
    private @Nullable String lastFound;

    /** {@code accepts} is given the directory of each process that has one of the names. */
    ProcessFinder(HostFiles files, List<String> programs, Predicate<String> accepts) {
        this.files = files;
        this.names = programs.stream().map(DriverFiles::commandName).toList();
        this.accepts = accepts;
    }

    static boolean isPid(String name) {
        return PID.matcher(name).matches();
    }

    static boolean isZombie(HostFiles files, String directory) {
        return files.text(directory + "/stat").orElse("").matches("(?s).*\\) [ZX] .*");
    }

    boolean findsOne() {
        if (lastFound == null || !matches(lastFound)) {
            var processes =
                    files.list("proc").stream().filter(ProcessFinder::isPid).map(pid -> "proc/" + pid);
            lastFound = processes.filter(this::matches).findFirst().orElse(null);
        }
        return lastFound != null;
    }

    private boolean matches(String directory) {
        return HostFiles.retryOnce(() -> names.contains(
                        DriverFiles.commandName(files.text(directory + "/comm").orElse("")))
                && !isZombie(files, directory)
                && accepts.test(directory)
                && files.exists(directory));
    }
}
