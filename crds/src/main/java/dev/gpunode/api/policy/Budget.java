package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonValue;
import dev.gpunode.api.Messages;

/** The maximum number of a policy's nodes that may be unavailable at once. */
public record Budget(long amount, boolean percent) {
    /** The pattern is valid both in Java and in RE2. */
    public static final String SYNTAX = "^(100|[1-9][0-9]?)%$";

    public static final String EXPECTED = "must be a number of at least 1, or a percentage from 1% to 100%";

    @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
    public static Budget of(long nodes) {
        if (nodes < 1) {
            throw new IllegalArgumentException(nodes + " " + EXPECTED);
        }
        return new Budget(nodes, false);
    }

    @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
    public static Budget parse(String text) {
        if (!text.matches(SYNTAX)) {
            throw new IllegalArgumentException("'" + Messages.clip(text, 40) + "' " + EXPECTED);
        }
        return new Budget(Long.parseLong(text.replace("%", "")), true);
    }

    /** A percentage is rounded down, but never to zero. */
    public long outOf(int nodes) {
        return percent ? Math.max(1, amount * nodes / 100) : amount;
    }

    @JsonValue
    public Object toJson() {
        return percent ? amount + "%" : Long.valueOf(amount);
    }
}
