package dev.gpunode.operator.cluster;

import dev.gpunode.core.cluster.PodView;
import io.fabric8.kubernetes.api.model.EnvVar;
import io.fabric8.kubernetes.api.model.LocalObjectReference;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import io.fabric8.kubernetes.api.model.apps.DaemonSetBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The DaemonSet that runs one agent on each labelled node. */
public final class AgentDaemonSet {
    public static final String NAME = "gpunode-agent";
    public static final String NAME_LABEL = "app.kubernetes.io/name";

    private static final Logger LOG = LoggerFactory.getLogger(AgentDaemonSet.class);
    private static final String SETTINGS_HASH = "gpunode.dev/settings-hash";

    private final KubernetesClient client;
    private final AgentSettings settings;
    private final DaemonSet wanted;

    public AgentDaemonSet(KubernetesClient client, AgentSettings settings) {
        this.client = client;
        this.settings = settings;
        this.wanted = build(client.getKubernetesSerialization(), settings);
    }

    public String namespace() {
        return settings.namespace();
    }

    public boolean runs(Pod pod) {
        return settings.namespace().equals(pod.getMetadata().getNamespace())
                && NAME.equals(pod.getMetadata().getLabels().get(NAME_LABEL));
    }

    public boolean isReadyAgent(Pod pod) {
        return runs(pod) && PodView.isReady(pod);
    }

    /** Writes only when the DaemonSet is absent or was made from other settings. */
    public synchronized void ensure() {
        if (isCurrent(client.resource(wanted).get())) {
            return;
        }
        // Owned by its service account, so that no privileged pod outlives an uninstall.
        var owned = new DaemonSetBuilder(wanted).build();
        var account =
                client.serviceAccounts().inNamespace(namespace()).withName(NAME).get();
        if (account == null) {
            LOG.warn("The agents cannot start until service account {}/{} exists", namespace(), NAME);
        } else {
            owned.addOwnerReference(account);
        }
        client.resource(owned).fieldManager("gpunode-operator").forceConflicts().serverSideApply();
        LOG.info("Applied DaemonSet {}/{} with image {}", namespace(), NAME, settings.image());
    }

    public boolean isCurrent(@Nullable DaemonSet found) {
        return found != null
                && Objects.equals(
                        found.getMetadata().getAnnotations().get(SETTINGS_HASH),
                        wanted.getMetadata().getAnnotations().get(SETTINGS_HASH));
    }

    static DaemonSet build(KubernetesSerialization yaml, AgentSettings settings) {
        try (var template = Objects.requireNonNull(AgentDaemonSet.class.getResourceAsStream("agent-daemonset.yaml"))) {
            var set = yaml.unmarshal(template, DaemonSet.class);
            set.getMetadata().setNamespace(settings.namespace());
            var pod = set.getSpec().getTemplate().getSpec();
            pod.setImagePullSecrets(settings.pullSecrets().stream()
                    .map(LocalObjectReference::new)
                    .toList());
            pod.getVolumes().get(0).getHostPath().setPath(settings.hostPath());
            var agent = pod.getContainers().get(0);
            agent.setImage(settings.image());
            agent.setImagePullPolicy(settings.pullPolicy());
            agent.setResources(settings.resources());
            settings.environment().forEach((name, value) -> agent.getEnv().add(new EnvVar(name, value, null)));
            var hash = UUID.nameUUIDFromBytes(yaml.asJson(set).getBytes(StandardCharsets.UTF_8));
            set.getMetadata().setAnnotations(Map.of(SETTINGS_HASH, hash.toString()));
            return set;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
