package dev.gpunode.operator.operands;

import dev.gpunode.api.Lists;
import dev.gpunode.api.Memo;
import dev.gpunode.api.operand.Operand;
import dev.gpunode.operator.prepare.StartingPod;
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
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** The pods that bring a node's next images onto it. They meet Pod Security's restricted level, and are given no GPU. */
public final class PullPods {
    private static final long NOT_ROOT = 65_532;

    private static final Memo<Map.Entry<OperandPods, Operand>, PodSpec> SPECS = new Memo<>(
            512,
            key -> key.getKey()
                    .daemonSet(key.getValue()
                            .withEnv(Lists.filter(key.getValue().env(), variable -> variable.valueFrom() != null)))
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
            return Lists.distinct(Lists.map(needs, Need::image));
        }
    }

    public PullPods(OperandPods pods) {
        namespace = pods.namespace();
        this.pods = pods;
    }

    /** The operand's pod, without the plain variables of its policy. It is shared, and must not be changed. */
    public PodSpec specOf(Operand operand) {
        return SPECS.of(Map.entry(pods, operand));
    }

    /** None if the operands that the node runs need all the same. */
    public List<Pull> between(String node, List<Operand> running, List<Operand> next) {
        var present = Lists.filter(Lists.flatMap(running, this::needsOf), need -> !need.isPulledAtEveryStart());
        var bySecrets = new LinkedHashMap<List<String>, List<Need>>();
        for (var operand : next) {
            var secrets = Lists.map(specOf(operand).getImagePullSecrets(), LocalObjectReference::getName);
            Lists.filter(needsOf(operand), need -> !present.contains(need))
                    .forEach(need -> bySecrets
                            .computeIfAbsent(secrets, same -> new ArrayList<>())
                            .add(need));
        }
        return Lists.map(bySecrets.entrySet(), group -> {
            var needs = Lists.distinct(group.getValue());
            var id = UUID.nameUUIDFromBytes(
                    List.of(node, group.getKey(), needs).toString().getBytes(StandardCharsets.UTF_8));
            return new Pull(
                    StartingPod.PULL + "-" + Long.toHexString(id.getLeastSignificantBits()), group.getKey(), needs);
        });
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
                .withLabels(
                        Map.of(StartingPod.NAME_LABEL, StartingPod.PULL, OperandPods.MANAGED_BY, OperandPods.MANAGER))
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
                .withImagePullSecrets(Lists.map(pull.secrets, LocalObjectReference::new))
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
                .withEnv(Lists.concat(need.env, List.of(new EnvVar("NVIDIA_VISIBLE_DEVICES", "void", null))))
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
        return Lists.map(
                Lists.concat(pod.getInitContainers(), pod.getContainers()),
                container -> new Need(
                        container.getImage(),
                        container.getImagePullPolicy(),
                        Lists.filter(
                                container.getEnv(),
                                variable -> variable.getValueFrom() != null
                                        && (variable.getValueFrom().getSecretKeyRef() != null
                                                || variable.getValueFrom().getConfigMapKeyRef() != null)),
                        container.getEnvFrom()));
    }
}
