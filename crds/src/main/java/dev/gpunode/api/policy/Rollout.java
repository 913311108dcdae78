package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Default;
import io.fabric8.generator.annotation.Max;
import io.fabric8.generator.annotation.Min;
import io.fabric8.generator.annotation.Size;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The settings that control when and how fast nodes change. They are not part of the revision. */
public record Rollout(
        @JsonPropertyDescription(
                "The maximum number of nodes that may be unavailable at once, as a number or a percentage. A percentage is rounded down, to a minimum of one. A node is unavailable if its Node is not Ready, it is quarantined, kured is rebooting it, its rollback failed, or it does not advertise its GPUs.")
        Budget maxUnavailable,

        @Default("1")
        @Min(1)
        @Max(100_000)
        @JsonPropertyDescription("The number of failed nodes at which the rollout of a revision halts.")
        int maxFailures,

        @Default("false")
        @JsonPropertyDescription(
                "If true, no transition starts. A transition that has already paused its labels still finishes.")
        boolean suspend,

        @Default("Automatic")
        @JsonPropertyDescription("With Manual, no transition starts until approvedRevision equals status.revision.")
        Approval approval,

        @JsonPropertyDescription("The revision that an admin has approved.") @Nullable
        String approvedRevision,

        @Size(max = 16)
        @JsonPropertyDescription(
                "The maintenance windows in which a transition may start. If there are none, it may start at any time.")
        List<Window> windows,

        @Default("Evict")
        @JsonPropertyDescription(
                "What to do with pods that use the GPUs. Evict evicts them within their disruption budgets. Wait waits for them to finish.")
        PodHandling pods,

        @JsonInclude(JsonInclude.Include.NON_EMPTY)
        @Size(max = 3)
        @JsonPropertyDescription(
                "The kinds of pod to evict even though that destroys work. gpunode waits for the kinds that are not listed. BarePods are pods without a controller, LocalData are pods with an emptyDir on disk, and DoNotDisrupt are pods with an annotation that forbids eviction.")
        List<Protection> alsoEvict,

        @Default("Wait")
        @JsonPropertyDescription(
                "What to do with VMs that have host devices. Wait waits for them to stop. Shutdown evicts their pods, which stops them.")
        MachineHandling virtualMachines,

        @Default("30m")
        @JsonPropertyDescription(
                "How long evicted pods may take to leave a node. After that, the grant is withdrawn and the drain is retried later. It does not limit the wait for a pod or VM that is allowed to finish.")
        Timespan drainTimeout,

        @Default("20m")
        @JsonPropertyDescription(
                "How long labels may stay paused. After that, the agent stops waiting for a step, and a missing agent counts as lost.")
        Timespan transitionTimeout,

        @JsonPropertyDescription(
                "Whether gpunode may reboot a node to repair a GPU, or for a change that needs a reboot. If it is unset, it is Never. kubectl gpunode reboot works with either value.")
        @Nullable
        Reboots reboots,

        @JsonPropertyDescription(
                "How long the canary must stay healthy before other nodes change. A GPU fault in that time fails the revision, and the canary is rolled back. If it is unset, it is 0s.")
        @Nullable
        String soak) {

    public enum Approval {
        @JsonProperty("Automatic")
        AUTOMATIC,
        @JsonProperty("Manual")
        MANUAL
    }

    public enum PodHandling {
        @JsonProperty("Evict")
        EVICT,
        @JsonProperty("Wait")
        WAIT
    }

    public enum MachineHandling {
        @JsonProperty("Wait")
        WAIT,
        @JsonProperty("Shutdown")
        SHUTDOWN
    }

    public enum Reboots {
        @JsonProperty("Never")
        NEVER,
        @JsonProperty("Allowed")
        ALLOWED
    }

    static final String SOAK_EXPECTED = "must be a duration, such as 0s, 90s, 20m or 1h30m";

    public Rollout {
        if (soak != null && !Timespan.hasSyntax(soak)) {
            throw new InvalidFieldException("soak", SOAK_EXPECTED);
        }
        windows = Objects.requireNonNullElse(windows, List.of());
        alsoEvict = Objects.requireNonNullElse(alsoEvict, List.of());
    }

    /** Returns empty if the canary does not soak. */
    public Optional<Timespan> soakTime() {
        var seconds = Optional.ofNullable(soak).flatMap(Timespan::durationOf).map(Duration::toSeconds);
        return seconds.filter(it -> it > 0).map(Timespan::new);
    }
}
