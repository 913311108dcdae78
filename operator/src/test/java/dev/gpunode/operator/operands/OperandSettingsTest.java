package dev.gpunode.operator.operands;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestApi;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.operand.TemplateVersions;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.PodTemplateSpec;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Checks how the optional settings of a policy reach the pods. */
class OperandSettingsTest {
    private static final OperandPods PODS = new OperandPods("ns", new ImageRegistryOverride("", List.of()));

    private String os = "ubuntu24.04";

    private Operand operand(OperandKind kind, String settings) {
        var spec = TestNode.policy("p", "workload: Container, " + settings).getSpec();
        var stack = TestApi.stack(
                Source.MANAGED,
                "/",
                Source.MANAGED,
                true,
                true,
                ResolvedStack.CONTAINERD,
                "/etc/containerd/config.toml",
                "/run/containerd/containerd.sock",
                os,
                null);
        var card = ResolvedTarget.Card.fromPolicy(
                PciAddress.parse("41:00.0"), DeviceId.parse("26b9"), Workload.CONTAINER, List.of());
        var target = TemplateVersions.OF_THIS_RELEASE.assign(
                null, ResolvedTarget.draft(Assignment.of("p", spec), List.of(card), stack));
        return Operand.find(Operand.allOf(target.with(target.assignment(), Map.of())), kind)
                .orElseThrow();
    }

    private PodTemplateSpec pod(OperandKind kind, String settings) {
        return PODS.daemonSet(operand(kind, settings)).getSpec().getTemplate();
    }

    private PodTemplateSpec driver(String settings) {
        return pod(OperandKind.DRIVER, "driver: {version: 580.126.20, " + settings + "}");
    }

    /** Follows each mount of the main container as the kubelet does, to a text or to the key of an object. */
    private static Map<String, String> files(PodTemplateSpec pod) {
        var byName = new TreeMap<String, String>();
        var sources = pod.getSpec().getVolumes().stream()
                .flatMap(volume -> Stream.ofNullable(volume.getProjected()))
                .flatMap(it -> it.getSources().stream());
        sources.forEach(source -> {
            if (source.getConfigMap() != null) {
                source.getConfigMap()
                        .getItems()
                        .forEach(item -> byName.put(
                                item.getPath(),
                                "ConfigMap " + source.getConfigMap().getName() + " " + item.getKey()));
            } else if (source.getSecret() != null) {
                source.getSecret()
                        .getItems()
                        .forEach(item -> byName.put(
                                item.getPath(), "Secret " + source.getSecret().getName() + " " + item.getKey()));
            } else {
                source.getDownwardAPI()
                        .getItems()
                        .forEach(item -> byName.put(
                                item.getPath(),
                                pod.getMetadata()
                                        .getAnnotations()
                                        .get(item.getFieldRef().getFieldPath().split("'")[1])));
            }
        });
        var files = new TreeMap<String, String>();
        main(pod).getVolumeMounts().stream()
                .filter(mount -> mount.getSubPath() != null)
                .forEach(mount -> files.put(mount.getMountPath(), byName.get(mount.getSubPath())));
        return files;
    }

    private static Container main(PodTemplateSpec pod) {
        return pod.getSpec().getContainers().get(0);
    }

    private static List<String> env(Container container) {
        return container.getEnv().stream()
                .map(it -> it.getName() + "=" + it.getValue())
                .toList();
    }

    @ParameterizedTest
    @CsvSource({
        "'', FEATURE_GATES=",
        "'{name: FEATURE_GATES, value: TimeSlicingSettings=true}', FEATURE_GATES=TimeSlicingSettings=true"
    })
    void theDraDriverGetsItsGatesOnlyFromEnv(String variable, String effective) {
        var pod = pod(
                OperandKind.DRA_DRIVER,
                "driver: {version: 580.126.20}, allocation: Dra, draDriver: {env: [" + variable + "]}");

        assertThat(env(main(pod)))
                .filteredOn(it -> it.startsWith("FEATURE_GATES="))
                .containsExactly(effective);
    }

    @Test
    void theClaimCheckGetsItsGpuOnlyThroughItsClaim() {
        var pod = pod(OperandKind.CLAIM_CHECK, "driver: {version: 580.126.20}, allocation: Dra")
                .getSpec();
        var check = pod.getInitContainers().get(0);

        assertThat(pod.getRuntimeClassName()).isNull();
        assertThat(pod.getVolumes()).extracting("hostPath.path").containsExactly("/var/lib/gpunode");
        assertThat(check.getSecurityContext().getPrivileged()).isNull();
        assertThat(check.getResources().getClaims()).hasSize(1);
        assertThat(env(check)).containsExactly("NVIDIA_VISIBLE_DEVICES=void");
    }

    @Test
    void moduleParametersAreOneLineEach() {
        var pod = driver(
                "moduleParameters: {nvidia: {NVreg_RegistryDwords: 'A=0x1;B=2', NVreg_EnableGpuFirmware: 0}, nvidia-uvm: {uvm_disable_hmm: 1}}");

        assertThat(files(pod))
                .isEqualTo(Map.of(
                        "/drivers/nvidia.conf",
                        "NVreg_EnableGpuFirmware=0\nNVreg_RegistryDwords=A=0x1;B=2\n",
                        "/drivers/nvidia-uvm.conf",
                        "uvm_disable_hmm=1\n"));
    }

    @ParameterizedTest
    @CsvSource({
        "ubuntu24.04, /etc/apt/sources.list.d, /usr/local/share/ca-certificates",
        "rhel9, /etc/yum.repos.d, /etc/pki/ca-trust/extracted/pem",
        "sl-micro6.0, /etc/zypp/repos.d, /etc/pki/trust/anchors"
    })
    void repositoriesAndCertificatesGoWhereTheOsHasThem(String system, String repositories, String certificates) {
        os = system;
        var pod = driver(
                "repositories: {configMap: r, keys: [one, two]}, certificates: {configMap: c, keys: [ca]}, gds: {enabled: true}");

        assertThat(files(pod))
                .isEqualTo(Map.of(
                        repositories + "/one",
                        "ConfigMap r one",
                        repositories + "/two",
                        "ConfigMap r two",
                        certificates + "/ca",
                        "ConfigMap c ca"));
        assertThat(pod.getSpec().getContainers().get(1).getImage())
                .isEqualTo("nvcr.io/nvidia/cloud-native/nvidia-fs:2.29.4-" + system);
    }

    @Test
    void aMissingLicenseIsFoundByThePodThatPullsTheImages() {
        var next = operand(OperandKind.DRIVER, "driver: {version: 580.126.20, licensing: {secret: s}}");
        var running = operand(OperandKind.DRIVER, "driver: {version: 580.126.20}");

        assertThat(files(driver("licensing: {secret: s}")))
                .containsOnlyKeys("/drivers/gridd.conf", "/drivers/ClientConfigToken/client_configuration_token.tok");
        assertThat(new PullPods(PODS)
                        .between("n", List.of(running), List.of(next))
                        .get(0)
                        .needs()
                        .get(0)
                        .env())
                .map(variable -> variable.getValueFrom().getSecretKeyRef().getKey())
                .containsExactly("gridd.conf", "client_configuration_token.tok");
    }

    @Test
    void gpuDirectAddsAContainerForEachModule() {
        var settings =
                "rdma: {enabled: true, hostMofed: true}, gds: {enabled: true}, gdrcopy: {enabled: true}, env: [{name: HTTPS_PROXY, value: p}]";
        var pod = driver(settings).getSpec();

        assertThat(pod.getInitContainers()).map(Container::getName).containsExactly("await-network-driver");
        assertThat(pod.getContainers()).map(Container::getName).containsExactly("driver", "peermem", "gds", "gdrcopy");
        assertThat(pod.getContainers()).allMatch(container -> env(container).contains("HTTPS_PROXY=p"));
        assertThat(env(pod.getContainers().get(0)))
                .contains(
                        "KERNEL_MODULE_TYPE=open",
                        "GPU_DIRECT_RDMA_ENABLED=true",
                        "USE_HOST_MOFED=true",
                        "GDS_ENABLED=true",
                        "GDRCOPY_ENABLED=true");
        assertThat(env(main(pod(OperandKind.DEVICE_PLUGIN, "driver: {version: 580.126.20, " + settings + "}"))))
                .contains("GDS_ENABLED=true", "MOFED_ENABLED=true", "GDRCOPY_ENABLED=true");
        assertThat(driver("rdma: {enabled: false}")).isEqualTo(driver("precompiled: false"));
    }

    @ParameterizedTest
    @CsvSource({"DEVICE_PLUGIN", "FEATURE_DISCOVERY", "MPS_CONTROL_DAEMON"})
    void everyProgramThatSharesGpusGetsTheSameFile(OperandKind kind) {
        var pod = pod(kind, "sharing: {strategy: Mps, replicas: 4, rename: true}");

        assertThat(env(main(pod)))
                .contains("CONFIG_FILE=/etc/gpunode/sharing.json")
                .doesNotContain("MIG_STRATEGY=mixed");
        assertThat(files(pod)).isEqualTo(Map.of("/etc/gpunode/sharing.json", """
                {"version":"v1","sharing":{"mps":{"renameByDefault":true,"resources":[{"name":"nvidia.com/gpu","replicas":4}]}}}"""));
    }

    @Test
    void aContainerBesideTheMpsControlDaemonRestoresTheComputeMode() {
        var pod = pod(OperandKind.MPS_CONTROL_DAEMON, "sharing: {strategy: Mps, replicas: 4}");
        var hook = pod.getSpec().getContainers().get(1).getLifecycle().getPreStop();

        assertThat(hook.getExec().getCommand().get(2).lines())
                .contains("nvidia-smi --compute-mode=DEFAULT", "rm -f /mps/.ready");
    }

    @Test
    void theExporterReadsCustomCounters() {
        var pod = pod(
                OperandKind.METRICS_EXPORTER,
                "metricsExporter: {source: Managed, counters: {configMap: c, keys: [own.csv]}}");

        assertThat(files(pod)).isEqualTo(Map.of("/etc/dcgm-exporter/custom/own.csv", "ConfigMap c own.csv"));
        assertThat(env(main(pod))).contains("DCGM_EXPORTER_COLLECTORS=/etc/dcgm-exporter/custom/own.csv");
    }

    @Test
    void theWorkloadRunsUnprivilegedBeforeTheCheckWithItsCommandUnchanged() {
        var settings =
                "sharing: {strategy: Mps, replicas: 2, rename: true}, validation: {image: 'example.com/cuda:1', command: [sh, -c, 'echo \"{{image}}\"; true'], imagePullSecrets: [own]}";
        var pod = pod(OperandKind.VALIDATOR, settings).getSpec();
        var workload = pod.getInitContainers().get(1);

        assertThat(pod.getInitContainers())
                .map(Container::getName)
                .containsExactly("await-runtime", "workload", "validate");
        assertThat(workload.getCommand()).containsExactly("sh", "-c", "echo \"{{image}}\"; true");
        assertThat(workload.getSecurityContext().getAllowPrivilegeEscalation()).isFalse();
        assertThat(env(workload)).contains("CUDA_MPS_PIPE_DIRECTORY=/mps/nvidia.com/gpu.shared/pipe");
        assertThat(pod.getImagePullSecrets()).extracting("name").containsExactly("own");
        assertThat(pod(OperandKind.VALIDATOR, "validation: {image: cuda}")
                        .getSpec()
                        .getInitContainers()
                        .get(1)
                        .getCommand())
                .isEmpty();
    }

    @Test
    void thePodOptionsOfADriverChangeInPlace() {
        var before = operand(
                OperandKind.DRIVER, "driver: {version: 580.126.20, podLabels: {old: a}, podAnnotations: {old: a}}");
        var after = operand(
                OperandKind.DRIVER,
                "driver: {version: 580.126.20, podLabels: {new: b}, priorityClassName: high, imagePullPolicy: Always}");

        assertThat(PODS.withPresentPulls(PODS.daemonSet(before), after)).isEqualTo(PODS.daemonSet(after));
        var pod = PODS.daemonSet(after).getSpec().getTemplate();
        assertThat(pod.getMetadata().getLabels()).containsEntry("new", "b");
        assertThat(pod.getSpec().getPriorityClassName()).isEqualTo("high");
        assertThat(main(pod).getImagePullPolicy()).isEqualTo("Always");
    }

    @Test
    void policiesThatShareADriverCannotLowerEachOthersPriority() {
        var usual = Access.of(operand(OperandKind.DRIVER, "driver: {version: 580.126.20, podLabels: {team: a}}"));
        var low = Access.of(operand(
                OperandKind.DRIVER,
                "driver: {version: 580.126.20, podLabels: {team: b}, priorityClassName: very-low}"));
        var both = usual.and(low);

        assertThat(both).isEqualTo(low.and(usual)).matches(it -> it.covers(usual) && it.covers(low));
        assertThat(both.options().priorityClass()).isEqualTo("system-node-critical");
        assertThat(low.covers(both)).isFalse();
    }
}
