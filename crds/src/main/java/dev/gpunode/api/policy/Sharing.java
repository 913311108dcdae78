package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import io.fabric8.generator.annotation.Default;
import io.fabric8.generator.annotation.Max;
import io.fabric8.generator.annotation.Min;
import io.fabric8.generator.annotation.Required;
import io.fabric8.generator.annotation.Size;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** How several pods share one GPU or one MIG instance. */
public record Sharing(
        @Required
        @JsonPropertyDescription(
                "With TimeSlicing, the pods take turns on the GPU, and nothing limits their memory. With Mps, they run at the same time, and each gets an equal part of the memory.")
        Strategy strategy,

        @Required
        @Min(2)
        @Max(MAX_REPLICAS)
        @JsonPropertyDescription("How many times each GPU or MIG instance is advertised. With Mps, the maximum is "
                + MAX_MPS_REPLICAS + ".")
        int replicas,

        @Size(max = 32)
        @JsonPropertyDescription(
                "Other numbers of replicas for some resources, such as {nvidia.com/mig-1g.10gb: 2}. A resource with 1 replica is not shared. It needs strategy TimeSlicing.")
        @Nullable
        Map<String, Integer> resources,

        @Default("false")
        @JsonPropertyDescription(
                "If true, a shared resource gets the suffix .shared, as in nvidia.com/gpu.shared, so that only pods which ask for a shared GPU get one.")
        boolean rename,

        @JsonPropertyDescription(
                "If true, the kubelet refuses a container that asks for more than one replica. If it is unset, it is false for TimeSlicing and true for Mps.")
        @Nullable
        Boolean failRequestsGreaterThanOne) {

    static final int MAX_REPLICAS = 1024;
    static final int MAX_MPS_REPLICAS = 48;

    /** The pattern is valid both in Java and in RE2. */
    static final String RESOURCE_SYNTAX = "^nvidia[.]com/(gpu|mig-[0-9]{1,2}g[.][a-z0-9.-]{1,24})$";

    public enum Strategy {
        @JsonProperty("TimeSlicing")
        TIME_SLICING,
        @JsonProperty("Mps")
        MPS
    }

    public Sharing {
        resources = resources == null || resources.isEmpty() ? null : resources;
    }

    public boolean usesMps() {
        return strategy == Strategy.MPS;
    }
}
