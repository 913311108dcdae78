package dev.gpunode.operator.operands;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.health.KernelLogParser;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.operand.TemplateVersions;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.EnvVar;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.Quantity;
import io.fabric8.kubernetes.api.model.Toleration;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Checks each pod spec against what NVIDIA's images expect of it. */
class OperandPodsTest {
    private static final String POLICY = """
            apiVersion: gpunode.dev/v1alpha1
            kind: GpuNodePolicy
            metadata: {name: p}
            spec:
              nodeSelector: {allNodes: true}
              workload: Container
              startupTaint: example.com/not-ready
              hostPaths: {kubeletRoot: /var/data/kubelet}
              driver: {version: 580.126.20, kernelModuleType: Open}
              vgpuManager: {image: example.com/nvidia/vgpu-manager, version: 580.105.06}
              devicePlugin:
                env: [{name: FAIL_ON_INIT_ERROR, value: "false"}, {name: NOTE, value: "{{image}}; rm -rf /"}]
                resources: {limits: {memory: 64Mi, cpu: 1}}
                imagePullSecrets: [own]
            """;

    private ResolvedStack stack = stack(Source.MANAGED, true, ResolvedStack.CONTAINERD, "/etc/containerd/config.toml");
    private ImageRegistryOverride registry = new ImageRegistryOverride("", List.of());

    private static ResolvedStack stack(Source source, boolean cdi, String runtime, String config) {
        return TestApi.stack(
                source,
                "/",
                source,
                cdi,
                true,
                runtime,
                config,
                "/run/containerd/containerd.sock",
                "ubuntu24.04",
                null);
    }

    private List<Operand> operands() {
        var yaml = new KubernetesSerialization();
        var policy = yaml.convertValue(yaml.unmarshal(POLICY, Map.class), ObjectNode.class);
        Stream.of(OperandKind.values())
                .filter(OperandKind::isAddOn)
                .forEach(
                        kind -> policy.withObject("/spec/" + kind.policyField()).put("source", "Managed"));
        var plain = PolicyFile.parse(policy).getSpec();
        var withDra = policy.deepCopy();
        withDra.withObject("/spec").put("allocation", "Dra");
        policy.withObject("/spec/sharing").put("strategy", "Mps").put("replicas", 2);
        var shared = PolicyFile.parse(policy).getSpec();
        return Stream.of(
                        operands(plain, Workload.PASSTHROUGH),
                        operands(plain, Workload.VGPU),
                        operands(shared, Workload.CONTAINER),
                        operands(PolicyFile.parse(withDra).getSpec(), Workload.CONTAINER))
                .flatMap(List::stream)
                .toList();
    }

    private List<Operand> operands(GpuNodePolicySpec spec, Workload workload) {
        var card = ResolvedTarget.Card.fromPolicy(
                PciAddress.parse("41:00.0"), DeviceId.parse("2330"), workload, List.of());
        return Operand.allOf(TemplateVersions.OF_THIS_RELEASE.assign(
                null, ResolvedTarget.draft(Assignment.of("p", spec), List.of(card), stack)));
    }

    private DaemonSet set(OperandKind kind) {
        return new OperandPods("ns", registry)
                .daemonSet(Operand.find(operands(), kind).orElseThrow());
    }

    private PodSpec pod(OperandKind kind) {
        return set(kind).getSpec().getTemplate().getSpec();
    }

    private Container main(OperandKind kind) {
        return pod(kind).getContainers().get(0);
    }

    private List<String> env(OperandKind kind) {
        return main(kind).getEnv().stream()
                .map(v -> v.getName() + "="
                        + (v.getValue() != null
                                ? v.getValue()
                                : v.getValueFrom().getFieldRef().getFieldPath()))
                .toList();
    }

    /** "HOST [> CONTAINER]", then B or H for propagation, c if created, ro if read-only. */
    private List<String> mounts(OperandKind kind) {
        var volumes = pod(kind).getVolumes().stream().collect(Collectors.toMap(v -> v.getName(), v -> v.getHostPath()));
        return main(kind).getVolumeMounts().stream()
                .map(mount -> {
                    var host = volumes.get(mount.getName());
                    return host.getPath()
                            + (host.getPath().equals(mount.getMountPath()) ? "" : " > " + mount.getMountPath())
                            + (mount.getMountPropagation() == null
                                    ? ""
                                    : " " + mount.getMountPropagation().charAt(0))
                            + ("DirectoryOrCreate".equals(host.getType()) ? " c" : "")
                            + (Boolean.TRUE.equals(mount.getReadOnly()) ? " ro" : "");
                })
                .toList();
    }

    @ParameterizedTest
    @EnumSource(OperandKind.class)
    void everyOperandIsReplacedOnlyWhenItsRevisionLabelChanges(OperandKind kind) {
        var revision = Operand.find(operands(), kind).orElseThrow().revision();
        assertThat(set(kind).getSpec().getUpdateStrategy().getType()).isEqualTo("OnDelete");
        assertThat(set(kind).getMetadata().getOwnerReferences()).isEmpty();
        assertThat(pod(kind).getNodeSelector())
                .containsOnly(entry(kind.deployLabel(), "true"), entry(kind.revisionLabel(), revision));
        assertThat(pod(kind).getPriorityClassName()).isEqualTo("system-node-critical");
    }

    @ParameterizedTest
    @EnumSource(OperandKind.class)
    void aDriverToleratesEveryTaintAndAnyOtherOperandTheStartupTaint(OperandKind kind) {
        var tolerations = pod(kind).getTolerations();

        assertThat(tolerations).map(Toleration::getKey).contains(WellKnownKeys.TRANSITION_TAINT, "nvidia.com/gpu");
        if (kind.loadsDriver()) {
            assertThat(tolerations).contains(new Toleration(null, null, "Exists", null, null));
        } else {
            assertThat(tolerations).map(Toleration::getKey).contains("example.com/not-ready");
        }
    }

    @ParameterizedTest
    @EnumSource(OperandKind.class)
    void oneRegistrySettingMovesEveryImageAndNoRevision(OperandKind kind) {
        var name = set(kind).getMetadata().getName();
        registry = new ImageRegistryOverride("mirror.example:5000/gpu/", List.of("shared"));
        assertThat(OperandPods.containersOf(pod(kind)))
                .allSatisfy(container -> assertThat(container.getImage()).startsWith("mirror.example:5000/gpu/"));
        assertThat(pod(kind).getImagePullSecrets()).extracting("name").contains("shared");
        assertThat(set(kind).getMetadata().getName()).isEqualTo(name);
    }

    @ParameterizedTest
    @EnumSource(
            names = {
                "DRIVER",
                "VGPU_MANAGER",
                "TOOLKIT",
                "VALIDATOR",
                "DEVICE_PLUGIN",
                "SANDBOX_DEVICE_PLUGIN",
                "FEATURE_DISCOVERY",
                "METRICS_EXPORTER"
            })
    void nvidiasImagesArePrivilegedExceptInTheValidator(OperandKind kind) {
        registry = new ImageRegistryOverride("mirror.example:5000/gpu/", List.of());

        assertThat(OperandPods.containersOf(pod(kind)))
                .allSatisfy(
                        container -> assertThat(container.getImage()).startsWith("mirror.example:5000/gpu/nvidia/"));
        assertThat(main(kind).getSecurityContext().getPrivileged())
                .isEqualTo(kind == OperandKind.VALIDATOR ? null : true);
    }

    @Test
    void vgpuManager() {
        var kind = OperandKind.VGPU_MANAGER;
        assertThat(main(kind).getImage()).isEqualTo("example.com/nvidia/vgpu-manager:580.105.06-ubuntu24.04");
        assertThat(main(kind).getCommand())
                .startsWith(main(OperandKind.DRIVER).getCommand().subList(0, 4).toArray(String[]::new))
                .endsWith("sriov-guard", "nvidia-driver", "init");
        assertThat(List.of(pod(kind).getHostPID(), pod(kind).getHostIPC())).containsOnly(true);
        assertThat(mounts(kind))
                .contains(
                        "/run/nvidia B c",
                        "/dev/vfio c",
                        "/sys/fs/cgroup",
                        "/run/nvidia/driver/lib/firmware > /lib/firmware c");
    }

    @Test
    void driver() {
        var kind = OperandKind.DRIVER;
        assertThat(main(kind).getImage()).isEqualTo("nvcr.io/nvidia/driver:580.126.20-ubuntu24.04");
        assertThat(main(kind).getCommand()).endsWith("nvidia-driver", "init");
        assertThat(pod(kind).getHostPID()).isTrue();
        assertThat(main(kind).getSecurityContext().getSeLinuxOptions().getLevel())
                .isEqualTo("s0");
        assertThat(main(kind).getStartupProbe().getExec().getCommand().get(2))
                .contains(".driver-ctr-ready", ".driver-daemons-status", "GDS_ENABLED");
        assertThat(env(kind))
                .containsExactlyInAnyOrder(
                        "NODE_NAME=spec.nodeName",
                        "NODE_IP=status.hostIP",
                        "KERNEL_MODULE_TYPE=open",
                        "DRIVER_CONFIG_DIGEST=" + operands().get(0).revision());
        assertThat(mounts(kind))
                .containsExactlyInAnyOrder(
                        "/run/nvidia B c",
                        "/run/nvidia-fabricmanager c",
                        "/run/nvidia-topologyd c",
                        "/var/log",
                        "/dev/log",
                        "/etc/os-release > /host-etc/os-release ro",
                        "/sys/devices/system",
                        "/sys/module/firmware_class/parameters/path",
                        "/run/nvidia/driver/lib/firmware > /lib/firmware c",
                        "/run/mellanox/drivers H c",
                        "/run/mellanox/drivers/usr/src H c",
                        "/var/lib/gpunode c ro");
        stack = stack.on("ubuntu24.04", "6.8.0-45-generic");
        assertThat(main(kind).getImage()).endsWith(":580.126.20-6.8.0-45-generic-ubuntu24.04");
    }

    @Test
    void toolkitOnContainerd() {
        var kind = OperandKind.TOOLKIT;
        assertThat(pod(kind).getHostPID()).isTrue();
        assertThat(main(kind).getCommand())
                .containsSubsequence("driver-ready", "--")
                .endsWith("nvidia-toolkit");
        assertThat(env(kind))
                .containsExactlyInAnyOrder(
                        "ROOT=/usr/local/nvidia",
                        "NVIDIA_VISIBLE_DEVICES=void",
                        "TOOLKIT_PID_FILE=/run/nvidia/toolkit/toolkit.pid",
                        "NVIDIA_CONTAINER_RUNTIME_MODES_CDI_DEFAULT_KIND=management.nvidia.com/gpu",
                        "RUNTIME=containerd",
                        "CONTAINERD_RUNTIME_CLASS=nvidia",
                        "CDI_ENABLED=true",
                        "NVIDIA_RUNTIME_SET_AS_DEFAULT=false",
                        "NVIDIA_CONTAINER_RUNTIME_MODE=cdi",
                        "RUNTIME_CONFIG=/runtime/config-dir/config.toml",
                        "CONTAINERD_CONFIG=/runtime/config-dir/config.toml",
                        "RUNTIME_DROP_IN_CONFIG=/runtime/config-dir.d/99-nvidia.toml",
                        "RUNTIME_DROP_IN_CONFIG_HOST_PATH=/etc/containerd/conf.d/99-nvidia.toml",
                        "RUNTIME_SOCKET=/runtime/sock-dir/containerd.sock",
                        "CONTAINERD_SOCKET=/runtime/sock-dir/containerd.sock");
        assertThat(mounts(kind))
                .containsExactlyInAnyOrder(
                        "/run/nvidia/toolkit c",
                        "/run/nvidia/validations c",
                        "/usr/local/nvidia c",
                        "/run/nvidia/driver > /driver-root H c",
                        "/ > /host H ro",
                        "/dev/char > /host-dev-char c",
                        "/var/run/cdi c",
                        "/etc/containerd > /runtime/config-dir/ c",
                        "/etc/containerd/conf.d > /runtime/config-dir.d/ c",
                        "/run/containerd > /runtime/sock-dir/",
                        "/var/lib/gpunode c ro");
    }

    @Test
    void toolkitOnCrioWithoutCdi() {
        stack = stack(Source.MANAGED, false, ResolvedStack.CRIO, "/etc/crio/config.toml");
        assertThat(env(OperandKind.TOOLKIT))
                .contains(
                        "RUNTIME=crio",
                        "CRIO_CONFIG=/runtime/config-dir/config.toml",
                        "CRIO_CONFIG_MODE=hook",
                        "RUNTIME_DROP_IN_CONFIG_HOST_PATH=/etc/crio/crio.conf.d/99-nvidia.conf")
                .noneMatch(variable -> variable.matches("CONTAINERD.*|RUNTIME_SOCKET.*|CDI_ENABLED.*"));
        assertThat(mounts(OperandKind.TOOLKIT))
                .contains(
                        "/etc/crio > /runtime/config-dir/ c",
                        "/etc/crio/crio.conf.d > /runtime/config-dir.d/ c",
                        "/usr/share/containers/oci/hooks.d c")
                .noneMatch(mount -> mount.contains("containerd"));
    }

    @Test
    void devicePlugin() {
        var kind = OperandKind.DEVICE_PLUGIN;
        assertThat(pod(kind).getRuntimeClassName()).isEqualTo("nvidia");
        assertWaitsBeforeItIsCreated(kind, "nvidia-device-plugin");
        assertThat(env(kind))
                .filteredOn(it -> !it.startsWith("DP_DISABLE_HEALTHCHECKS="))
                .containsExactlyInAnyOrder(
                        "PASS_DEVICE_SPECS=true",
                        "DEVICE_ID_STRATEGY=uuid",
                        "MIG_STRATEGY=mixed",
                        "NVIDIA_MIG_MONITOR_DEVICES=all",
                        "NVIDIA_VISIBLE_DEVICES=all",
                        "NVIDIA_DRIVER_CAPABILITIES=all",
                        "MPS_ROOT=/run/nvidia/mps",
                        "CDI_ENABLED=true",
                        "DEVICE_LIST_STRATEGY=cdi-annotations,cdi-cri",
                        "CDI_ANNOTATION_PREFIX=cdi.k8s.io/",
                        "NVIDIA_CDI_HOOK_PATH=/usr/local/nvidia/toolkit/nvidia-cdi-hook",
                        "FAIL_ON_INIT_ERROR=false",
                        "NOTE={{image}}; rm -rf /");
        assertThat(mounts(kind))
                .containsExactlyInAnyOrder(
                        "/var/lib/kubelet/device-plugins",
                        "/run/nvidia/validations c",
                        "/run/nvidia/driver > /driver-root H c",
                        "/ > /host H ro",
                        "/var/run/cdi c",
                        "/run/nvidia/mps > /mps c",
                        "/run/nvidia/mps/shm > /dev/shm c",
                        "/var/lib/gpunode c ro");
        assertThat(main(kind).getResources().getLimits())
                .containsOnly(entry("memory", new Quantity("64Mi")), entry("cpu", new Quantity("1")));
    }

    private void assertWaitsBeforeItIsCreated(OperandKind kind, String program) {
        var waiting = pod(kind).getInitContainers().get(0);
        assertThat(waiting.getCommand()).endsWith("await", "toolkit-ready", "driver-ready", "--");
        assertThat(waiting.getEnv()).containsExactly(new EnvVar("NVIDIA_VISIBLE_DEVICES", "void", null));
        assertThat(main(kind).getCommand()).endsWith("await", "--", program);
    }

    @Test
    void theValidatorHasOnlyWhatTheRuntimeInjects() {
        var pod = pod(OperandKind.VALIDATOR);
        var check = pod.getInitContainers().get(1);

        assertThat(pod.getRuntimeClassName()).isEqualTo("nvidia");
        assertThat(check.getName()).isEqualTo("validate");
        assertThat(check.getSecurityContext().getPrivileged()).isNull();
        assertThat(check.getEnv()).contains(new EnvVar("NVIDIA_VISIBLE_DEVICES", "all", null));
        assertThat(check.getVolumeMounts()).extracting("name").containsExactly("dev-null");
        assertThat(env(OperandKind.VALIDATOR)).containsExactly("NVIDIA_VISIBLE_DEVICES=void");
    }

    @Test
    void aNewRegistryChangesOnlyTheImagesOfAnOlderTemplate() {
        var kind = OperandKind.DEVICE_PLUGIN;
        var older = set(kind);
        older.getSpec().getTemplate().getSpec().getInitContainers().clear();
        var pods = new OperandPods("ns", new ImageRegistryOverride("mirror.example", List.of("shared")));

        var moved = pods.withPresentPulls(older, Operand.find(operands(), kind).orElseThrow())
                .getSpec()
                .getTemplate()
                .getSpec();

        assertThat(moved.getContainers().get(0).getImage()).startsWith("mirror.example/nvidia/");
        assertThat(moved.getImagePullSecrets()).extracting("name").containsExactly("shared", "own");
        assertThat(moved.getInitContainers()).isEmpty();
    }

    @Test
    void aHostStackRunsNoDriverNoToolkitAndNoCdiUnlessFound() {
        stack = stack(Source.HOST, false, ResolvedStack.CONTAINERD, "/etc/containerd/config.toml");
        assertThat(operands()).extracting(Operand::kind).doesNotContain(OperandKind.DRIVER, OperandKind.TOOLKIT);
        assertThat(env(OperandKind.DEVICE_PLUGIN))
                .contains("DEVICE_LIST_STRATEGY=envvar")
                .noneMatch(variable -> variable.contains("CDI"));
    }

    @Test
    void theDevicePluginKeepsOfferingAGpuOnlyAfterAnXidThatIsNoFault() {
        var variable = main(OperandKind.DEVICE_PLUGIN).getEnv().stream()
                .filter(it -> it.getName().equals("DP_DISABLE_HEALTHCHECKS"));
        var xids = List.of(variable.findFirst().orElseThrow().getValue().split(","));
        var log = new KernelLogParser();

        for (int i = 0; i < xids.size(); i++) {
            log.accept("4,%d,1,-;NVRM: Xid (PCI:0000:41:00): %s, details".formatted(i + 1, xids.get(i)));
        }

        assertThat(xids).contains("63", "94");
        assertThat(log.findings().logged())
                .hasSameSizeAs(xids)
                .allMatch(it -> it.finding().faultClass() == FaultClass.IGNORE);
    }

    @Test
    void featureDiscovery() {
        var kind = OperandKind.FEATURE_DISCOVERY;
        assertWaitsBeforeItIsCreated(kind, "gpu-feature-discovery");
        assertThat(env(kind))
                .contains(
                        "GFD_SLEEP_INTERVAL=60s",
                        "GFD_FAIL_ON_INIT_ERROR=true",
                        "USE_NODE_FEATURE_API=false",
                        "NAMESPACE=metadata.namespace",
                        "NODE_NAME=spec.nodeName",
                        "POD_NAME=metadata.name");
        assertThat(mounts(kind)).contains("/etc/kubernetes/node-feature-discovery/features.d c", "/sys ro");
    }

    @Test
    void metricsExporter() {
        var kind = OperandKind.METRICS_EXPORTER;
        assertThat(pod(kind).getInitContainers().get(0).getCommand()).endsWith("toolkit-ready", "--");
        assertThat(pod(kind).getAutomountServiceAccountToken()).isFalse();
        assertThat(env(kind))
                .containsExactlyInAnyOrder(
                        "DCGM_EXPORTER_LISTEN=:9400",
                        "DCGM_EXPORTER_KUBERNETES=true",
                        "DCGM_EXPORTER_COLLECTORS=/etc/dcgm-exporter/dcp-metrics-included.csv",
                        "NODE_NAME=spec.nodeName");
        assertThat(mounts(kind)).containsExactly("/var/data/kubelet/pod-resources > /var/lib/kubelet/pod-resources ro");
        assertThat(main(kind).getReadinessProbe().getHttpGet().getPath()).isEqualTo("/health");
    }

    @Test
    void sandboxDevicePlugin() {
        var kind = OperandKind.SANDBOX_DEVICE_PLUGIN;
        assertThat(pod(kind).getRuntimeClassName()).isNull();
        assertThat(pod(kind).getInitContainers().get(0).getCommand()).endsWith("workload-type", "vfio-pci-ready", "--");
        assertThat(env(kind)).containsExactlyInAnyOrder("NODE_NAME=spec.nodeName", "POD_NAMESPACE=metadata.namespace");
        assertThat(mounts(kind))
                .containsExactlyInAnyOrder("/var/lib/kubelet/device-plugins", "/dev/vfio", "/var/run/cdi c");
    }
}
