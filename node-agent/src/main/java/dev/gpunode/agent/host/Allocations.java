package dev.gpunode.agent.host;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.core.cluster.ResourceNames;
import dev.gpunode.core.host.Allocation;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Reads the devices that the kubelet has allocated to each pod from its checkpoint file. */
final class Allocations {
    private static final Logger LOG = LoggerFactory.getLogger(Allocations.class);
    private static final String CHECKPOINT = HostPaths.KUBELET_ROOT + "/device-plugins/kubelet_internal_checkpoint";

    private Allocations() {}

    /** The devices of a pod that is not listed count as unknown, so an unreadable checkpoint lists no pod. */
    static Map<String, Set<Allocation>> read(HostFiles files) {
        var byPod = new HashMap<String, Set<Allocation>>();
        try {
            new ConfigFiles(files)
                    .json(CHECKPOINT)
                    .ifPresent(tree -> tree.at("/Data/PodDeviceEntries").forEach(entry -> add(entry, byPod)));
        } catch (UncheckedIOException e) {
            LOG.debug("The kubelet's allocations are unreadable, so every GPU pod is in scope: {}", e.getMessage());
        }
        return byPod;
    }

    private static void add(JsonNode entry, Map<String, Set<Allocation>> byPod) {
        var resource = entry.path("ResourceName").asText();
        if (ResourceNames.mayBeGpu(resource)) {
            var devices = byPod.computeIfAbsent(entry.path("PodUID").asText(), pod -> new HashSet<>());
            for (var ofNumaNode : entry.path("DeviceIDs")) {
                ofNumaNode.forEach(id -> devices.add(new Allocation(resource, id.asText())));
            }
        }
    }
}
