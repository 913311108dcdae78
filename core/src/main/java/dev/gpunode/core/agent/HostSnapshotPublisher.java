package dev.gpunode.core.agent;

import dev.gpunode.api.node.AgentReport;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Adds a {@link HostSnapshot} to the agent's reports. The snapshot is refreshed when a report is written anyway. It causes a write of its
 * own only when the hardware or the host's software has changed on an idle node.
 */
public final class HostSnapshotPublisher {
    private record Packed(HostSnapshot snapshot, String text) {}

    // These two save unpacking and packing the same snapshot for every decision.
    private @Nullable Packed lastRead;
    private @Nullable Packed lastWritten;

    public Decision attach(Decision decision, Observation observed) {
        return decision.mapReport(report -> attach(report, observed));
    }

    private AgentReport attach(AgentReport report, Observation observed) {
        var published = observed.published();
        var text = published == null ? null : published.survey();
        var withOldSnapshot = report.withSurvey(text);
        boolean unchanged = withOldSnapshot.equals(published);
        boolean idle = observed.spec().grant() == null && report.serving();
        if (observed.node().hasJournal() || (unchanged && !idle)) {
            return withOldSnapshot;
        }
        var fresh = HostSnapshot.of(observed.host(), observed.checkpoint().past(observed.host()));
        var old = text == null ? null : read(text);
        if (old != null && (unchanged ? old.hasSameHardwareAndSoftware(fresh) : old.equals(fresh))) {
            return withOldSnapshot;
        }
        if (lastWritten == null || !lastWritten.snapshot.equals(fresh)) {
            lastWritten = new Packed(fresh, fresh.write());
        }
        return report.withSurvey(lastWritten.text);
    }

    private @Nullable HostSnapshot read(String text) {
        if (lastRead == null || !lastRead.text.equals(text)) {
            var known = Optional.ofNullable(lastWritten).filter(packed -> packed.text.equals(text));
            lastRead = known.or(() -> HostSnapshot.read(text).readable().map(it -> new Packed(it, text)))
                    .orElse(null);
        }
        return lastRead == null ? null : lastRead.snapshot;
    }
}
