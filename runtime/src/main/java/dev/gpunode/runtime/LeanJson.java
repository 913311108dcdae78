package dev.gpunode.runtime;

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonIncludeProperties;
import com.fasterxml.jackson.databind.module.SimpleModule;
import com.github.benmanes.caffeine.cache.Interner;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.GpuFeatures;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuNodePolicy;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.ContainerStatus;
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
    private static final Map<Class<?>, String> SKIPPED = Map.of(
            ObjectMeta.class, "managedFields",
            NodeSpec.class, "configSource",
            NodeStatus.class,
                    "addresses config daemonEndpoints features images runtimeHandlers volumesAttached volumesInUse",
            PodSpec.class,
                    "affinity dnsConfig ephemeralContainers hostAliases securityContext topologySpreadConstraints",
            Container.class,
                    "env envFrom lifecycle livenessProbe ports readinessProbe resizePolicy restartPolicyRules"
                            + " securityContext startupProbe volumeDevices volumeMounts",
            ContainerStatus.class, "allocatedResourcesStatus resources user volumeMounts");

    /** Equal values of these immutable types share one object. Most of a GpuNode is the same on every node of a pool. */
    private static final Set<Class<?>> SHARED = Set.of(
            Assignment.class,
            ResolvedTarget.class,
            GpuInfo.class,
            GpuFeatures.class,
            HealthReport.class,
            DisruptionRequest.class);

    /** A drain only needs to know whether a pod keeps data on its node. */
    @JsonIncludeProperties({"name", "emptyDir"})
    private interface LeanVolume {}

    /** Jackson applies these annotations to the setters of a Node. */
    interface LeanNode {
        @JsonIgnoreProperties("managedFields")
        void setMetadata(ObjectMeta metadata);

        @JsonIgnoreProperties("images")
        void setStatus(NodeStatus status);
    }

    private LeanJson() {}

    static KubernetesSerialization forNodesOnly() {
        return new KubernetesSerialization(SkewModule.newMapper().addMixIn(Node.class, LeanNode.class), true);
    }

    /** Does not search the class path for kinds. An event of a kind that is not registered is converted twice. */
    static KubernetesSerialization serialization() {
        var known = Interner.newWeakInterner();
        var sharing = WrappingDeserializer.forTypes(
                SHARED::contains, (plain, parser, context) -> known.intern(plain.deserialize(parser, context)));
        var mapper = SkewModule.newMapper().registerModule(new SimpleModule().setDeserializerModifier(sharing));
        SKIPPED.forEach((type, fields) -> mapper.configOverride(type)
                .setIgnorals(JsonIgnoreProperties.Value.forIgnoredProperties(fields.split(" ", -1))));
        mapper.addMixIn(Volume.class, LeanVolume.class);
        var serialization = new KubernetesSerialization(mapper, false);
        for (var kind : List.of(Status.class, Node.class, Pod.class, GpuNode.class, GpuNodePolicy.class)) {
            serialization.registerKubernetesResource(kind);
        }
        return serialization;
    }
}
