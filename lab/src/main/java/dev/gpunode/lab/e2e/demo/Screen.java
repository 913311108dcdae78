package dev.gpunode.lab.e2e.demo;

import java.io.PrintStream;
import java.util.concurrent.CancellationException;

/** The demo's output, at most {@value #WIDTH} columns wide. A write after it is closed cancels the demo. */
final class Screen {
    static final int WIDTH = 100;

    private static final String BOLD = "1";
    private static final String DIM = "2";
    private static final String GREEN = "32";
    private static final String CYAN = "1;36";
    private static final String PLAIN = "0";

    private final PrintStream out;
    private final boolean colour;
    private int headings;
    private volatile boolean closed;

    Screen(PrintStream out, boolean colour) {
        this.out = out;
        this.colour = colour;
    }

    void heading(String title) {
        headings++;
        var text = "== " + headings + ". " + title + " ";
        print(CYAN, "\n" + text + "=".repeat(Math.max(0, WIDTH - text.length())));
    }

    void say(String text) {
        print(PLAIN, "\n" + wrap(text, WIDTH, "\n"));
    }

    void progress(String text) {
        output("... " + text, DIM);
    }

    /** Wraps the command with shell line continuations, so that it can be pasted. */
    void command(String command) {
        print(BOLD, "\n" + wrap("$ " + command, WIDTH - "    \\".length() - 1, " \\\n    "));
    }

    void output(String line) {
        output(line, PLAIN);
    }

    void verified(String claim) {
        output("[ok] " + claim, GREEN);
    }

    void close() {
        closed = true;
    }

    boolean isClosed() {
        return closed;
    }

    void requireOpen() {
        if (closed) {
            throw new CancellationException("The demo was interrupted");
        }
    }

    private void output(String line, String style) {
        print(style, line.length() <= WIDTH ? line : wrap(line, WIDTH - 5, "\n     "));
    }

    private void print(String style, String text) {
        requireOpen();
        out.println(colour && !style.equals(PLAIN) ? "\033[" + style + "m" + text + "\033[0m" : text);
        // The reader has gone, as after `| head`.
        if (out.checkError()) {
            close();
        }
    }

    private static String wrap(String text, int width, String lineBreak) {
        var wrapped = new StringBuilder();
        var rest = text;
        while (rest.length() > width) {
            int space = rest.lastIndexOf(' ', width);
            int end = space > 0 ? space : width;
            wrapped.append(rest, 0, end).append(lineBreak);
            rest = rest.substring(end).stripLeading();
        }
        return wrapped.append(rest).toString();
    }
}
