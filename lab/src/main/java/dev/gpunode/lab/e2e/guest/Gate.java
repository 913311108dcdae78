package dev.gpunode.lab.e2e.guest;

import java.time.Duration;
import java.util.List;

/**
 * Wraps the image's tools that change a host. It records the agent's calls, and can block one so that a test can act at
 * that exact moment. The guest's side is {@code lab/kernel/scripts/gated-tool}.
 */
public final class Gate {
    private static final String STATE = "/run/lab/gate";

    static final String TOOLS = STATE + "/bin";

    private final Guest guest;

    Gate(Guest guest) {
        this.guest = guest;
        guest.check("""
                mkdir -p %s; cd %s; : >calls; mkfifo release
                for tool in dd modprobe rmmod chroot nsenter; do cp /usr/bin/gated-tool bin/$tool; done
                """.formatted(TOOLS, STATE));
    }

    /** Every call so far, as {@code TOOL ARGUMENTS < INPUT}. */
    public List<String> calls() {
        return inState("cat calls").lines().toList();
    }

    /** Blocks the next write of a value to a file whose path ends as given. */
    public void closeBefore(String file, String value) {
        closeBefore(file + " conv=notrunc status=none < " + value);
    }

    /** Blocks the next call that contains this text. */
    public void closeBefore(String text) {
        inState(": >waiting; echo %s >next; mv next gate".formatted(Guest.quote(text)));
    }

    /**
     * Returns the pid of the agent's blocked child process. That process holds the host lock, and runs the tool when the
     * gate opens.
     */
    public int awaitArrival(Duration limit) {
        guest.start("until [ -s %s/waiting ]; do sleep 0.5; done".formatted(STATE))
                .await(limit);
        return Integer.parseInt(inState("cat waiting"));
    }

    /** Lets the blocked call continue. */
    public void open() {
        inState("echo >release");
    }

    private String inState(String script) {
        return guest.check("cd " + STATE + "; " + script);
    }
}
