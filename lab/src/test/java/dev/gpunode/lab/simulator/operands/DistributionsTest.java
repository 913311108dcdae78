package dev.gpunode.lab.simulator.operands;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.agent.host.HostCommand;
import dev.gpunode.agent.host.HostFiles;
import dev.gpunode.agent.host.HostReader;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.core.cluster.DraPool;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.Plan;
import dev.gpunode.core.plan.Planner;
import dev.gpunode.core.plan.state.LastAppliedState;
import dev.gpunode.core.plan.state.NodeClusterState;
import dev.gpunode.core.plan.step.HostWrite;
import dev.gpunode.lab.e2e.realcluster.Command;
import dev.gpunode.lab.simulator.host.Errno;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.OperatingSystem;
import dev.gpunode.lab.simulator.host.OperatingSystem.Layout;
import dev.gpunode.lab.simulator.host.Preset;
import dev.gpunode.lab.simulator.host.Request;
import dev.gpunode.lab.simulator.host.RuntimeHandlers;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import dev.gpunode.operator.operands.ImageRegistryOverride;
import dev.gpunode.operator.operands.OperandPods;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The agent's plan and the operator's pods, tried on the simulated hosts of several distributions, with no API server. */
class DistributionsTest {
    private static final String MANAGED = "driver: {version: 580.126.20}";

    @TempDir
    Path directory;

    private SimulatedHost host;

    @AfterEach
    void stop() {
        if (host != null) {
            host.close();
        }
    }

    @ParameterizedTest
    @CsvSource({
        "USUAL,",
        "K3S, /var/lib/rancher/k3s/agent/etc/containerd/config.toml",
        "K0S, /run/k0s/containerd-cri.toml",
        "MICROK8S, /var/snap/microk8s/current/args/containerd.toml"
    })
    void theManagedToolkitLeavesAHandlerThatTheKubeletsContainerdReads(Layout layout, String source) {
        boot(Preset.CLEAN.hardware().withOs(OperatingSystem.UBUNTU.withLayout(layout)));
        var toolkit = pod(OperandKind.TOOLKIT, MANAGED);
        var handlers = new RuntimeHandlers(host.privileged());
        assertThat(handlers.has("nvidia")).isFalse();

        host.privileged().insertDriver("580.126.20");
        new Toolkit(host.privileged(), toolkit, "uid", 0).advance();

        assertThat(handlers.has("nvidia")).isTrue();
        assertThat(toolkit.env("RUNTIME_CONFIG_SOURCE").orElse(null))
                .isEqualTo(source == null ? null : "file=/host" + source);
    }

    @Test
    void k0sKeepsTheCommentByWhichItKnowsItsOwnFile() {
        boot(Preset.CLEAN.hardware().withOs(OperatingSystem.UBUNTU.withLayout(Layout.K0S)));
        var toolkit = pod(OperandKind.TOOLKIT, MANAGED);
        host.privileged().insertDriver("580.126.20");
        new Toolkit(host.privileged(), toolkit, "uid", 0).advance();
        assertThat(host.privileged().read("/etc/k0s/containerd.toml").orElseThrow())
                .startsWith("# k0s_managed=true");
        assertThat(host.privileged().list("/etc/k0s/containerd.d")).containsExactly("99-nvidia.toml");
    }

    @Test
    void theSimulatedToolkitFailsOnASocketThatIsNotTheKubelets() {
        boot(Preset.CLEAN.hardware());
        var toolkit = pod(OperandKind.TOOLKIT, MANAGED + "\nhostPaths: {containerdSocket: /run/other.sock}");
        host.privileged().insertDriver("580.126.20");
        assertThatThrownBy(() -> new Toolkit(host.privileged(), toolkit, "uid", 0))
                .hasMessageContaining("/run/other.sock");
    }

    @Test
    void theSimulatedContainerdKnowsNoHandlerFromAFileThatItDoesNotImport() {
        boot(Preset.CLEAN.hardware());
        var handlers = new RuntimeHandlers(host.privileged());
        host.privileged().write("/etc/containerd/conf.d/99-nvidia.toml", OperatingSystem.UBUNTU.nvidiaHandler("/x"));
        assertThat(handlers.has("nvidia")).isFalse();
        handlers.addImport("/etc/containerd/config.toml", "/etc/containerd/conf.d/*.toml");
        assertThat(handlers.has("nvidia")).isTrue();
    }

    @ParameterizedTest
    @CsvSource({
        "580.126.20-ubuntu24.04, true",
        "600.10-broken-rhel9, true",
        "580.broken-ubuntu24.04, true",
        "580-6.8.0-60-generic-ubuntu24.04, true",
        "580.126.20-debian12, false",
        "580-ubuntu24.04, false",
        "580.126.20-6.8.0-60-generic-ubuntu24.04, false",
        "580.126.20-ubuntu24.04-ubuntu24.04, false"
    })
    void theSimulatedRegistryHasOnlyTagsOfAFormThatNvidiaPublishes(String tag, boolean exists) {
        assertThat(Images.exists("nvcr.io/nvidia/driver:" + tag)).isEqualTo(exists);
        assertThat(Images.exists("example.com/driver:" + tag)).isTrue();
    }

    @Test
    void theDriverPodMountsTheSubscriptionWhereItsImageLooks() {
        boot(Preset.CLEAN.hardware().withOs(OperatingSystem.UBUNTU.named("rhel", "9.6")));
        host.privileged().write("/etc/rhsm/rhsm.conf", "");
        var driver = pod(OperandKind.DRIVER, MANAGED);
        assertThat(driver.onHost("/run/secrets/rhsm/rhsm.conf")).contains("/etc/rhsm/rhsm.conf");
        assertThat(driver.onHost("/run/secrets/redhat.repo")).isEmpty();
    }

    @Test
    void theDevicePluginOnTalosGetsTheHostsCdiHook() {
        boot(Preset.HOST_DRIVER
                .hardware()
                .withOs(OperatingSystem.UBUNTU
                        .named("talos", "v1.11.3")
                        .withLayout(Layout.TALOS)
                        .withRuntime("containerd://2.1.4")
                        .withCdiSpecs()));
        assertThat(pod(OperandKind.DEVICE_PLUGIN, "").env("NVIDIA_CDI_HOOK_PATH"))
                .contains("/usr/local/bin/nvidia-ctk");
    }

    @Test
    void aModuleThatWasBuiltForAnotherKernelIsNeitherLoadedNorPlannedFor() {
        boot(Preset.HOST_DRIVER.hardware().with(Hardware.Trait.DRIVER_FOR_OLDER_KERNEL));
        assertThat(host.request(new Request.LoadModule("nvidia")).errno()).isEqualTo(Errno.ENOENT);
        assertThat(((Plan.Blocked) plan("")).blockers())
                .extracting(StatusReason::reason)
                .containsExactly(Reason.DRIVER_MODULE_MISSING);
    }

    @Test
    void debiansDriverIsLoadedByTheHostsOwnModprobe() {
        boot(Preset.HOST_DRIVER.hardware().with(Hardware.Trait.DEBIAN_PACKAGES));
        assertThat(run(List.of("rmmod", "nvidia_uvm")).status()).isZero();
        assertThat(run(List.of("modprobe", "-d", host.root().toString(), "nvidia_uvm"))
                        .errors())
                .contains("not found");

        var load = new HostWrite.Switch(new HostGpuClient(HostGpuClient.Kind.MODULE, "nvidia_uvm"), true);
        var result = run(HostCommand.of(load, HostFiles.at(host.root())).arguments());

        assertThat(result.status()).as(result.errors()).isZero();
        assertThat(host.privileged().isLoaded("nvidia_uvm")).isTrue();
    }

    /** Runs the simulated host's stand-in for a program. */
    private Command.Result run(List<String> line) {
        return Command.of(host.tools().resolve(line.get(0)))
                .attempt(line.subList(1, line.size()).toArray());
    }

    private void boot(Hardware hardware) {
        host = SimulatedHost.start(directory, hardware, Duration.ZERO);
    }

    private Plan plan(String settings) {
        var text = "apiVersion: gpunode.dev/v1alpha1\nkind: GpuNodePolicy\nmetadata: {name: p}\nspec:\n"
                + ("nodeSelector: {allNodes: true}\nworkload: Container\n" + settings).indent(2);
        var spec = PolicyFile.parse(text.getBytes(StandardCharsets.UTF_8)).getSpec();
        var reader = new HostReader(HostFiles.at(host.root()));
        var facts = reader.read(spec.hostPaths());
        var cluster = new NodeClusterState(
                Map.of(), List.of(), host.privileged().os().runtime(), List.of(), Map.of(), new DraPool.Unread());
        return new Planner("node n", facts, reader.inspect(facts, spec.hostPaths()), LastAppliedState.NONE, cluster)
                .toReach(Assignment.of("p", spec));
    }

    private OperandSpec pod(OperandKind kind, String settings) {
        var operands = Operand.allOf(((Plan.Change) plan(settings)).target());
        var template = new OperandPods("gpunode-system", new ImageRegistryOverride("", List.of()))
                .daemonSet(Operand.find(operands, kind).orElseThrow())
                .getSpec()
                .getTemplate();
        return OperandSpec.of(template.getMetadata(), template.getSpec()).orElseThrow();
    }
}
