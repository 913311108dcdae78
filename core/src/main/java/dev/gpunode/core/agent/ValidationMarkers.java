package dev.gpunode.core.agent;

import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.operand.Operand;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Keeps the marker files up to date. NVIDIA's operands wait for these files before they start. */
record ValidationMarkers(Observation observed) {

    /**
     * Returns the next write that makes the markers true for a target. The links in /dev/char come first, because the markers wait for them.
     *
     * @param previous the target that an open transition is leaving. Its markers are removed
     */
    Optional<Decision> update(@Nullable ResolvedTarget target, @Nullable ResolvedTarget previous) {
        var unlinked = target == null
                ? List.<DeviceFiles.Node>of()
                : observed.readiness(target).unlinkedNodes();
        if (!unlinked.isEmpty()) {
            return Optional.of(new Decision.LinkDevices(unlinked));
        }
        var wanted = target == null || Operand.allOf(target).isEmpty()
                ? Map.<String, String>of()
                : observed.readiness(target).markers();
        return Stream.of(target, previous)
                .filter(Objects::nonNull)
                .flatMap(each -> observed.readiness(each).ownMarkers().stream())
                .filter(name -> !Objects.equals(
                        wanted.get(name), observed.host().markers().get(name)))
                .findFirst()
                .map(name -> new Decision.SetMarker(name, wanted.get(name)));
    }
}
