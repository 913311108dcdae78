package dev.gpunode.agent.host;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.core.cluster.ResourceNames;
import dev.gpunode.core.host.Allocation;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The devices that the kubelet has given each pod, from its checkpoint file. */
final class Allocations {
    private static final Logger LOG = LoggerFactory.getLogger(Allocations.class);

    private static final ObjectMapper JSON = new ObjectMapper();

    private Allocations() {}

    /** A pod that is not listed has unknown devices, so a checkpoint that cannot be read lists none. */
    static Map<String, Set<Allocation>> read(HostFiles files, String kubeletRoot) {
        var byPod = new HashMap<String, Set<Allocation>>();
        try {
            var checkpoint = JSON.readTree(files.text(kubeletRoot + "/device-plugins/kubelet_internal_checkpoint")
                    .orElse("{}"));
            for (var entry : checkpoint.at("/Data/PodDeviceEntries")) {
                var resource = entry.path("ResourceName").asText();
                if (ResourceNames.mayBeGpu(resource)) {
                    // A list for each NUMA node, or in old kubelets one flat list.
                    var ids = entry.path("DeviceIDs")
                            .valueStream()
                            .flatMap(part -> part.isArray() ? part.valueStream() : Stream.of(part));
                    byPod.computeIfAbsent(entry.path("PodUID").asText(), pod -> new HashSet<>())
                            .addAll(ids.map(id -> new Allocation(resource, id.asText()))
                                    .toList());
                }
            }
            return byPod;
        } catch (JsonProcessingException | UncheckedIOException e) {
            LOG.debug("The kubelet's allocations are unreadable, so every GPU pod is in scope: {}", e.getMessage());
            return Map.of();
        }
    }
}
