package dev.gpunode.operator.cluster;

import io.fabric8.kubernetes.api.model.ResourceRequirements;
import java.util.List;
import java.util.Map;

/**
 * How the agents run.
 *
 * @param hostPath the directory on each node that the agent takes for the host's root
 * @param environment further variables
 */
public record AgentSettings(
        String namespace,
        String image,
        String pullPolicy,
        List<String> pullSecrets,
        ResourceRequirements resources,
        String hostPath,
        Map<String, String> environment) {}
