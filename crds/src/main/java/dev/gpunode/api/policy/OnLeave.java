package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonProperty;

/** What happens to a policy's nodes when the policy is deleted or gpunode is uninstalled. */
public enum OnLeave {
    @JsonProperty("Keep")
    KEEP,
    @JsonProperty("Restore")
    RESTORE
}
