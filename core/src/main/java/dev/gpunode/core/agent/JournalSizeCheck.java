package dev.gpunode.core.agent;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.journal.Journal;
import java.nio.charset.StandardCharsets;
import java.util.Optional;

/** Checks that a journal fits into the annotations of its Node, from its opening to its end. */
final class JournalSizeCheck {
    /** TotalAnnotationSizeLimitB in Kubernetes' apimachinery. It counts the bytes of all keys and values. */
    private static final int LIMIT = 256 * 1024;

    /** Space for the errors that are added to a journal, and for the annotations that come with the taint. */
    private static final int RESERVE = 16 * 1024;

    private JournalSizeCheck() {}

    /** A node that has a grant may use half of the reserve, so that the annotations of the grant do not block it. */
    static Optional<StatusReason> blocker(Observation observed, Journal journal) {
        int used = observed.node().annotations().entrySet().stream()
                .mapToInt(annotation -> bytes(annotation.getKey()) + bytes(annotation.getValue()))
                .sum();
        int reserve = observed.spec().grant() == null ? RESERVE : RESERVE / 2;
        int needed = bytes(WellKnownKeys.JOURNAL) + bytes(journal.write()) + reserve;
        if (used + needed <= LIMIT) {
            return Optional.empty();
        }
        var message = """
                The journal of this change needs %d KiB in the annotations of %s, and Kubernetes allows %d KiB for all annotations \
                together. Nothing was changed. Remove large annotations from the Node, or shorten the policy.""";
        return Optional.of(StatusReason.of(
                Reason.JOURNAL_TOO_LARGE, message.formatted(needed / 1024 + 1, observed.where(), LIMIT / 1024)));
    }

    private static int bytes(String text) {
        return text.getBytes(StandardCharsets.UTF_8).length;
    }
}
