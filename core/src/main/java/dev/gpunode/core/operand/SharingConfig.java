package dev.gpunode.core.operand;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.MigStrategy;
import dev.gpunode.api.policy.Sharing;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.nvidia.MigProfile;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * How a node shares its GPUs. The device plugin, GPU Feature Discovery and the MPS control daemon all get it as one configuration file.
 *
 * @param replicas the number of replicas of each resource that is shared
 */
public record SharingConfig(Sharing settings, Map<String, Integer> replicas) {
    public static final String GPU = "nvidia.com/gpu";

    /** The device plugin appends this to a resource that it renames. */
    public static final String SUFFIX = ".shared";

    private static final String PARAMETER = "sharing";
    private static final String PATH = "/etc/gpunode/sharing.json";

    /** The result is empty if the node shares nothing. */
    public static Optional<SharingConfig> of(@Nullable ResolvedTarget target) {
        var settings = target == null ? null : target.assignment().software().sharing();
        if (target == null || settings == null) {
            return Optional.empty();
        }
        var replicas = new TreeMap<String, Integer>();
        replicas.put(GPU, settings.replicas());
        if (!settings.usesMps()) {
            migProfiles(target).forEach(profile -> replicas.put(resourceOf(profile, target), settings.replicas()));
        }
        replicas.putAll(settings.resources() == null ? Map.of() : settings.resources());
        replicas.values().removeIf(count -> count < 2);
        return replicas.isEmpty() ? Optional.empty() : Optional.of(new SharingConfig(settings, replicas));
    }

    /** Returns the resource under which the device plugin advertises the instances of a MIG profile, if they are not shared. */
    public static String resourceOf(String migProfile, ResolvedTarget target) {
        boolean single = target.assignment().software().migStrategy() == MigStrategy.SINGLE;
        return single ? GPU : "nvidia.com/mig-" + migProfile.replace('+', '.');
    }

    public int replicasOf(String resource) {
        return replicas.getOrDefault(resource, 1);
    }

    public String advertisedName(String resource) {
        return settings.rename() && replicas.containsKey(resource) ? resource + SUFFIX : resource;
    }

    /** Returns the parameter that gives an operand the configuration file. */
    static Map<String, String> parameter(OperandContext node) {
        return of(node.target())
                .map(config -> Map.of(PARAMETER, config.json(config.settings.failRequestsGreaterThanOne())))
                .orElse(Map.of());
    }

    /** Leaves out what only the device plugin reads, because a new MPS control daemon needs a drain. */
    static Map<String, String> daemonParameter(OperandContext node) {
        return of(node.target())
                .map(config -> Map.of(PARAMETER, config.json(null)))
                .orElse(Map.of());
    }

    static List<OperandFile> files(Operand operand) {
        var json = operand.parameters().get(PARAMETER);
        return json == null ? List.of() : List.of(new OperandFile.Text(PATH, json));
    }

    /** The format is that of api/config/v1 in NVIDIA/k8s-device-plugin. */
    private String json(@Nullable Boolean failRequests) {
        var file = JsonNodeFactory.instance.objectNode().put("version", "v1");
        var sharing = file.putObject("sharing").putObject(settings.usesMps() ? "mps" : "timeSlicing");
        sharing.put("renameByDefault", settings.rename());
        if (failRequests != null) {
            sharing.put("failRequestsGreaterThanOne", failRequests);
        }
        var resources = sharing.putArray("resources");
        replicas.forEach(
                (name, count) -> resources.addObject().put("name", name).put("replicas", count));
        return file.toString();
    }

    /** The plugin has no wildcard, and ignores a resource that the node lacks. The known profiles cover instances that gpunode did not create. */
    private static TreeSet<String> migProfiles(ResolvedTarget target) {
        var profiles = new TreeSet<String>();
        for (var card : target.cards()) {
            if (card.workload() == Workload.CONTAINER) {
                MigProfile.knownFor(card.deviceId()).forEach(profile -> profiles.add(profile.name()));
                card.division().map(GpuPartitioning::instances).ifPresent(wanted -> profiles.addAll(wanted.keySet()));
            }
        }
        return profiles;
    }
}
