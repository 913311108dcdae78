package dev.gpunode.core;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Messages;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import java.util.regex.Pattern;

/** Damages a valid text in a fixed series of ways. Set {@code -Dgpunode.fuzz=N} for more than the usual number. */
public final class Fuzz {
    private static final int ROUNDS = Integer.getInteger("gpunode.fuzz", 2000);
    private static final int LONGEST_MESSAGE = 400;
    private static final List<String> PIECES = List.of(
            "",
            " ",
            "\n",
            "\0",
            "-",
            "-1",
            "0",
            "0x",
            "9999999999999999999999",
            "1e999",
            "null",
            "true",
            "[]",
            "{}",
            "\"",
            "\"\"",
            "\\",
            "\\7",
            "$1",
            ":",
            ",",
            ".",
            "|",
            "\u0663",
            "\ud800");
    private static final Pattern TOKEN = Pattern.compile("\"[^\"]*\"|\\w+|\\s+|.");

    private Fuzz() {}

    /** The parser must return, or refuse briefly with the given exception, and neither may take long. Null allows no exception. */
    public static void on(String valid, Consumer<String> parser, Class<? extends RuntimeException> refusal) {
        var random = new Random(valid.hashCode());
        var tokens = TOKEN.matcher(valid).results().map(found -> found.group()).toList();
        var clock = ManagementFactory.getThreadMXBean();
        parser.accept(valid);
        for (int round = 0; round < ROUNDS; round++) {
            var text = damaged(new ArrayList<>(tokens), random);
            long start = clock.getCurrentThreadCpuTime();
            try {
                parser.accept(text);
            } catch (RuntimeException | StackOverflowError e) {
                if (refusal == null || e.getClass() != refusal || e.getMessage().length() > LONGEST_MESSAGE) {
                    throw new AssertionError(
                            "Round " + round + " was not refused clearly: " + Messages.clip(text, 2000), e);
                }
            }
            assertThat(Duration.ofNanos(clock.getCurrentThreadCpuTime() - start))
                    .as("the CPU time of round %d", round)
                    .isLessThan(Duration.ofSeconds(2));
        }
    }

    private static String damaged(List<String> tokens, Random random) {
        for (int edits = 1 + random.nextInt(3); edits > 0 && !tokens.isEmpty(); edits--) {
            int at = random.nextInt(tokens.size());
            var span = tokens.subList(at, Math.min(tokens.size(), at + 1 + random.nextInt(4)));
            switch (random.nextInt(6)) {
                case 0 -> span.clear();
                case 1 -> tokens.subList(at, tokens.size()).clear();
                case 2 -> tokens.set(at, tokens.get(random.nextInt(tokens.size())));
                case 3 -> tokens.add(at, String.join("", span).repeat(edits == 1 && random.nextInt(5) == 0 ? 5000 : 2));
                default -> tokens.set(at, PIECES.get(random.nextInt(PIECES.size())));
            }
        }
        return String.join("", tokens);
    }
}
