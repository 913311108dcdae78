package dev.gpunode.operator.operands;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.prepare.StartingPod;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.ContainerBuilder;
import io.fabric8.kubernetes.api.model.EnvFromSource;
import io.fabric8.kubernetes.api.model.EnvVar;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.LocalObjectReference;
import io.fabric8.kubernetes.api.model.OwnerReference;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodBuilder;
import io.fabric8.kubernetes.api.model.PodSpec;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Builds the pods that pull a node's next images before it is drained. They meet Pod Security's restricted level, and get no GPU. */
public record PullPods(OperandPods pods) {
    private static final PodSpec POD = Templates.YAML.unmarshal("""
            restartPolicy: Never
            terminationGracePeriodSeconds: 0
            serviceAccountName: gpunode-operand
            automountServiceAccountToken: false
            enableServiceLinks: false
            tolerations: [{operator: Exists}]
            securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
            """, PodSpec.class);

    /** The requests are zero so that a full node admits the pod. They are explicit because a quota may require them. */
    private static final Container CONTAINER = Templates.YAML.unmarshal("""
            command: ["true"]
            resources: {requests: {cpu: "0", memory: "0"}, limits: {cpu: 500m, memory: 64Mi}}
            securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
            """, Container.class);

    private static final LoadingCache<Map.Entry<OperandPods, Operand>, PodSpec> SPECS = Caffeine.newBuilder()
            .maximumSize(512)
            .executor(Runnable::run)
            .build(key -> key.getKey().pod(withoutPlainVariables(key.getValue())));

    /** What the kubelet needs before it can create a container: the image, and the Secrets and ConfigMaps of its variables. */
    public record Need(String image, @Nullable String pullPolicy, List<EnvVar> env, List<EnvFromSource> envFrom) {
        private static Need of(Container container) {
            var env = container.getEnv().stream().filter(Need::readsAnObject).toList();
            return new Need(container.getImage(), container.getImagePullPolicy(), env, container.getEnvFrom());
        }

        private static boolean readsAnObject(EnvVar variable) {
            var source = variable.getValueFrom();
            return source != null && (source.getSecretKeyRef() != null || source.getConfigMapKeyRef() != null);
        }

        private boolean isPulledAtEveryStart() {
            return pullPolicy == null ? image.endsWith(":latest") : pullPolicy.equals("Always");
        }
    }

    /** One pod. Operands with different pull secrets never share a pod, because a valid secret could hide an invalid one. */
    public record Pull(String name, List<String> secrets, List<Need> needs) {
        private static Pull of(String node, List<String> secrets, List<Need> needs) {
            var id = UUID.nameUUIDFromBytes(
                    List.of(node, secrets, needs).toString().getBytes(StandardCharsets.UTF_8));
            return new Pull(StartingPod.PULL + "-" + Long.toHexString(id.getLeastSignificantBits()), secrets, needs);
        }

        public List<String> images() {
            return needs.stream().map(Need::image).distinct().toList();
        }
    }

    /** Returns the operand's pod without the plain variables of its policy. The result is shared, and must not be changed. */
    public PodSpec specOf(Operand operand) {
        return SPECS.get(Map.entry(pods, operand));
    }

    /** Returns the pods that fetch what the next operands need and the running operands do not already have. */
    public List<Pull> between(String node, List<Operand> running, List<Operand> next) {
        var inUse = running.stream().flatMap(this::needsOf);
        var present = inUse.filter(need -> !need.isPulledAtEveryStart()).toList();
        var bySecrets = new LinkedHashMap<List<String>, List<Need>>();
        for (var operand : next) {
            var needs = needsOf(operand).distinct();
            var missing = needs.filter(need -> !present.contains(need)).toList();
            if (!missing.isEmpty()) {
                bySecrets.merge(pods.pullSecretsOf(operand), missing, Access::union);
            }
        }
        return bySecrets.entrySet().stream()
                .map(group -> Pull.of(node, group.getKey(), group.getValue()))
                .toList();
    }

    /** The pod is bound to the node and has no priority, so it preempts nothing. It is deleted with its GpuNode. */
    public Pod pod(Pull pull, HasMetadata gpuNode) {
        var containers = new ArrayList<Container>();
        pull.needs.forEach(need -> containers.add(container("image-" + containers.size(), need)));
        var node = gpuNode.getMetadata().getName();
        var uid = gpuNode.getMetadata().getUid();
        var owner = new OwnerReference(gpuNode.getApiVersion(), null, null, gpuNode.getKind(), node, uid);
        return new PodBuilder()
                .withNewMetadata()
                .withNamespace(pods.namespace())
                .withName(pull.name)
                .addToLabels(StartingPod.NAME_LABEL, StartingPod.PULL)
                .addToLabels(WellKnownKeys.MANAGED_BY, WellKnownKeys.MANAGER)
                .withOwnerReferences(owner)
                .endMetadata()
                .withNewSpecLike(POD)
                .withNodeName(node)
                .withImagePullSecrets(
                        pull.secrets.stream().map(LocalObjectReference::new).toList())
                .withContainers(containers)
                .endSpec()
                .build();
    }

    private static Container container(String name, Need need) {
        return new ContainerBuilder(CONTAINER)
                .withName(name)
                .withImage(need.image)
                .withImagePullPolicy(need.pullPolicy)
                .withEnvFrom(need.envFrom)
                .withEnv(need.env)
                .addToEnv(new EnvVar("NVIDIA_VISIBLE_DEVICES", "void", null))
                .build();
    }

    private Stream<Need> needsOf(Operand operand) {
        return OperandPods.containersOf(specOf(operand)).map(Need::of);
    }

    private static Operand withoutPlainVariables(Operand operand) {
        var references = operand.env().stream().filter(variable -> variable.valueFrom() != null);
        return operand.withEnv(references.toList());
    }
}
