package dev.gpunode.lab.process;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Distinguishes one test's processes from those of other labs in the same JVM. */
public final class OwnProcesses {
    private OwnProcesses() {}

    /** This JVM's descendants that run in the directory, or name it on their command line. */
    public static List<ProcessId> under(Path dir) {
        return ProcessId.of(ProcessHandle.current().pid()).orElseThrow().descendants().stream()
                .filter(process -> belongs(Path.of("/proc", String.valueOf(process.pid())), dir))
                .toList();
    }

    private static boolean belongs(Path process, Path dir) {
        try {
            return Files.readSymbolicLink(process.resolve("cwd")).startsWith(dir.toRealPath())
                    || Files.readString(process.resolve("cmdline"), StandardCharsets.ISO_8859_1)
                            .contains(dir.toString());
        } catch (IOException e) {
            // It has exited.
            return false;
        }
    }
}
