package dev.gpunode.operator.reconcile;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.kubevirt.KubeVirtPatch;
import dev.gpunode.core.kubevirt.VmNode;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The cache never shows an edit here, as if each were undone at once. */
class KubeVirtEditorTest implements FleetCache.Triggers {
    private final VmNode node = new VmNode().divided(GpuInfo.Kind.VENDOR_VFIO);
    private final FleetCache cache = new FleetCache(this);
    private final List<KubeVirtPatch> written = new ArrayList<>();
    private final List<String> woken = new ArrayList<>();
    private int refusal;

    private final KubeVirtEditor editor = new KubeVirtEditor(cache, edit -> {
        if (refusal != 0) {
            throw new KubernetesClientException("the webhook says no", refusal, null);
        }
        written.add(edit);
    });

    @BeforeEach
    void aNodeThatIsNotPermitted() {
        cache.putPolicy("p", node.policy);
        cache.putNode("n", node.member().node());
        cache.putGpuNode("n", node.member().gpuNode());
        cache.putKubeVirt(VmNode.kubeVirt(""));
        woken.clear();
    }

    /** Returns what the node then says. */
    private String runTenTimes() {
        for (int i = 0; i < 10; i++) {
            editor.update(node.policy, List.of(node.member()), false, TestNode.NOW);
        }
        return node.judge(cache.kubeVirt().orElseThrow()).message();
    }

    @Test
    void stopsAfterThreeRevertsUntilThePolicyIsEdited() {
        assertThat(runTenTimes()).contains("undone gpunode's entries 3 times", "pciVendorSelector");
        assertThat(written).hasSize(3);
        assertThat(woken).containsExactly("n");

        node.policy.getMetadata().setGeneration(2L);
        runTenTimes();
        assertThat(written).hasSize(6);
    }

    @Test
    void aConflictOrARefusalIsNoRevert() {
        refusal = 409;
        assertThat(runTenTimes()).doesNotContain("undone", "refused");
        refusal = 403;
        assertThat(runTenTimes()).contains("refused", "the webhook says no");
        refusal = 0;
        assertThat(runTenTimes()).doesNotContain("refused");
        assertThat(written).hasSize(3);
    }

    @Override
    public void node(String name) {
        woken.add(name);
    }

    @Override
    public void policy(String name) {}
}
