package dev.gpunode.runtime.kubernetes;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.history.Revision;
import dev.gpunode.core.history.RevisionOutcome;
import dev.gpunode.core.stored.Stored;
import io.fabric8.kubernetes.api.model.apps.ControllerRevision;
import io.fabric8.kubernetes.api.model.apps.ControllerRevisionBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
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
        return client
                .apps()
                .controllerRevisions()
                .inNamespace(namespace)
                .withLabel(WellKnownKeys.MANAGED_BY, WellKnownKeys.MANAGER)
                .withLabel(REVISION)
                .list()
                .getItems()
                .stream()
                .map(this::read)
                .toList();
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
        return revision.atVersion(client.resource(object).create().getMetadata().getResourceVersion());
    }

    public Revision writeOutcome(Revision revision) {
        var patch = Map.of(
                "metadata",
                Map.of(
                        "resourceVersion",
                        revision.version(),
                        "annotations",
                        Map.of(OUTCOME, RevisionOutcome.FORMAT.write(revision.result()))));
        return revision.atVersion(client.resource(named(revision))
                .patch(
                        PatchContext.of(PatchType.JSON_MERGE),
                        client.getKubernetesSerialization().asJson(patch))
                .getMetadata()
                .getResourceVersion());
    }

    public void delete(Revision revision) {
        client.resource(named(revision)).delete();
    }

    private ControllerRevision named(Revision revision) {
        return new ControllerRevisionBuilder()
                .withNewMetadata()
                .withNamespace(namespace)
                .withName(revision.name())
                .endMetadata()
                .build();
    }

    private Revision read(ControllerRevision object) {
        var metadata = object.getMetadata();
        var revision = new Revision(
                metadata.getAnnotations().getOrDefault(POLICY, ""),
                metadata.getLabels().getOrDefault(REVISION, ""),
                object.getRevision(),
                metadata.getResourceVersion(),
                contentOf(object),
                RevisionOutcome.FORMAT.read(metadata.getAnnotations().get(OUTCOME)));
        return revision.name().equals(metadata.getName())
                ? revision
                : new Revision(
                        revision.policy(),
                        revision.id(),
                        revision.number(),
                        revision.version(),
                        new Stored.Unreadable<>("is a copy under another name"),
                        revision.outcome());
    }

    private Stored<Revision.Content> contentOf(ControllerRevision object) {
        try {
            var data = Optional.ofNullable(object.getData())
                    .map(found -> client.getKubernetesSerialization()
                            .convertValue(found, JsonNode.class)
                            .path(CONTENT)
                            .asText());
            return Revision.Content.FORMAT.read(
                    new String(Base64.getDecoder().decode(data.orElse("")), StandardCharsets.UTF_8));
        } catch (IllegalArgumentException e) {
            return new Stored.Unreadable<>("is corrupt (" + e.getMessage() + ")");
        }
    }
}
