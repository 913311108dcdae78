package dev.gpunode.runtime.kubernetes;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.history.Revision;
import dev.gpunode.core.history.RevisionOutcome;
import dev.gpunode.core.stored.Stored;
import dev.gpunode.runtime.ApiClients;
import io.fabric8.kubernetes.api.model.ObjectMetaBuilder;
import io.fabric8.kubernetes.api.model.apps.ControllerRevision;
import io.fabric8.kubernetes.api.model.apps.ControllerRevisionBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Stores revisions as ControllerRevisions. They have no owner, because nodes may still run a revision of a deleted policy. */
public record RevisionObjects(KubernetesClient client, String namespace) {

    private static final String REVISION = WellKnownKeys.GROUP + "/revision";
    /** This is an annotation, because a policy's name may be too long for a label. */
    private static final String POLICY = WellKnownKeys.GROUP + "/policy";

    private static final String OUTCOME = WellKnownKeys.GROUP + "/outcome";
    /** The content is in Base64. The API server compares immutable data byte by byte, and a patch changes how other text is escaped. */
    private static final String CONTENT = "content";

    public List<Revision> list() {
        var all = client.apps().controllerRevisions().inNamespace(namespace);
        var ours =
                all.withLabel(WellKnownKeys.MANAGED_BY, WellKnownKeys.MANAGER).withLabel(REVISION);
        return ours.list().getItems().stream().map(this::read).toList();
    }

    public Revision create(Revision revision) {
        var content =
                Revision.Content.FORMAT.write(revision.content().readable().orElseThrow());
        var object = new ControllerRevisionBuilder(named(revision))
                .editMetadata()
                .addToLabels(WellKnownKeys.MANAGED_BY, WellKnownKeys.MANAGER)
                .addToLabels(REVISION, revision.id())
                .addToAnnotations(POLICY, revision.policy())
                .addToAnnotations(OUTCOME, RevisionOutcome.FORMAT.write(revision.result()))
                .endMetadata()
                .withRevision(revision.number())
                .build();
        object.setData(Map.of(CONTENT, Base64.getEncoder().encodeToString(content.getBytes(StandardCharsets.UTF_8))));
        return revision.atVersion(ApiClients.versionOf(client.resource(object).create()));
    }

    public Revision writeOutcome(Revision revision) {
        var annotations = Map.of(OUTCOME, RevisionOutcome.FORMAT.write(revision.result()));
        var metadata = Map.of("resourceVersion", revision.version(), "annotations", annotations);
        return revision.atVersion(ApiClients.versionOf(ApiClients.patchMetadata(client, named(revision), metadata)));
    }

    public void delete(Revision revision) {
        client.resource(named(revision)).delete();
    }

    private ControllerRevision named(Revision revision) {
        var metadata = new ObjectMetaBuilder().withNamespace(namespace).withName(revision.name());
        return new ControllerRevisionBuilder().withMetadata(metadata.build()).build();
    }

    private Revision read(ControllerRevision object) {
        var metadata = object.getMetadata();
        var policy = metadata.getAnnotations().getOrDefault(POLICY, "");
        var id = metadata.getLabels().getOrDefault(REVISION, "");
        var outcome = RevisionOutcome.FORMAT.read(metadata.getAnnotations().get(OUTCOME));
        var version = metadata.getResourceVersion();
        var revision = new Revision(policy, id, object.getRevision(), version, contentOf(object), outcome);
        if (revision.name().equals(metadata.getName())) {
            return revision;
        }
        var copy = new Stored.Unreadable<Revision.Content>("is a copy under another name");
        return new Revision(policy, id, revision.number(), version, copy, outcome);
    }

    private Stored<Revision.Content> contentOf(ControllerRevision object) {
        try {
            var json = client.getKubernetesSerialization();
            var data = Optional.ofNullable(object.getData()).map(found -> json.convertValue(found, JsonNode.class));
            var encoded = data.map(tree -> tree.path(CONTENT).asText()).orElse("");
            return Revision.Content.FORMAT.read(
                    new String(Base64.getDecoder().decode(encoded), StandardCharsets.UTF_8));
        } catch (IllegalArgumentException e) {
            return new Stored.Unreadable<>("is corrupt (" + e.getMessage() + ")");
        }
    }
}
