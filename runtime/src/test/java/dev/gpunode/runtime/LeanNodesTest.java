package dev.gpunode.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.policy.GpuNodePolicy;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import org.junit.jupiter.api.Test;

class LeanNodesTest {
    private static final String METADATA = """
            "metadata": {"name": "a", "labels": {"pool": "b"}, "managedFields": [{"manager": "argocd"}]}""";

    private final KubernetesSerialization json = ApiClients.serializationWithLeanNodes();

    @Test
    void aNodeLosesOnlyItsImagesAndManagedFields() {
        var node = json.unmarshal("""
                {%s, "status": {"images": [{"names": ["c"]}], "nodeInfo": {"bootID": "d"}}}""".formatted(METADATA), Node.class);

        assertThat(json.asJson(node)).contains("pool", "bootID").doesNotContain("images", "argocd");
    }

    @Test
    void aPolicyKeepsTheManagedFieldsThatNameItsOwner() {
        var policy = json.unmarshal("{" + METADATA + "}", GpuNodePolicy.class);

        assertThat(policy.getMetadata().getManagedFields()).hasSize(1);
    }
}
