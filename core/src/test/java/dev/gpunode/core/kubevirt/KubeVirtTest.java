package dev.gpunode.core.kubevirt;

import static dev.gpunode.core.kubevirt.VmNode.kubeVirt;
import static dev.gpunode.core.kubevirt.VmNode.tree;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.node.GpuInfo;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class KubeVirtTest {
    private static final String POOL = "nvidia.com/VGPU_10DE_26B5";
    private static final String OWNED =
            "metadata: {namespace: kv, name: kv, ownerReferences: [{kind: HyperConverged, name: hco}]}";

    private final VmNode node = new VmNode();

    private static String permitting(String resource) {
        return "permittedHostDevices: {pciHostDevices: [{pciVendorSelector: '10de:26b5', resourceName: " + resource
                + "}]}";
    }

    private static KubeVirt owned(AllowList.Form form, String spec) {
        return KubeVirt.of(
                tree(OWNED), List.of(AllowList.of(form, tree("metadata: {namespace: kv, name: hco}\nspec: " + spec))));
    }

    private Optional<KubeVirtPatch> permit(KubeVirt kubeVirt) {
        return PermittedDeviceOwnership.edit(kubeVirt.source(), node.policy, List.of(node.member()), true);
    }

    private Optional<KubeVirtPatch> rescan(KubeVirt kubeVirt) {
        var members = List.of(node.member());
        return Rescan.edit(kubeVirt, List.of(node.policy), members, () -> members);
    }

    @ParameterizedTest
    @CsvSource({POOL, "example.com/desktop"})
    void aNodeIsReadyOnlyOnceVirtHandlerAdvertisesAllItsDevices(String resource) {
        node.divided(GpuInfo.Kind.VENDOR_VFIO).divided(GpuInfo.Kind.VENDOR_VFIO);
        assertThat(node.judge(kubeVirt("")).reason()).isEqualTo(Reason.NOT_PERMITTED);

        var kubeVirt = kubeVirt(permitting(resource));
        var stale = node.advertising(resource, 2).judge(kubeVirt);
        assertThat(stale.reason()).isEqualTo(Reason.NOT_ADVERTISED);
        assertThat(stale.message())
                .contains("2 of 4 " + resource, "-n kv delete pod -l kubevirt.io=virt-handler", "spec.nodeName=n");
        assertThat(node.member().isDown()).isTrue();

        assertThat(node.advertising(resource, 4).judge(kubeVirt).reason()).isEqualTo(Reason.CONVERGED);
        assertThat(node.member().isDown()).isFalse();
    }

    @Test
    void asksForOneScanForEachWait() {
        var kubeVirt = kubeVirt(permitting(POOL));
        node.divided(GpuInfo.Kind.VENDOR_VFIO).judge(kubeVirt);
        var value = tree(rescan(kubeVirt).orElseThrow().patch())
                .at("/metadata/annotations")
                .path(Rescan.ANNOTATION)
                .textValue();
        var asked = new KubeVirt(kubeVirt.own(), null, kubeVirt.own(), kubeVirt.mdevs(), value, kubeVirt.troubles());
        assertThat(rescan(asked)).isEmpty();

        node.advertising(POOL, 2).judge(asked);
        assertThat(rescan(asked)).isEmpty();
        assertThat(Rescan.edit(asked, List.of(), List.of(), List::of)
                        .orElseThrow()
                        .patch())
                .contains("\"gpunode.dev/rescan\":null");
    }

    @ParameterizedTest
    @CsvSource({"HYPERCONVERGED_V1,/spec/virtualization", "HYPERCONVERGED_V1BETA1,/spec"})
    void writesToTheOwnerInItsOwnWords(AllowList.Form form, String parent) {
        var kubeVirt = owned(form, "{}");
        assertThat(node.divided(GpuInfo.Kind.VENDOR_VFIO).judge(kubeVirt).message())
                .contains("of HyperConverged kv/hco", "pciDeviceSelector: \"10DE:26B5\"");
        var edit = permit(kubeVirt).orElseThrow();
        assertThat(edit.target().name()).isEqualTo("hco");
        var patch = tree(edit.patch());
        assertThat(patch.at(parent + "/permittedHostDevices/pciHostDevices/0/pciDeviceSelector")
                        .asText())
                .isEqualTo("10DE:26B5");
        assertThat(patch.at("/metadata/annotations")
                        .path(PermittedDeviceOwnership.ANNOTATION)
                        .asText())
                .contains("\"formatVersion\":1");
    }

    @Test
    void leavesAnEntryThatTheAdminDisabled() {
        var kubeVirt = owned(
                AllowList.Form.HYPERCONVERGED_V1BETA1,
                "{permittedHostDevices: {pciHostDevices: [{pciDeviceSelector: '10DE:26B5', resourceName: a/b, disabled: true}]}}");
        assertThat(node.divided(GpuInfo.Kind.VENDOR_VFIO).judge(kubeVirt).message())
                .contains("disabled");
        assertThat(permit(kubeVirt)).isEmpty();
        node.whole("2bb5").advertising("nvidia.com/2bb5", 1);
        assertThat(permit(kubeVirt).orElseThrow().patch())
                .contains("\"disabled\":true", "10DE:2BB5")
                .doesNotContain(POOL);
    }

    @Test
    void hasNothingToEditUnderAnOwnerThatItCannotRead() {
        var kubeVirt = KubeVirt.of(tree(OWNED), List.of());
        assertThat(kubeVirt.source()).isNull();
        assertThat(node.divided(GpuInfo.Kind.VENDOR_VFIO).judge(kubeVirt).message())
                .contains("HyperConverged hco", "cannot read");
    }

    @Test
    void tellsTheNamesOfGpusFromThoseOfTheirAudioFunctions() {
        node.whole("2bb5")
                .whole("1eb1")
                .advertising("nvidia.com/2bb5", 1)
                .advertising("nvidia.com/22e8", 1)
                .advertising("nvidia.com/TU104GL_QUADRO_RTX_4000", 1)
                .advertising("nvidia.com/TU104_HD_AUDIO_CONTROLLER", 1);
        assertThat(VmDevice.on(node.member()))
                .extracting(device -> device.entry().resourceName())
                .containsExactly("nvidia.com/2bb5", "nvidia.com/TU104GL_QUADRO_RTX_4000");
    }

    @Test
    void modelsThatCannotBeToldApartDoNotKeepANodeFromBeingReady() {
        node.whole("1eb8")
                .whole("1eb1")
                .advertising("nvidia.com/TU104GL_TESLA_T4", 1)
                .advertising("nvidia.com/TU104GL_QUADRO_RTX_4000", 1);
        assertThat(node.judge(kubeVirt("")).reason()).isEqualTo(Reason.CONVERGED);
        assertThat(permit(kubeVirt(""))).isEmpty();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            v1.7.2 | '' | add DisableMDEVConfiguration
            v1.7.2 | mediatedDevicesConfiguration: {enabled: false} | add DisableMDEVConfiguration
            v1.7.2 | developerConfiguration: {featureGates: [DisableMDEVConfiguration]} |
            v1.10.0 | '' | enabled: false.
            latest | '' | enabled: false, or before KubeVirt 1.8
            v1.8.0 | mediatedDevicesConfiguration: {enabled: false} |
            v1.8.0 | mediatedDevicesConfiguration: {enabled: true}, developerConfiguration: {featureGates: [DisableMDEVConfiguration]} | enabled: false.
            v1.8.0 | permittedHostDevices: {mediatedDevices: [{mdevNameSelector: NVIDIA L40-24Q, externalResourceProvider: true}]} |
            v1.8.0 | permittedHostDevices: {mediatedDevices: [{mdevNameSelector: NVIDIA L40-24Q}]} | enabled: false.
            v1.8.0 | mediatedDevicesConfiguration: {mediatedDeviceTypes: [NVIDIA_L40-24Q]} |
            v1.8.0 | mediatedDevicesConfiguration: {mediatedDeviceTypes: [NVIDIA_L40-24Q], nodeMediatedDeviceTypes: [{nodeSelector: {pool: vms}, mediatedDeviceTypes: [x]}]} | enabled: false.
            """)
    void reportsAKubeVirtThatRemovesMdevs(String version, String configuration, String remedy) {
        var resource = tree(
                "spec: {configuration: {%s}}\nstatus: {observedKubeVirtVersion: %s}".formatted(configuration, version));
        var ready = node.divided(GpuInfo.Kind.MDEV).judge(KubeVirt.of(resource, List.of()));
        var kept = node.member().condition(KubeVirtConditions.KEEPS_VGPUS).orElseThrow();
        assertThat(kept.isTrue()).isEqualTo(remedy == null);
        if (remedy != null) {
            assertThat(List.of(kept.message(), ready.message()))
                    .allSatisfy(text -> assertThat(text).contains("NVIDIA L40-24Q", remedy));
        }
    }

    @Test
    void aPolicyRepeatsTheProblemOfItsNodes() {
        node.divided(GpuInfo.Kind.VENDOR_VFIO).judge(kubeVirt(""));
        assertThat(KubeVirtConditions.ofPolicy(List.of(node.member())))
                .singleElement()
                .satisfies(check -> {
                    assertThat(check.type()).isEqualTo(KubeVirtConditions.PERMITTED);
                    assertThat(check.problem().orElseThrow().message()).startsWith("Not permitted on n: ");
                });
        assertThat(KubeVirtConditions.failing(node.member(), KubeVirtConditions.PERMITTED)
                        .orElseThrow()
                        .remedies())
                .as("the policy already sets permitDevices")
                .isEmpty();
    }

    @Test
    void saysWhyGpunodeCouldNotAddTheEntries() {
        var refusing = kubeVirt("").with(Map.of("p", "A webhook refuses the edit."));
        assertThat(node.divided(GpuInfo.Kind.VENDOR_VFIO).judge(refusing).message())
                .contains("A webhook refuses the edit. Add this under");
    }

    @Test
    void saysWhenTheOwnerHasNotCopiedItsList() {
        var kubeVirt = owned(
                AllowList.Form.HYPERCONVERGED_V1BETA1,
                "{" + permitting(POOL).replace("pciVendorSelector", "pciDeviceSelector") + "}");
        assertThat(node.divided(GpuInfo.Kind.VENDOR_VFIO).judge(kubeVirt).message())
                .contains("has not copied them to KubeVirt kv/kv");
    }

    @ParameterizedTest
    @CsvSource({
        "HYPERCONVERGED_V1, mediatedDevicesConfiguration.enabled: false",
        "HYPERCONVERGED_V1BETA1, disableMDevConfiguration: true"
    })
    void mdevHandlingIsTurnedOffInTheOwner(AllowList.Form form, String setting) {
        assertThat(owned(form, "{}").howToKeepMdevs()).contains(setting, "HyperConverged kv/hco");
    }

    @Test
    void findsTheOwnerByItsLabelsAfterARestore() {
        var restored = tree("metadata: {labels: {app.kubernetes.io/managed-by: hco-operator, app: hco}}");
        assertThat(KubeVirt.of(restored, List.of()).owner()).isEqualTo("hco");
    }

    @Test
    void onlyAChangeOfTheSettingsConcernsTheNodes() {
        var updated = tree("metadata: {namespace: kv, name: kv, resourceVersion: '9'}\nstatus: {phase: Deployed}");
        assertThat(kubeVirt("").isAlikeForNodes(KubeVirt.of(updated, List.of())))
                .isTrue();
        assertThat(kubeVirt("").isAlikeForNodes(kubeVirt(permitting(POOL)))).isFalse();
        assertThat(kubeVirt("").isAlikeForNodes(KubeVirt.of(tree(OWNED), List.of())))
                .isFalse();
    }
}
