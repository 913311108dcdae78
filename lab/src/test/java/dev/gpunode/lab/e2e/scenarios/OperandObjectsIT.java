package dev.gpunode.lab.e2e.scenarios;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.operand.TemplateVersions;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.operator.operands.ImageRegistryOverride;
import dev.gpunode.operator.operands.OperandPods;
import io.fabric8.kubernetes.client.dsl.FieldValidateable;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The API server accepts each operand's DaemonSet. */
@Scenario
class OperandObjectsIT {
    @ParameterizedTest(name = "{0}, CDI {1}")
    @CsvSource({"containerd, true", "containerd, false", "crio, true", "crio, false"})
    void everyDaemonSetIsAccepted(String runtime, boolean cdi, NodePool pool) {
        var draft = pool.policy("Container");
        Stream.of(OperandKind.values())
                .filter(OperandKind::isAddOn)
                .forEach(kind -> draft.set(kind.policyField() + ".source", "Managed"));
        var policy = draft.set("driver.version", "580")
                .set("vgpuManager", Map.of("image", "example.com/vgpu-manager", "version", "580"))
                .set("driver.precompiled", !cdi)
                .set("driver.rdma", Map.of("enabled", true, "hostMofed", cdi))
                .set("driver.gds.enabled", cdi)
                .set("driver.gdrcopy.enabled", cdi)
                .set("driver.moduleParameters.nvidia-uvm.uvm_disable_hmm", 1)
                .set("driver.licensing.secret", "license")
                .set("driver.certificates", Map.of("configMap", "site", "keys", List.of("proxy.crt")))
                .set("metricsExporter.counters", Map.of("configMap", "site", "keys", List.of("counters.csv")))
                .set("sharing", Map.of("strategy", "Mps", "replicas", 2))
                .set("validation.image", "example.com/cuda-test:1")
                .set(
                        "driver.env",
                        List.of(
                                Map.of(
                                        "name",
                                        "PROXY",
                                        "valueFrom",
                                        Map.of("secretKeyRef", Map.of("name", "proxy", "key", "url"))),
                                Map.of(
                                        "name",
                                        "CORES",
                                        "valueFrom",
                                        Map.of("resourceFieldRef", Map.of("resource", "limits.cpu", "divisor", 1)))))
                .set("toolkit.envFrom", List.of(Map.of("configMapRef", Map.of("name", "site"))))
                .set("devicePlugin.resources.limits", Map.of("cpu", 1, "memory", "64Mi"))
                .set(
                        "tolerations",
                        List.of(Map.of(
                                "key", "dedicated", "value", "gpu", "effect", "NoExecute", "tolerationSeconds", 60)))
                .set("startupTaint", "example.com/new")
                .apply();
        var stack = stack(runtime, cdi);
        var withPlugin = Assignment.of(policy.name(), policy.get().getSpec());
        var draPolicy = pool.policy("Container")
                .set("allocation", "Dra")
                .set("driver.version", "580")
                .apply();
        var withDra = Assignment.of(draPolicy.name(), draPolicy.get().getSpec());
        var operands = Stream.of(Workload.PASSTHROUGH, Workload.VGPU)
                .map(workload -> ResolvedTarget.Card.fromPolicy(
                        PciAddress.parse(TestNode.GPU_0), DeviceId.parse("10de:1eb1"), workload, List.of()))
                .flatMap(card ->
                        Stream.of(withPlugin, withDra).map(it -> ResolvedTarget.draft(it, List.of(card), stack)))
                .flatMap(target -> Operand.allOf(TemplateVersions.OF_THIS_RELEASE.assign(null, target)).stream())
                .distinct()
                .toList();
        assertThat(operands).extracting(Operand::kind).containsOnly(OperandKind.values());

        var pods = new OperandPods("default", new ImageRegistryOverride("", List.of("mirror")));
        for (var operand : operands) {
            var accepted = pool.client()
                    .resource(pods.daemonSet(operand))
                    .dryRun()
                    .fieldValidation(FieldValidateable.Validation.STRICT)
                    .create();
            assertThat(accepted.getMetadata().getUid()).as("%s", operand.kind()).isNotEmpty();
        }
    }

    private static ResolvedStack stack(String runtime, boolean cdi) {
        boolean runtimeClass = cdi || runtime.equals(ResolvedStack.CONTAINERD);
        return new ResolvedStack(
                Source.MANAGED,
                ResolvedStack.MANAGED_DRIVER_ROOT,
                Source.MANAGED,
                cdi,
                runtimeClass,
                runtime,
                "/etc/" + runtime + "/config.toml",
                "/run/containerd/containerd.sock",
                "ubuntu24.04",
                "6.8.0-85-generic",
                null,
                null,
                null,
                null,
                null);
    }
}
