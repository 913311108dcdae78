package dev.gpunode.operator.controllers;

import io.fabric8.kubernetes.api.model.ResourceRequirements;
import java.util.List;
import java.util.Map;

/**
 * The settings of the agents' DaemonSet.
 *
 * @param hostPath the directory on each node that the agent uses as the host's root
 * @param environment additional environment variables
 */
public record AgentSettings(
        String namespace,
        String image,
        String pullPolicy,
        List<String> pullSecrets,
        ResourceRequirements resources,
        String hostPath,
        Map<String, String> environment) {}
