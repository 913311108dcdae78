package dev.gpunode.lab.sweep;

import dev.gpunode.core.input.BadInputException;
import java.util.List;
import java.util.Set;

/** One history, from an empty cluster until nothing is written any more. The same run always takes the same course. */
interface Run {
    /** What to pass to {@code --replay} to see it again. */
    String name();

    /**
     * @param audited see {@link RememberingReader}
     * @param trace receives a line for each event, or null
     * @throws Violation if a guarantee is broken
     */
    Tally play(boolean audited, List<String> trace);

    /** @param neededAdmin the lasting faults that kept a node from its target until an admin acted */
    record Tally(int writes, int passes, int faults, Set<String> neededAdmin) {}

    /** {@code seed:N}, or {@code TRANSITION:WRITE:FAULT}. */
    static Run named(String name) {
        var parts = name.split(":", -1);
        try {
            if (parts.length == 2 && parts[0].equals("seed")) {
                return new Schedule(Long.parseLong(parts[1]));
            } else if (parts.length == 3) {
                return new CrashPoint(
                        Transition.valueOf(parts[0]), Integer.parseInt(parts[1]), CrashPoint.Fault.valueOf(parts[2]));
            }
        } catch (IllegalArgumentException e) {
            // Refused below.
        }
        throw new BadInputException(
                "'" + name + "' names no run. Copy a name from a failure, such as seed:17 or TAKEOVER:40:REBOOT_AFTER");
    }
}
