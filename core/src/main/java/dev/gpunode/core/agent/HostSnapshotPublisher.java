package dev.gpunode.core.agent;

import dev.gpunode.api.node.AgentReport;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Puts a {@link HostSnapshot} into the agent's reports at no cost in writes. It rides along with a report that is written anyway,
 * and causes one only when the hardware or the host's software has changed on a node that is at rest.
 */
public final class HostSnapshotPublisher {
    private record Packed(HostSnapshot survey, String text) {}

    /** These spare reading, and writing, the same text at every pass. */
    private @Nullable Packed lastRead;

    private @Nullable Packed lastWritten;

    public Decision attach(Decision decision, Observation observed) {
        if (decision instanceof Decision.Report report) {
            return new Decision.Report(attach(report.report(), observed), report.busy(), report.rehearsal());
        }
        return decision instanceof Decision.Restore restore
                ? new Decision.Restore(restore.change(), attach(restore.report(), observed))
                : decision;
    }

    private AgentReport attach(AgentReport report, Observation observed) {
        var published = observed.published();
        var text = published == null ? null : published.survey();
        var same = report.withSurvey(text);
        boolean atRest = observed.spec().grant() == null && report.serving();
        if (observed.node().hasJournal() || (same.equals(published) && !atRest)) {
            return same;
        }
        var fresh = HostSnapshot.of(observed.host(), observed.checkpoint().past(observed.host()));
        boolean stands = read(text)
                .filter(known -> same.equals(published) ? known.isLike(fresh) : known.equals(fresh))
                .isPresent();
        if (stands) {
            return same;
        }
        if (lastWritten == null || !lastWritten.survey.equals(fresh)) {
            lastWritten = new Packed(fresh, fresh.write());
        }
        return report.withSurvey(lastWritten.text);
    }

    private Optional<HostSnapshot> read(@Nullable String text) {
        if (text == null) {
            return Optional.empty();
        }
        lastRead = Stream.of(lastRead, lastWritten)
                .filter(known -> known != null && known.text.equals(text))
                .findFirst()
                .or(() -> HostSnapshot.read(text).readable().map(survey -> new Packed(survey, text)))
                .orElse(null);
        return Optional.ofNullable(lastRead).map(Packed::survey);
    }
}
