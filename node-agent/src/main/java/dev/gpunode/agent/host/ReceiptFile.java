package dev.gpunode.agent.host;

import dev.gpunode.core.health.HealthReading;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * The result of the last reset, which its child process leaves on the host. The child writes it with one system call while it holds
 * the host lock. So once the lock is free, a reset that has ended has a receipt. /run is empty after a reboot.
 */
public final class ReceiptFile {

    /** The end of a writer's script. Its arguments are the file, the id and the command. */
    static final String SCRIPT = """
            file=$1 id=$2
            shift 2
            said=$("$@" 2>&1)
            status=$?
            printf '%s %s %.1000s\\n' "$id" "$status" "$said" >"$file" || exit
            printf '%s' "$said"
            exit "$status"
            """;

    private static final Pattern FORMAT = Pattern.compile("(?s)(\\S+) ([0-9]{1,3})(?: (.*))?");

    private ReceiptFile() {}

    /** Returns what the script writes for a command that has ended in this way. */
    public static String text(String id, int status, String output) {
        return id + " " + status + " " + output + "\n";
    }

    /** The file is empty for a moment while a child replaces it. */
    public static Optional<HealthReading.ResetReceipt> read(HostFiles files) {
        return files.text(HealthReading.ResetReceipt.PATH)
                .map(FORMAT::matcher)
                .filter(parts -> parts.matches())
                .map(parts -> {
                    var said = Objects.toString(parts.group(3), "");
                    return new HealthReading.ResetReceipt(
                            parts.group(1), ChildWriter.errorOf(Integer.parseInt(parts.group(2)), said, files));
                });
    }
}
