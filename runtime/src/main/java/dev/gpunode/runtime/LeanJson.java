package dev.gpunode.runtime;

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonIncludeProperties;
import com.fasterxml.jackson.databind.module.SimpleModule;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.ContainerStatus;
import io.fabric8.kubernetes.api.model.KubernetesResource;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.NodeSpec;
import io.fabric8.kubernetes.api.model.NodeStatus;
import io.fabric8.kubernetes.api.model.ObjectMeta;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.Status;
import io.fabric8.kubernetes.api.model.Volume;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Skips the large fields that no decision reads. Jackson then does not have to inspect hundreds of types at startup or
 * create their objects for each event. Never update a Node, pod or DaemonSet that was read this way: patch it.
 */
final class LeanJson {
    private static final Map<Class<?>, Set<String>> SKIPPED = Map.of(
            ObjectMeta.class, Set.of("managedFields"),
            NodeSpec.class, Set.of("configSource"),
            NodeStatus.class,
                    Set.of(
                            "addresses",
                            "config",
                            "daemonEndpoints",
                            "features",
                            "images",
                            "runtimeHandlers",
                            "volumesAttached",
                            "volumesInUse"),
            PodSpec.class,
                    Set.of(
                            "affinity",
                            "dnsConfig",
                            "ephemeralContainers",
                            "hostAliases",
                            "securityContext",
                            "topologySpreadConstraints"),
            Container.class,
                    Set.of(
                            "env",
                            "envFrom",
                            "lifecycle",
                            "livenessProbe",
                            "ports",
                            "readinessProbe",
                            "resizePolicy",
                            "restartPolicyRules",
                            "securityContext",
                            "startupProbe",
                            "volumeDevices",
                            "volumeMounts"),
            ContainerStatus.class, Set.of("allocatedResourcesStatus", "resources", "user", "volumeMounts"));

    /** A drain only needs to know whether a pod keeps data on its node. */
    @JsonIncludeProperties({"name", "emptyDir"})
    private interface LeanVolume {}

    private LeanJson() {}

    /** Does not search the class path for kinds. An event of a kind that is not registered is converted twice. */
    static KubernetesSerialization serialization() {
        var mapper = SkewModule.newMapper()
                .registerModule(new SimpleModule().setDeserializerModifier(new InterningDeserializer()));
        SKIPPED.forEach((type, fields) ->
                mapper.configOverride(type).setIgnorals(JsonIgnoreProperties.Value.forIgnoredProperties(fields)));
        mapper.addMixIn(Volume.class, LeanVolume.class);
        var serialization = new KubernetesSerialization(mapper, false);
        List.<Class<? extends KubernetesResource>>of(
                        Status.class, Node.class, Pod.class, GpuNode.class, GpuNodePolicy.class)
                .forEach(serialization::registerKubernetesResource);
        return serialization;
    }
}
