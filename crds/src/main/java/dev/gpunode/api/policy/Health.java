package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Default;
import io.fabric8.generator.annotation.Max;
import io.fabric8.generator.annotation.Min;
import io.fabric8.generator.annotation.Size;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What gpunode does about the faults of GPUs. It is not part of the revision. */
public record Health(
        @Default("Report")
        @JsonPropertyDescription(
                "With Report, a fault appears in conditions, Events and metrics. Quarantine also taints the node, and evicts nothing. Repair also drains the GPU and resets it, and then reboots the node if rollout.reboots allows that.")
        Action action,

        @Size(max = 256)
        @JsonPropertyDescription(
                "The class of some Xids, instead of the class that gpunode gives them. Each key is an Xid in quotes, and each value is Ignore, Reset, Reboot or Service.")
        @Nullable
        Map<String, FaultClass> xids,

        @Default("2")
        @Min(1)
        @Max(MAX_REPAIRS)
        @JsonPropertyDescription(
                "The maximum number of resets and reboots for one GPU in 24 hours. If the GPU has another fault after that, it needs service.")
        int maxRepairs,

        @JsonPropertyDescription(
                "If more of the policy's nodes than this have faults, no further node is quarantined or repaired. It is a number or a percentage. A percentage is rounded down, to a minimum of one.")
        Budget maxUnhealthy) {

    public static final int MAX_REPAIRS = 10;

    /** The settings of a policy that does not have the field. */
    public static final Health DEFAULT = new Health(Action.REPORT, null, 2, Budget.parse("20%"));

    public enum Action {
        @JsonProperty("Report")
        REPORT,
        @JsonProperty("Quarantine")
        QUARANTINE,
        @JsonProperty("Repair")
        REPAIR
    }

    public Health {
        xids = KeySyntax.XID.check("xids", xids);
    }

    public static Health of(GpuNodePolicy policy) {
        return Objects.requireNonNullElse(policy.getSpec().health(), DEFAULT);
    }
}
