package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.journal.Journal;
import java.nio.charset.StandardCharsets;
import java.util.Optional;

/** Whether a journal fits in its Node's annotations, from its opening to its end. */
final class JournalSizeCheck {
    /** TotalAnnotationSizeLimitB in Kubernetes' apimachinery. It counts the bytes of all keys and values. */
    private static final int LIMIT = 256 * 1024;

    /** For the errors that a journal comes to hold, and the annotations that come with the taint. */
    private static final int RESERVE = 16 * 1024;

    private JournalSizeCheck() {}

    /** A node that has been drained may use half of the reserve, so that the grant's own annotations do not stop it. */
    static Optional<StatusReason> lacking(Observation observed, Journal journal) {
        int used = observed.node().annotations().entrySet().stream()
                .mapToInt(annotation -> bytes(annotation.getKey()) + bytes(annotation.getValue()))
                .sum();
        int needed = bytes(WellKnownKeys.JOURNAL)
                + bytes(journal.write())
                + (observed.spec().grant() == null ? RESERVE : RESERVE / 2);
        return used + needed <= LIMIT
                ? Optional.empty()
                : Optional.of(StatusReason.of(
                        Reason.JOURNAL_TOO_LARGE,
                        "The journal of this change needs " + (needed / 1024 + 1) + " KiB in the annotations of "
                                + observed.where()
                                + ", and Kubernetes allows " + LIMIT / 1024
                                + " KiB for all of them together. Nothing was changed."
                                + " Remove large annotations from the Node, or shorten the policy."));
    }

    private static int bytes(String text) {
        return text.getBytes(StandardCharsets.UTF_8).length;
    }
}
