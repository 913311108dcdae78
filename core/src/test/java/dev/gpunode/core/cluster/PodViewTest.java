package dev.gpunode.core.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.fabric8.kubernetes.api.model.ContainerBuilder;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodBuilder;
import io.fabric8.kubernetes.api.model.Quantity;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PodViewTest {
    private static PodBuilder pod(String resource, boolean init) {
        var container = new ContainerBuilder()
                .withNewResources()
                .addToLimits(resource, new Quantity("1"))
                .endResources()
                .build();
        var pod = new PodBuilder()
                .withNewMetadata()
                .withNamespace("ns")
                .withName("p")
                .withUid("u")
                .endMetadata();
        return init
                ? pod.withNewSpec().withInitContainers(container).endSpec()
                : pod.withNewSpec().withContainers(container).endSpec();
    }

    private static PodView view(PodBuilder pod) {
        return PodView.of(List.of(pod.build())).get(0);
    }

    @Test
    void onlyAMirrorPodHasAnotherUidAtTheKubelet() {
        var pod = pod("nvidia.com/gpu", false)
                .editMetadata()
                .addToAnnotations("kubernetes.io/config.hash", "hash")
                .endMetadata();
        assertThat(view(pod).kubeletUid()).isEqualTo("u");
        var mirror = view(pod.editMetadata()
                .addToAnnotations("kubernetes.io/config.mirror", "hash")
                .endMetadata());
        assertThat(mirror.kubeletUid()).isEqualTo("hash");
        assertThat(mirror.uid()).isEqualTo("u");
        assertThat(mirror.isUnevictable()).isTrue();
    }

    @ParameterizedTest
    @CsvSource({
        "nvidia.com/gpu,false,GPU_POD",
        "nvidia.com/gpu,true,GPU_POD",
        "nvidia.com/gpu.shared,false,GPU_POD",
        "nvidia.com/mig-1g.10gb,false,GPU_POD",
        "nvidia.com/TU104GL_TESLA_T4,false,GPU_POD",
        "nvidia.com/2bb5,false,GPU_POD",
        "deviceclass.resource.kubernetes.io/gpu.nvidia.com,false,GPU_POD",
        "deviceclass.resource.kubernetes.io/mig.nvidia.com,true,GPU_POD",
        "deviceclass.resource.kubernetes.io/nic.example.com,false,NONE",
        "rdma/hca_shared_devices_a,false,NONE",
        "nvidia.com/hostdev,false,NONE",
        "cpu,false,NONE"
    })
    void findsGpuRequestsInAnyContainer(String resource, boolean init, PodView.Use use) {
        assertThat(view(pod(resource, init)).use()).isEqualTo(use);
    }

    @ParameterizedTest
    @CsvSource({
        "example.com/my-card,VIRTUAL_MACHINE",
        "devices.kubevirt.io/kvm,NONE",
        "memory,NONE",
        "rdma/hca,NONE",
        "intel.com/sriov_netdevice,NONE",
        "gpu.intel.com/i915,NONE",
        "amd.com/gpu,NONE"
    })
    void findsAVmWithAHostDeviceWhateverItsName(String resource, PodView.Use use) {
        var launcher = pod(resource, false)
                .editMetadata()
                .addToLabels("kubevirt.io", "virt-launcher")
                .endMetadata();
        assertThat(view(launcher).use()).isEqualTo(use);
    }

    @Test
    void leavesOutAPodThatHasFinishedUnlessItIsStillBeingDeleted() {
        var done = pod("nvidia.com/gpu", false)
                .withNewStatus()
                .withPhase("Succeeded")
                .endStatus()
                .build();
        assertThat(PodView.of(List.of(done))).isEmpty();
        done.getMetadata().setDeletionTimestamp("2026-01-01T00:00:00Z");
        assertThat(PodView.of(List.of(done))).hasSize(1);
    }

    @ParameterizedTest
    @CsvSource({"Never, 1, true", "OnFailure, 0, true", "OnFailure, 1, false", "Always, 0, false"})
    void aPodWithAClaimIsTerminatingOnceItsContainersHaveExitedForGood(
            String restartPolicy, int exitCode, boolean terminating) {
        var pod = new KubernetesSerialization().unmarshal("""
      metadata: {namespace: ns, name: p, uid: u}
      spec: {restartPolicy: %s, containers: [{name: c}], resourceClaims: [{name: gpu, resourceClaimName: claim}]}
      status:
        phase: Running
        containerStatuses: [{name: c, state: {terminated: {exitCode: %d, finishedAt: "2026-01-01T00:00:00Z"}}}]
      """.formatted(restartPolicy, exitCode), Pod.class);

        assertThat(PodView.of(List.of(pod)).get(0).terminating()).isEqualTo(terminating);
    }
}
