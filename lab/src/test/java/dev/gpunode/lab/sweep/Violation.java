package dev.gpunode.lab.sweep;

import java.util.function.Supplier;

/** A broken guarantee. It is an Error, so that no handler in the product can swallow it. */
final class Violation extends AssertionError {
    private static final int KIND_LENGTH = 130;

    private final String rule;

    /** @param rule such as "P4 exact labels" */
    Violation(String rule, String detail) {
        super(rule + ": " + detail);
        this.rule = rule;
    }

    String rule() {
        return rule;
    }

    /** The message without the parts that differ between runs, so that similar failures are counted together. */
    String kind() {
        var general = getMessage()
                .replaceAll("[\\w:.-]*\\d[\\w.-]*", "#")
                .replaceFirst("^#", rule.substring(0, 2))
                .replace("The change to revision # on node # ", "");
        return general.substring(0, Math.min(general.length(), KIND_LENGTH));
    }

    static void unless(boolean holds, String rule, Supplier<String> detail) {
        if (!holds) {
            throw new Violation(rule, detail.get());
        }
    }
}
