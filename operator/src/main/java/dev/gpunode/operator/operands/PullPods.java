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
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodBuilder;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.Quantity;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The pods that bring a node's next images onto it. They meet Pod Security's restricted level, and are given no GPU. */
public final class PullPods {
    private static final long NOT_ROOT = 65_532;

    private static final LoadingCache<Map.Entry<OperandPods, Operand>, PodSpec> SPECS = Caffeine.newBuilder()
            .maximumSize(512)
            .executor(Runnable::run)
            .build(key -> key.getKey()
                    .daemonSet(key.getValue()
                            .withEnv(key.getValue().env().stream()
                                    .filter(variable -> variable.valueFrom() != null)
                                    .toList()))
                    .getSpec()
                    .getTemplate()
                    .getSpec());

    private final String namespace;
    private final OperandPods pods;

    /** What the kubelet has to find before it can create a container: the image, and the Secrets and ConfigMaps of its variables. */
    public record Need(String image, @Nullable String pullPolicy, List<EnvVar> env, List<EnvFromSource> envFrom) {
        private boolean isPulledAtEveryStart() {
            return pullPolicy == null ? image.endsWith(":latest") : pullPolicy.equals("Always");
        }
    }

    /** One pod. Operands with different pull secrets share none, or a right secret could hide a wrong one. */
    public record Pull(String name, List<String> secrets, List<Need> needs) {
        public List<String> images() {
            return needs.stream().map(Need::image).distinct().toList();
        }
    }

    public PullPods(OperandPods pods) {
        namespace = pods.namespace();
        this.pods = pods;
    }

    /** The operand's pod, without the plain variables of its policy. It is shared, and must not be changed. */
    public PodSpec specOf(Operand operand) {
        return SPECS.get(Map.entry(pods, operand));
    }

    /** None if the operands that the node runs need all the same. */
    public List<Pull> between(String node, List<Operand> running, List<Operand> next) {
        var present = running.stream()
                .map(this::needsOf)
                .flatMap(Collection::stream)
                .filter(need -> !need.isPulledAtEveryStart())
                .toList();
        var bySecrets = new LinkedHashMap<List<String>, List<Need>>();
        for (var operand : next) {
            var secrets = specOf(operand).getImagePullSecrets().stream()
                    .map(LocalObjectReference::getName)
                    .toList();
            needsOf(operand).stream()
                    .filter(need -> !present.contains(need))
                    .toList()
                    .forEach(need -> bySecrets
                            .computeIfAbsent(secrets, same -> new ArrayList<>())
                            .add(need));
        }
        return bySecrets.entrySet().stream()
                .map(group -> {
                    var needs = group.getValue().stream().distinct().toList();
                    var id = UUID.nameUUIDFromBytes(
                            List.of(node, group.getKey(), needs).toString().getBytes(StandardCharsets.UTF_8));
                    return new Pull(
                            StartingPod.PULL + "-" + Long.toHexString(id.getLeastSignificantBits()),
                            group.getKey(),
                            needs);
                })
                .toList();
    }

    /** It is bound to the node and has no priority, so it preempts nothing. It goes with its GpuNode. */
    public Pod pod(Pull pull, HasMetadata gpuNode) {
        var containers = new ArrayList<Container>();
        pull.needs.forEach(need -> containers.add(container("image-" + containers.size(), need)));
        var owner = gpuNode.getMetadata();
        return new PodBuilder()
                .withNewMetadata()
                .withNamespace(namespace)
                .withName(pull.name)
                .withLabels(Map.of(
                        StartingPod.NAME_LABEL, StartingPod.PULL, WellKnownKeys.MANAGED_BY, WellKnownKeys.MANAGER))
                .addNewOwnerReference()
                .withApiVersion(gpuNode.getApiVersion())
                .withKind(gpuNode.getKind())
                .withName(owner.getName())
                .withUid(owner.getUid())
                .endOwnerReference()
                .endMetadata()
                .withNewSpec()
                .withNodeName(owner.getName())
                .withRestartPolicy("Never")
                .withTerminationGracePeriodSeconds(0L)
                .withServiceAccountName("gpunode-operand")
                .withAutomountServiceAccountToken(false)
                .withEnableServiceLinks(false)
                .withImagePullSecrets(
                        pull.secrets.stream().map(LocalObjectReference::new).toList())
                .addNewToleration()
                .withOperator("Exists")
                .endToleration()
                .withNewSecurityContext()
                .withRunAsNonRoot(true)
                .withRunAsUser(NOT_ROOT)
                .withNewSeccompProfile()
                .withType("RuntimeDefault")
                .endSeccompProfile()
                .endSecurityContext()
                .withContainers(containers)
                .endSpec()
                .build();
    }

    /** It requests nothing, so that a full node admits it, and says so, because a quota may insist on numbers. */
    private static Container container(String name, Need need) {
        return new ContainerBuilder()
                .withName(name)
                .withImage(need.image)
                .withImagePullPolicy(need.pullPolicy)
                .withCommand("true")
                .withEnvFrom(need.envFrom)
                .withEnv(Stream.concat(need.env.stream(), Stream.of(new EnvVar("NVIDIA_VISIBLE_DEVICES", "void", null)))
                        .toList())
                .withNewResources()
                .withRequests(Map.of("cpu", new Quantity("0"), "memory", new Quantity("0")))
                .withLimits(Map.of("cpu", new Quantity("500m"), "memory", new Quantity("64Mi")))
                .endResources()
                .withNewSecurityContext()
                .withAllowPrivilegeEscalation(false)
                .withReadOnlyRootFilesystem(true)
                .withNewCapabilities()
                .withDrop("ALL")
                .endCapabilities()
                .endSecurityContext()
                .build();
    }

    private List<Need> needsOf(Operand operand) {
        var pod = specOf(operand);
        return Stream.concat(pod.getInitContainers().stream(), pod.getContainers().stream())
                .map(container -> new Need(
                        container.getImage(),
                        container.getImagePullPolicy(),
                        container.getEnv().stream()
                                .filter(variable -> variable.getValueFrom() != null
                                        && (variable.getValueFrom().getSecretKeyRef() != null
                                                || variable.getValueFrom().getConfigMapKeyRef() != null))
                                .toList(),
                        container.getEnvFrom()))
                .toList();
    }
}
