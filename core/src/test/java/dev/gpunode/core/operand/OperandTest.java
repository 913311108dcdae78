package dev.gpunode.core.operand;

import static dev.gpunode.core.TestTargets.stack;
import static dev.gpunode.core.TestTargets.target;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;

import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class OperandTest {
    private static final String IMAGES = "driver: {version: 580.1.2}, vgpuManager: {image: a/vgpu, version: 580.3.4}, ";

    private static List<Operand> operands(String settings, ResolvedStack stack, Workload... workloads) {
        var target = TemplateVersions.OF_THIS_RELEASE.assign(null, target(IMAGES + settings, stack, workloads));
        return Operand.allOf(RevisionAliases.inherit(target, null));
    }

    private static Operand operand(OperandKind kind, String settings, ResolvedStack stack) {
        return Operand.find(operands(settings, stack, Workload.CONTAINER), kind).orElseThrow();
    }

    private static ResolvedStack unusualHost(Source toolkit) {
        return new ResolvedStack(
                Source.MANAGED,
                "/",
                toolkit,
                true,
                true,
                ResolvedStack.CONTAINERD,
                "/k3s/config.toml",
                "/run/k3s/c.sock",
                "rhel9.4",
                "5.14",
                true,
                "/opt/ctk",
                "/k3s/d/99.toml",
                "/k3s/base.toml",
                Subscription.filesOf("rhel9.4"));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            CONTAINER   | MANAGED  | priority: 0                           | driver toolkit validator device-plugin feature-discovery
            CONTAINER   | HOST     | priority: 0                           | validator device-plugin feature-discovery
            CONTAINER   | EXTERNAL | devicePlugin: {source: External}      | validator feature-discovery
            CONTAINER   | HOST     | metricsExporter: {source: Managed}    | validator device-plugin feature-discovery metrics-exporter
            VGPU        | MANAGED  | metricsExporter: {source: Managed}    | vgpu-manager sandbox-device-plugin
            VGPU        | HOST     | priority: 0                           | sandbox-device-plugin
            PASSTHROUGH |          | priority: 0                           | sandbox-device-plugin
            PASSTHROUGH |          | sandboxDevicePlugin: {source: None}   | ``
            UNMANAGED   |          | priority: 0                           | ``
            """)
    void aNodeRunsTheOperandsOfItsWorkloadInOrder(Workload workload, Source source, String settings, String expected) {
        var operands = operands(settings, source == null ? null : stack(source), workload);
        assertThat(operands.stream().map(operand -> operand.kind().toString()).collect(Collectors.joining(" ")))
                .isEqualTo(expected);
        assertThat(Operand.driverIn(operands).isPresent()).isEqualTo(source == Source.MANAGED);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            DEVICE_PLUGIN     | devicePlugin: {imagePullSecrets: [key]}        | false
            DEVICE_PLUGIN     | tolerations: [{key: a, operator: Exists}]      | false
            DEVICE_PLUGIN     | toolkit: {version: v9}                         | false
            DEVICE_PLUGIN     | devicePlugin: {env: [{name: A, value: b}]}     | true
            DEVICE_PLUGIN     | migStrategy: Single                            | true
            VALIDATOR         | devicePlugin: {env: [{name: A, value: b}]}     | false
            VALIDATOR         | devicePlugin: {version: v9}                    | true
            TOOLKIT           | hostPaths: {toolkitRoot: /opt/nvidia}          | true
            DRIVER            | hostPaths: {toolkitRoot: /opt/nvidia}          | false
            """)
    void onlyWhatAPodRunsWithChangesItsRevision(OperandKind kind, String edit, boolean changes) {
        var before = operand(kind, "priority: 0", stack(Source.MANAGED)).revision();
        assertThat(!operand(kind, edit, stack(Source.MANAGED)).revision().equals(before))
                .isEqualTo(changes);
    }

    @Test
    void theDriverIsBuiltForTheHost() {
        var driver = operand(OperandKind.DRIVER, "startupTaint: a", unusualHost(Source.MANAGED));
        assertThat(driver.image()).isEqualTo("nvcr.io/nvidia/driver:580.1.2-5.14-rhel9.4");
        assertThat(driver.tolerations()).isEmpty();
        assertThat(Subscription.mountedBy(driver))
                .extracting(Subscription::mountPath)
                .containsExactly("/run/secrets/etc-pki-entitlement", "/run/secrets/rhsm", "/run/secrets/redhat.repo");
    }

    @Test
    void aDigestReplacesTheTag() {
        var digest = "sha256:" + "a".repeat(64);
        assertThat(operand(OperandKind.TOOLKIT, "toolkit: {version: '" + digest + "'}", stack(Source.MANAGED))
                        .image())
                .endsWith("/container-toolkit@" + digest);
    }

    @Test
    void theToolkitEditsTheMainFileOfAnOrdinaryHost() {
        var toolkit = operand(OperandKind.TOOLKIT, "priority: 0", stack(Source.MANAGED));
        assertThat(toolkit.templateValues())
                .contains(
                        entry("runtimeConfigDirectory", "/etc/containerd"),
                        entry("runtimeDropIn", "/etc/containerd/conf.d/99-nvidia.toml"),
                        entry("crioMode", "hook"));
        assertThat(toolkit.runtimeClasses()).isEmpty();
    }

    @Test
    void theToolkitEditsAScratchFileWhereDropInsAreRead() {
        var toolkit = operand(OperandKind.TOOLKIT, "priority: 0", unusualHost(Source.MANAGED));
        assertThat(toolkit.templateValues())
                .contains(
                        entry("runtimeConfigName", "unused-config.toml"),
                        entry("runtimeDropInDirectory", "/k3s/d"),
                        entry("runtimeSocketName", "c.sock"));
        assertThat(toolkit.runtimeClasses()).containsExactly("nvidia", "nvidia-cdi", "nvidia-legacy");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            VALIDATOR         | HOST     | runtimeClass  | false
            VALIDATOR         | MANAGED  | runtimeClass  | true
            VALIDATOR         | MANAGED  | runtimeMarker | runtime-ready
            VALIDATOR         | EXTERNAL | runtimeMarker | toolkit-ready
            DEVICE_PLUGIN     | HOST     | cdiHook       | false
            DEVICE_PLUGIN     | HOST     | hostCdiHook   | /opt/ctk
            DEVICE_PLUGIN     | MANAGED  | cdiHook       | true
            FEATURE_DISCOVERY | HOST     | migStrategy   | mixed
            """)
    void aTemplateGetsTheValuesOfItsHost(OperandKind kind, Source toolkit, String name, String value) {
        assertThat(operand(kind, "priority: 0", unusualHost(toolkit)).templateValues())
                .containsEntry(name, value);
    }

    @ParameterizedTest
    @CsvSource({"PASSTHROUGH, vfio-pci-ready", "VGPU, vgpu-devices-ready"})
    void theSandboxPluginWaitsForItsDevices(Workload workload, String marker) {
        var plugin = operands("priority: 0", null, workload).get(0);
        assertThat(plugin.templateValues()).containsEntry("devicesMarker", marker);
        assertThat(plugin.runtimeClasses()).isEmpty();
    }
}
