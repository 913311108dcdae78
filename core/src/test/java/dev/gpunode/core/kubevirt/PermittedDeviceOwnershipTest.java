package dev.gpunode.core.kubevirt;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.TestNode;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class PermittedDeviceOwnershipTest {
    private static final ObjectMapper JSON = new ObjectMapper();

    /** What a release has stored. Never edit it: add the next version beside it. */
    private static final String FORMAT_1 =
            "{\"byPolicy\":{\"p\":[{\"external\":true,\"mediated\":true,\"resourceName\":\"nvidia.com/NVIDIA_L40-8Q\",\"selector\":\"NVIDIA L40-8Q\"}]},\"formatVersion\":1}";

    private static final String THEIRS =
            "{\"mdevNameSelector\":\"GRID T4-1Q\",\"resourceName\":\"example.com/t4\",\"later\":1}";
    private static final String OURS =
            "{\"mdevNameSelector\":\"NVIDIA L40-8Q\",\"resourceName\":\"nvidia.com/NVIDIA_L40-8Q\",\"externalResourceProvider\":true}";

    private static GpuNodePolicy policy(String name) {
        return TestNode.policy(name, "workload: Passthrough, kubevirt: {permitDevices: true}");
    }

    private static Optional<String> patch(String annotation, GpuNodePolicy policy, boolean settled) throws IOException {
        var permitted = JSON.readTree("{\"mediatedDevices\": [" + THEIRS + "," + OURS + "]}");
        return PermittedDeviceOwnership.edit(
                        new AllowList(
                                AllowList.Form.KUBEVIRT, "kubevirt", "kubevirt", "uid", "7", permitted, annotation),
                        policy,
                        List.of(),
                        settled)
                .map(KubeVirtPatch::patch);
    }

    @Test
    void removesOnlyItsOwnEntryAndOnlyOnceEveryNodeHasReported() throws IOException {
        assertThat(patch(FORMAT_1, policy("p"), false)).isEmpty();
        assertThat(patch(FORMAT_1, policy("another"), true)).isEmpty();
        assertThat(patch(FORMAT_1, policy("p"), true).orElseThrow())
                .contains("\"resourceVersion\":\"7\"", "\"mediatedDevices\":[" + THEIRS + "]");
    }

    @Test
    void aPolicyThatIsDeletedWithKeepLeavesItsEntriesToTheAdmin() throws IOException {
        var policy = policy("p");
        policy.getMetadata().setDeletionTimestamp("2026-01-01T00:00:00Z");
        assertThat(patch(FORMAT_1, policy, true).orElseThrow())
                .contains(THEIRS, OURS, "\"gpunode.dev/permitted-devices\":null");
    }

    @Test
    void changesNothingUnderAnAnnotationThatItCannotRead() throws IOException {
        assertThat(patch(FORMAT_1.replace("\"formatVersion\":1", "\"formatVersion\":2"), policy("p"), true))
                .isEmpty();
    }
}
