package dev.gpunode.operator.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.core.TestNode;
import dev.gpunode.core.history.Revision;
import dev.gpunode.core.history.RevisionHistory;
import dev.gpunode.operator.MockApi;
import dev.gpunode.runtime.kubernetes.RevisionObjects;
import io.fabric8.kubernetes.api.model.apps.ControllerRevision;
import io.fabric8.kubernetes.client.dsl.Resource;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class RevisionObjectsTest {
    @RegisterExtension
    final MockApi api = MockApi.storing();

    @RegisterExtension
    final MockApi scripted = MockApi.scripted();

    private final RevisionObjects objects = new RevisionObjects(api.client, "ns");
    private final Revision revision = RevisionHistory.of("p", List.of())
            .next(TestNode.policy("1"), TestNode.NOW)
            .orElseThrow();

    private Resource<ControllerRevision> stored() {
        return api.client.apps().controllerRevisions().inNamespace("ns").withName(revision.name());
    }

    @Test
    void aRevisionIsReadBackUntilItIsDeleted() {
        var created = objects.create(revision);
        assertThat(objects.list()).containsExactly(created);

        objects.delete(created);
        objects.delete(created);

        assertThat(objects.list()).isEmpty();
    }

    @Test
    void anOutcomeIsWrittenConditionally() throws InterruptedException {
        var created = objects.create(revision);

        var path = "/apis/apps/v1/namespaces/ns/controllerrevisions/" + revision.name();
        scripted.server.expect().withPath(path).andReturn(200, stored().get()).always();

        new RevisionObjects(scripted.client, "ns").writeOutcome(created);

        assertThat(scripted.requests())
                .last()
                .asString()
                .contains("PATCH", "\"resourceVersion\":\"" + created.version(), "gpunode.dev/outcome");
    }

    @Test
    void aCorruptRevisionIsListedAsUnreadable() {
        objects.create(revision);
        var object = stored().get();
        object.setData(Map.of("content", "not Base64"));
        api.client.resource(object).update();

        assertThat(objects.list()).hasSize(1).noneMatch(Revision::isReadable);
    }

    @Test
    void aCopyUnderAnotherNameIsUnreadable() {
        objects.create(revision);
        var copy = stored().get();
        copy.getMetadata().setName("copy");
        copy.getMetadata().setResourceVersion(null);
        api.client.resource(copy).create();

        assertThat(objects.list()).extracting(Revision::isReadable).containsExactlyInAnyOrder(true, false);
    }
}
