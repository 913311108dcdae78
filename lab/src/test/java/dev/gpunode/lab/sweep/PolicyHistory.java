package dev.gpunode.lab.sweep;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.OnLeave;
import dev.gpunode.api.policy.Rollout;
import java.time.LocalTime;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Each version of each policy that an admin has written, and when. */
final class PolicyHistory {
    private static final long DAY = 24 * 60 * Timeline.MINUTE;

    /** @param policy null while there is none of that name */
    record Version(long since, GpuNodePolicy policy) {
        boolean leaves() {
            return policy == null
                    || policy.isMarkedForDeletion()
                    || policy.getMetadata().getAnnotations().containsKey(WellKnownKeys.UNINSTALLING);
        }

        /** Whether this version asks its nodes to move to the revision. */
        boolean asksFor(String revision) {
            return policy != null
                    && (!leaves() || policy.getSpec().onLeave() == OnLeave.RESTORE)
                    && policy.revision().equals(revision);
        }

        Rollout rollout() {
            return policy.getSpec().rollout();
        }

        boolean approves(String revision) {
            return rollout().approval() == Rollout.Approval.AUTOMATIC
                    || revision.equals(rollout().approvedRevision());
        }

        /** The sweep's windows are daily and in UTC, and its clock starts at midnight. */
        boolean hasWindowBetween(long from, long to) {
            return rollout().windows().isEmpty()
                    || rollout().windows().stream().anyMatch(window -> {
                        long opens =
                                to / DAY * DAY + LocalTime.parse(window.start()).toSecondOfDay() * Timeline.SECOND;
                        long latest = opens <= to ? opens : opens - DAY;
                        return from < latest + window.duration().seconds() * Timeline.SECOND;
                    });
        }

        long budget(int nodes) {
            var budget = rollout().maxUnavailable();
            return budget.percent() ? Math.max(1, budget.amount() * nodes / 100) : budget.amount();
        }
    }

    private final Map<String, List<Version>> versions = new HashMap<>();

    /** Returns whether an admin has changed something. An edit of a ConfigMap counts once the policy's status shows it. */
    boolean add(String name, GpuNodePolicy policy, long now) {
        var known = versions.computeIfAbsent(name, same -> new ArrayList<>());
        var version = new Version(now, policy);
        if (!known.isEmpty()) {
            var last = known.get(known.size() - 1);
            if (policy != null
                    && last.policy != null
                    && policy.getSpec().equals(last.policy.getSpec())
                    && policy.resolvedSpec().equals(last.policy.resolvedSpec())
                    && version.leaves() == last.leaves()) {
                return false;
            }
        }
        return known.add(version);
    }

    /** The versions that were in force at that time or later, oldest first. */
    List<Version> since(String name, long time) {
        var known = versions.getOrDefault(name, List.of());
        int first = Math.max(0, known.size() - 1);
        while (first > 0 && known.get(first).since >= time) {
            first--;
        }
        return known.subList(first, known.size());
    }
}
