package dev.gpunode.operator.controllers;

import com.fasterxml.jackson.databind.JsonNode;
import io.fabric8.kubernetes.api.model.EnvVar;
import io.fabric8.kubernetes.api.model.LocalObjectReference;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.dsl.Resource;
import io.fabric8.zjsonpatch.JsonDiff;
import io.javaoperatorsdk.operator.api.config.informer.FieldSelector;
import io.javaoperatorsdk.operator.api.config.informer.InformerEventSourceConfiguration;
import io.javaoperatorsdk.operator.api.reconciler.Context;
import io.javaoperatorsdk.operator.api.reconciler.EventSourceContext;
import io.javaoperatorsdk.operator.api.reconciler.dependent.ReconcileResult;
import io.javaoperatorsdk.operator.processing.dependent.Creator;
import io.javaoperatorsdk.operator.processing.dependent.Matcher.Result;
import io.javaoperatorsdk.operator.processing.dependent.Updater;
import io.javaoperatorsdk.operator.processing.dependent.kubernetes.KubernetesDependentResource;
import io.javaoperatorsdk.operator.processing.event.ResourceID;
import io.javaoperatorsdk.operator.processing.event.source.EventSource;
import io.javaoperatorsdk.operator.processing.event.source.SecondaryToPrimaryMapper;
import io.javaoperatorsdk.operator.processing.event.source.informer.InformerEventSource;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The DaemonSet that runs the agents, as a dependent resource of every Node that needs an agent. A manual edit of a
 * field that gpunode sets is reverted. A field that someone else adds is kept.
 */
public final class AgentDaemonSet extends KubernetesDependentResource<DaemonSet, Node>
        implements Creator<DaemonSet, Node>, Updater<DaemonSet, Node> {
    public static final String NAME = "gpunode-agent";
    public static final String NAME_LABEL = "app.kubernetes.io/name";

    private static final Logger LOG = LoggerFactory.getLogger(AgentDaemonSet.class);

    /** This annotation makes the DaemonSet differ when a setting has been removed. */
    private static final String SETTINGS_HASH = "gpunode.dev/settings-hash";

    /** It reads complete objects, unlike the client in the SDK's context. */
    private final KubernetesClient client;

    private final AgentSettings settings;

    /** The spec that is known to be correct, with any changes that admission webhooks made to it. */
    private @Nullable SpecVersion accepted;

    private record SpecVersion(String uid, long generation) {
        static SpecVersion of(DaemonSet set) {
            return new SpecVersion(set.getMetadata().getUid(), set.getMetadata().getGeneration());
        }
    }

    AgentDaemonSet(KubernetesClient client, AgentSettings settings) {
        super(DaemonSet.class);
        this.client = client;
        this.settings = settings;
    }

    String namespace() {
        return settings.namespace();
    }

    boolean runs(Pod pod) {
        return namespace().equals(pod.getMetadata().getNamespace())
                && NAME.equals(pod.getMetadata().getLabels().get(NAME_LABEL));
    }

    EventSource<DaemonSet, Node> watch(EventSourceContext<Node> context, SecondaryToPrimaryMapper<DaemonSet> mapper) {
        var config = InformerEventSourceConfiguration.from(DaemonSet.class, Node.class)
                .withKubernetesClient(client)
                .withNamespaces(namespace())
                .withFieldSelector(new FieldSelector(new FieldSelector.Field("metadata.name", NAME)))
                .withOnUpdateFilter((after, before) -> !SpecVersion.of(after).equals(SpecVersion.of(before)))
                .withSecondaryToPrimaryMapper(mapper)
                .withPrimaryToSecondaryMapper(node -> Set.of(targetId()));
        var source = new InformerEventSource<DaemonSet, Node>(config.build(), context);
        setEventSource(source);
        return source;
    }

    /** Nodes are reconciled in parallel, and only one of them may write. */
    @Override
    public synchronized ReconcileResult<DaemonSet> reconcile(Node node, Context<Node> context) {
        var result = super.reconcile(node, context);
        accepted = result.getSingleResource().map(SpecVersion::of).orElse(null);
        return result;
    }

    /** Every reconcile of a node calls this, so each version of the spec is compared only once. */
    @Override
    public synchronized Result<DaemonSet> match(DaemonSet actual, Node node, Context<Node> context) {
        return Result.nonComputed(SpecVersion.of(actual).equals(accepted) || hasDesiredFields(actual));
    }

    boolean hasDesiredFields(DaemonSet actual) {
        var json = client.getKubernetesSerialization();
        return JsonDiff.asJson(json.convertValue(build(), JsonNode.class), json.convertValue(actual, JsonNode.class))
                .valueStream()
                .allMatch(difference ->
                        Set.of("add", "copy").contains(difference.path("op").asText()));
    }

    @Override
    protected DaemonSet desired(Node node, Context<Node> context) {
        return build();
    }

    @Override
    protected ResourceID targetSecondaryResourceID(Node node, Context<Node> context) {
        return targetId();
    }

    /** The agents' service account owns the DaemonSet, so that no privileged pod outlives an uninstall. */
    @Override
    protected void addReferenceHandlingMetadata(DaemonSet desired, Node node) {
        var account =
                client.serviceAccounts().inNamespace(namespace()).withName(NAME).get();
        if (account == null) {
            LOG.warn("The agents cannot start until service account {}/{} exists", namespace(), NAME);
        } else {
            desired.addOwnerReference(account);
        }
    }

    @Override
    protected Resource<DaemonSet> prepare(Context<Node> context, DaemonSet desired, Node node, String action) {
        LOG.info("{} DaemonSet {}/{} with image {}", action, namespace(), NAME, settings.image());
        return client.resource(desired);
    }

    private ResourceID targetId() {
        return new ResourceID(NAME, namespace());
    }

    DaemonSet build() {
        var yaml = client.getKubernetesSerialization();
        try (var template = Objects.requireNonNull(AgentDaemonSet.class.getResourceAsStream("agent-daemonset.yaml"))) {
            var set = yaml.unmarshal(template, DaemonSet.class);
            set.getMetadata().setNamespace(namespace());
            var pod = set.getSpec().getTemplate().getSpec();
            var secrets = settings.pullSecrets().stream().map(LocalObjectReference::new);
            pod.setImagePullSecrets(secrets.toList());
            pod.getVolumes().get(0).getHostPath().setPath(settings.hostPath());
            var agent = pod.getContainers().get(0);
            agent.setImage(settings.image());
            agent.setImagePullPolicy(settings.pullPolicy());
            agent.setResources(settings.resources());
            settings.environment().forEach((name, value) -> agent.getEnv().add(new EnvVar(name, value, null)));
            var hash = UUID.nameUUIDFromBytes(yaml.asJson(set).getBytes(StandardCharsets.UTF_8));
            set.getMetadata().getAnnotations().put(SETTINGS_HASH, hash.toString());
            return set;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
