package dev.gpunode.core.agent;

import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.host.DeviceFiles;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Keeps the marker files up to date. NVIDIA's operands wait for these files before they start. */
record ValidationMarkers(Observation observed) {

    /**
     * Returns the next writes that make the markers true for a target. The links in /dev/char come first, because the markers wait for them.
     *
     * @param previous the target that an open transition is leaving. Its markers are removed
     */
    Optional<Decision> update(@Nullable ResolvedTarget target, @Nullable ResolvedTarget previous) {
        var readiness = target == null ? null : observed.readiness(target);
        List<DeviceFiles.Node> unlinked = readiness == null ? List.of() : readiness.unlinkedNodes();
        if (!unlinked.isEmpty()) {
            return Optional.of(new Decision.LinkDevices(unlinked));
        }
        Map<String, String> wanted =
                readiness == null || readiness.operands().isEmpty() ? Map.of() : readiness.markers();
        var present = observed.host().markers();
        var targets = Stream.of(target, previous).filter(Objects::nonNull);
        var names = targets.flatMap(each -> observed.readiness(each).ownMarkers().stream());
        var changes = names.filter(name -> !Objects.equals(wanted.get(name), present.get(name)))
                .distinct()
                .map(name -> new Decision.Marker(name, wanted.get(name)))
                .toList();
        return changes.isEmpty() ? Optional.empty() : Optional.of(new Decision.SetMarkers(changes));
    }
}
