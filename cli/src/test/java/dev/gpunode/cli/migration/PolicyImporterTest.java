package dev.gpunode.cli.migration;

import static dev.gpunode.cli.migration.Imports.MIG;
import static dev.gpunode.cli.migration.Imports.POLICY;
import static dev.gpunode.cli.migration.Imports.VALUES;
import static dev.gpunode.cli.migration.Imports.VGPU;
import static dev.gpunode.cli.migration.Imports.imported;
import static dev.gpunode.cli.migration.Imports.lost;
import static dev.gpunode.cli.migration.Imports.policies;
import static dev.gpunode.cli.migration.Imports.specOf;
import static dev.gpunode.cli.migration.Imports.winner;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.WireNames;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.policy.AddOnSettings;
import dev.gpunode.api.policy.DriverSettings;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.Rollout;
import dev.gpunode.api.policy.Source;
import dev.gpunode.core.input.YamlDocuments;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PolicyImporterTest {
    private static final String WORKLOAD = "nvidia.com/gpu.workload.config";

    @Test
    void eachNodeGetsThePolicyThatItsLabelsAskFor() {
        var all = imported(POLICY, MIG, VGPU);

        assertThat(Stream.of(
                                winner(all),
                                winner(all, WORKLOAD, "nonsense"),
                                winner(all, "nvidia.com/mig.config", "inference"),
                                winner(all, WORKLOAD, "vm-passthrough", "nvidia.com/mig.config", "inference"),
                                winner(all, WORKLOAD, "vm-vgpu"),
                                winner(all, WORKLOAD, "vm-vgpu", "nvidia.com/vgpu.config", "L40_Large"),
                                winner(all, WORKLOAD, "vm-vgpu", "nvidia.com/vgpu.config", "mistyped"),
                                winner(all, "nvidia.com/gpu.deploy.operands", "false"))
                        .map(policy -> policy.map(GpuNodePolicy::name).orElse("none")))
                .containsExactly(
                        "i-container",
                        "i-container",
                        "i-mig-inference",
                        "i-passthrough",
                        "i-vgpu-unlabelled",
                        "i-vgpu-l40-large",
                        "none",
                        "none");
        assertThat(winner(imported(VALUES), WORKLOAD, "vm-passthrough"))
                .map(GpuNodePolicy::name)
                .contains("i-container");
        assertThat(winner(imported(POLICY.replace("defaultWorkload: container", "defaultWorkload: vm-passthrough"))))
                .map(GpuNodePolicy::name)
                .contains("i-passthrough");
    }

    @Test
    void settingsBecomeFields() {
        var spec = specOf(POLICY);

        assertThat(spec.driver().image() + ":" + spec.driver().version())
                .isEqualTo("registry.example.com/nvidia/driver:580.126.20");
        assertThat(spec.driver().kernelModuleType()).isEqualTo(DriverSettings.ModuleType.OPEN);
        assertThat(spec.hostPaths())
                .isEqualTo(new HostPaths(
                        "/data/kubelet", "/run/k3s/containerd/containerd.sock", null, null, "/opt/nvidia"));
        assertThat(spec.toolkit().env()).extracting(PodSettings.Variable::value).containsExactly("false");
        assertThat(spec.featureDiscovery().source()).isEqualTo(AddOnSettings.Provider.NONE);
        assertThat(spec.rollout().maxUnavailable().toJson() + " "
                        + spec.rollout().drainTimeout())
                .isEqualTo("20% 10m");
        assertThat(specOf(VALUES).driver().source()).isEqualTo(Source.HOST);
        assertThat(specOf("driver: {version: 550.120}").driver().version()).isEqualTo("550.120");
        assertThat(specOf("driver: {image: 'example.com:5000/driver:550.54.15-ubuntu22.04'}")
                        .driver()
                        .version())
                .isEqualTo("550.54.15");
        assertThat(specOf("driver: {upgradePolicy: {autoUpgrade: false}}")
                        .rollout()
                        .approval())
                .isEqualTo(Rollout.Approval.MANUAL);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        podDeletion: {force: true}                                        | BarePods
        podDeletion: {deleteEmptyDir: true}                               | LocalData
        gpuPodDeletion: {force: true, deleteEmptyDir: 'true'}             | BarePods LocalData
        podDeletion: {force: true}, gpuPodDeletion: {force: true}         | BarePods
        podDeletion: {force: false, deleteEmptyDir: false}                | ''
        drain: {enable: true, force: true, deleteEmptyDir: true}          | ''
        """)
    void podDeletionSettingsBecomeAlsoEvict(String upgradePolicy, String alsoEvict) {
        var result = imported("driver: {version: 580.126.20, upgradePolicy: {" + upgradePolicy + "}}");

        assertThat(policies(result).get(0).getSpec().rollout().alsoEvict().stream()
                        .map(WireNames::of)
                        .collect(Collectors.joining(" ")))
                .isEqualTo(alsoEvict);
        assertThat(result.notes()).noneMatch(note -> note.setting().contains("odDeletion"));
    }

    @Test
    void aHostDriverHasNoUpgradePolicyToImport() {
        assertThat(specOf("driver: {enabled: false, upgradePolicy: {podDeletion: {force: true}}}")
                        .rollout()
                        .alsoEvict())
                .isEmpty();
    }

    @Test
    void besideGpuOperatorNoOperandIsManaged() {
        var inputs = new ImportInputs(null).add(YamlDocuments.objects(POLICY)).add(YamlDocuments.objects(VGPU));

        assertThat(PolicyImporter.run(inputs, new PolicyImporter.Options("i", Map.of("try", "yes"), true, "gpus", null))
                        .yaml())
                .contains("source: External", "try: 'yes'")
                .doesNotContain("source: Managed");
    }

    @Test
    void theLastEntryThatMatchesAGpuWins() {
        var target = winner(imported(MIG), "nvidia.com/mig.config", "inference")
                .orElseThrow()
                .getSpec()
                .target();

        assertThat(IntStream.of(0, 1)
                        .mapToObj(index -> target.useOf(PciAddress.parse("41:00.0"), index, DeviceId.parse("10de:2330"))
                                .mig()))
                .containsExactly(Map.of(), Map.of("1g.10gb", 7));
    }

    @Test
    void everySettingThatIsLeftOutIsListedWithNoValue() {
        var extra = POLICY + """
                  futureFeature: {password: hunter2}
                  dcgmExporter:
                    version: "not a tag"
                    env: [{name: KEY, valueFrom: {secretKeyRef: {name: hunter2}}}, {name: 1st, value: a}, {name: KEPT, value: b}, {name: URL, valueFrom: {secretKeyRef: {name: proxy, key: url}}}]
                """;
        var all = imported(extra, MIG);

        assertThat(all.notes())
                .filteredOn(note -> note.kind() != Note.Kind.CHECK)
                .extracting(Note::setting)
                .containsExactlyInAnyOrder(
                        "daemonsets.updateStrategy",
                        "dcgmExporter.env.KEY",
                        "dcgmExporter.env.1st",
                        "dcgmExporter.version",
                        "devicePlugin.config.name",
                        "futureFeature.password",
                        "mig-configs.all-enabled",
                        "operator.initContainer.image",
                        "operator.initContainer.repository",
                        "operator.initContainer.version",
                        "vgpu-configs");
        assertThat(all.yaml()).contains("KEPT", "secretKeyRef", "proxy");
        assertThat(all.notesText().render(false)).doesNotContain("hunter2");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            devicePlugin: {config: {name: time-slicing}}                     | devicePlugin.config.name
            devicePlugin: {args: [--verbose]}                                | devicePlugin.args
            devicePlugin: {version: not a tag}                               | devicePlugin.version
            gds: {enabled: true, args: [--debug]}                            | gds.args
            migManager: {config: {name: site-mig}}                           | migManager.config.name
            operator: {use_ocp_driver_toolkit: true}                         | operator.use_ocp_driver_toolkit
            cdi: {enabled: true, nriPluginEnabled: true}                     | cdi.nriPluginEnabled
            cdi: {enabled: true, default: true}                              |
            gfd: {tolerations: [{operator: Exists}]}                         |
            toolkit.enabled: false                                           | "toolkit.enabled"
            sandboxWorkloads: {enabled: true, mode: kata}                    | sandboxWorkloads.mode
            sandboxWorkloads: {enabled: true, defaultWorkload: vm-vgpu}      | vgpu-configs
            devicePlugin: {config: {create: false}, mps: {root: /run/mps}}   |
            daemonsets: {labels: {team: a}, updateStrategy: RollingUpdate}   |
            ccManager: {enabled: true}                                       |
            toolkit: {hostNetwork: false}                                    |
            sandboxWorkloads: {enabled: true}                                |
            """)
    void isIncompleteOnlyWhereCapacityOrFunctionIsLost(String values, @Nullable String setting) {
        var result = imported("driver: {version: 580.126.20}\n" + values);

        assertThat(result.policies()).isNotEmpty();
        assertThat(lost(result))
                .containsExactlyElementsOf(Stream.ofNullable(setting).toList());
        assertThat(result.isComplete()).isEqualTo(setting == null);
    }

    @Test
    void aDriverWithNoVersionOrImageIsNotManagedAndIsNamed() {
        var result = imported(
                "{sandboxWorkloads: {enabled: true}, vgpuManager: {enabled: true, version: 580.105.06}}", VGPU);

        assertThat(lost(result)).containsExactly("driver.version", "vgpuManager.repository");
        assertThat(policies(result))
                .extracting(GpuNodePolicy::getSpec)
                .hasSize(4)
                .allMatch(spec -> spec.driver().source() == Source.AUTO)
                .allMatch(
                        spec -> spec.vgpuManager() == null || spec.vgpuManager().source() == Source.AUTO);
        assertThat(specOf("driver: {version: 580.126.20}").driver().source()).isEqualTo(Source.MANAGED);
    }

    @Test
    void vgpuNodesThatNoPolicySelectsAreNamed() {
        var values = "driver: {enabled: false}\nsandboxWorkloads: {enabled: true, defaultWorkload: vm-vgpu}\n";
        var off = "vgpuDeviceManager: {enabled: false}";
        var node = "{kind: Node, metadata: {name: a, labels: {nvidia.com/gpu.present: 'true', %s: %s}}}";

        assertThat(lost(imported(values + off))).containsExactly("vgpuDeviceManager.enabled");
        assertThat(lost(imported(values + off, node.formatted(WORKLOAD, "container"))))
                .isEmpty();
        assertThat(lost(imported(values, VGPU))).containsExactly("vgpu-configs.default");
        assertThat(lost(imported(values, VGPU, node.formatted(WORKLOAD, "vm-vgpu"))))
                .containsExactly("nvidia.com/vgpu.config=default");
    }

    @Test
    void timeSlicedVgpusOfTwoSizesAreLeftOutByName() {
        var result = imported("""
                version: v1
                vgpu-configs:
                  two-sizes: [{devices: all, vgpu-devices: {A10-4Q: 3, A10-6Q: 2}}]
                  one-size: [{devices: all, vgpu-devices: {A10-4Q: 3, A10-4A: 3}}]
                  mig-backed: [{devices: all, vgpu-devices: {A100-1-5C: 2, A100-3-20C: 1}}]
                """);

        assertThat(lost(result)).containsExactly("vgpu-configs.two-sizes");
        assertThat(policies(result))
                .extracting(GpuNodePolicy::name)
                .containsExactly("i-vgpu-mig-backed", "i-vgpu-one-size");
    }

    @Test
    void aConfigurationForManyModelsNamesItsRemedyAndTheRemedyWorks() {
        var config = "version: v1\nvgpu-configs:\n  default:\n"
                + IntStream.range(0, 33)
                        .mapToObj(n -> "  - {devices: all, device-filter: '0x22%02d10DE', vgpu-devices: {M%d-8Q: 2}}\n"
                                .formatted(n, n))
                        .collect(Collectors.joining());
        var nodes = """
                - {kind: Node, metadata: {name: a, labels: {nvidia.com/gpu.present: "true", %s: vm-vgpu}}}
                - {kind: GpuNode, metadata: {name: a}, status: {report: {gpus: [{deviceId: "10de:2207"}]}}}
                """.formatted(WORKLOAD);

        assertThat(imported(config).notes())
                .singleElement()
                .matches(note -> note.kind() == Note.Kind.LOST && note.text().contains("GpuNodes"));
        assertThat(specOf(config, nodes).gpus())
                .singleElement()
                .satisfies(rule -> assertThat(rule.vgpu()).isEqualTo(Map.of("M7-8Q", 2)));
        assertThat(specOf(config.replaceFirst("  - .*\n", "")).gpus()).hasSize(32);
    }

    @Test
    void aVariablesTextReachesThePolicyUnchanged() {
        var spec = specOf("devicePlugin:\n  env:\n  - {name: A, value: \"caf\u00e9 \ufeff\"}\n"
                + "  - name: B\n    value: |\n      one  \n      two\t\n");

        assertThat(spec.devicePlugin().env())
                .extracting(PodSettings.Variable::value)
                .containsExactly("caf\u00e9 \ufeff", "one  \ntwo\t\n");
    }

    @Test
    void withNodesOnlyTheConfigurationsAndModelsInUseAreKept() {
        var all = imported(MIG, """
                kind: List
                items:
                  - {kind: Node, metadata: {name: a, labels: {nvidia.com/gpu.present: "true", nvidia.com/mig.config: by-model}}}
                  - {kind: Node, metadata: {name: b, labels: {nvidia.com/gpu.present: "true", nvidia.com/mig.config: all-2g.20gb}}}
                  - {kind: GpuNode, metadata: {name: a}, status: {report: {gpus: [{deviceId: "10de:2331"}]}}}
                """);

        assertThat(policies(all))
                .singleElement()
                .satisfies(policy ->
                        assertThat(policy.getSpec().target().deviceIds()).containsExactly(DeviceId.parse("10de:2331")));
        assertThat(all.notes())
                .extracting(Note::setting)
                .contains("nvidia.com/mig.config=all-2g.20gb", "mig-configs.inference");
    }

    @Test
    void namesThatDifferOnlyInCaseStayApart() {
        var entry = "[{devices: all, vgpu-devices: {A10-4Q: 6}}]";

        assertThat(policies(imported("{version: v1, vgpu-configs: {Big: %1$s, big: %1$s, %2$s: %1$s}}"
                        .formatted(entry, "x".repeat(63)))))
                .extracting(GpuNodePolicy::name)
                .hasSize(3)
                .doesNotHaveDuplicates()
                .allMatch(name -> name.matches("[a-z0-9-]{1,63}"));
    }
}
