package dev.gpunode.lab.simulator.operands;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.Gpu;
import dev.gpunode.lab.simulator.host.MemoryHost;
import dev.gpunode.lab.simulator.host.Preset;
import dev.gpunode.lab.simulator.kubelet.BackOff;
import dev.gpunode.lab.simulator.kubelet.DeviceManager;
import dev.gpunode.lab.simulator.kubelet.FixedConfigSource;
import dev.gpunode.lab.simulator.kubelet.KubeletClock;
import dev.gpunode.lab.simulator.kubelet.Program;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** The three programs that read the device plugin's configuration file. The pods are written here, so that gpunode's templates play no part. */
class SharingProgramsTest {
    private static final String FEATURES = "/etc/kubernetes/node-feature-discovery/features.d";
    private static final String TIME_SLICING =
            "timeSlicing: {renameByDefault: true, resources: [{name: nvidia.com/gpu, replicas: 3}]}";
    private static final String MPS = "mps: {resources: [{name: nvidia.com/gpu, replicas: 2}]}";
    private static final String POD = """
   containers:
     - name: main
       image: example.com/plugin:1
       env:
         - {name: CONFIG_FILE, value: /config/config.yaml}
         - {name: MIG_STRATEGY, value: %s}
         - {name: DP_DISABLE_HEALTHCHECKS, value: "63, 94"}
         - {name: MPS_ROOT, value: /run/nvidia/mps}
         - {name: USE_NODE_FEATURE_API, value: "false"}
       volumeMounts:
         - {name: config, mountPath: /config}
         - {name: mps, mountPath: /mps}
         - {name: plugins, mountPath: /var/lib/kubelet/device-plugins}
         - {name: features, mountPath: %s}
   volumes:
     - {name: config, projected: {sources: [{configMap: {name: site}}]}}
     - {name: mps, hostPath: {path: /run/nvidia/mps}}
     - {name: plugins, hostPath: {path: /var/lib/kubelet/device-plugins}}
     - {name: features, hostPath: {path: %<s}}
   """;

    private final MemoryHost host = new MemoryHost(Preset.HOST_DRIVER.hardware(), () -> {});
    private final DeviceManager devices = new DeviceManager(host);
    private int pid = 2000;

    @Test
    void replicasGetTheirOwnIdsAndAreSpreadOverTheGpus() {
        start("device-plugin", "mixed", TIME_SLICING).advance();

        assertThat(devices.resources()).isEqualTo(Map.of("nvidia.com/gpu.shared", 6L));
        for (var gpu : host.gpus()) {
            assertThat(devices.allocate(gpu.address(), "main", "nvidia.com/gpu.shared", 1)
                            .orElseThrow())
                    .map(Allocatable::id)
                    .containsExactly(gpu.uuid() + "::0");
        }
    }

    @Test
    void thePluginRefusesOneReplicaAndMpsWithTheMixedStrategy() {
        assertThatThrownBy(() -> start("device-plugin", "none", MPS.replace('2', '1')))
                .hasMessageContaining(">= 2");
        assertThatThrownBy(() -> start("device-plugin", "mixed", MPS)).hasMessageContaining("not supported with MPS");
    }

    @Test
    void thePluginWithdrawsOneDeviceAfterACriticalXidUntilItRestarts() {
        var plugin = start("device-plugin", "mixed", TIME_SLICING);
        host.xid("0000:41:00.0", 13);
        host.xid("0000:41:00.0", 94);
        host.xid("0000:81:00.0", 48);

        plugin.advance();
        assertThat(devices.resources()).isEqualTo(Map.of("nvidia.com/gpu.shared", 5L));
        assertThat(devices.capacity()).isEqualTo(Map.of("nvidia.com/gpu.shared", 6L));

        plugin.exit();
        start("device-plugin", "mixed", TIME_SLICING).advance();
        assertThat(devices.resources()).isEqualTo(Map.of("nvidia.com/gpu.shared", 6L));
    }

    @Test
    void thePluginWaitsForTheMpsDaemon() {
        var plugin = start("device-plugin", "none", MPS);
        assertThat(plugin.advance()).isFalse();
        assertThat(devices.resources()).isEmpty();

        start("mps-control-daemon", "none", MPS);

        assertThat(plugin.advance()).isTrue();
        assertThat(devices.resources()).isEqualTo(Map.of(Allocatable.GPU, 4L));
        assertThat(devices.termsOfResource(Allocatable.GPU).oneEach()).isTrue();
    }

    @Test
    void aKilledMpsDaemonTakesItsClientsAlongAndLeavesTheComputeMode() {
        var daemon = start("mps-control-daemon", "none", MPS);
        var client = new MpsClient(host, "/run/nvidia/mps/nvidia.com/gpu/pipe");

        daemon.killMainProcess();

        assertThat(host.summary().exclusiveGpus())
                .isEqualTo(host.gpus().stream().map(Gpu::address).toList());
        start("mps-control-daemon", "none", MPS).shutDown();
        assertThat(client.isConnected()).isFalse();
        assertThat(host.summary().exclusiveGpus()).isEmpty();
    }

    @Test
    void featureDiscoveryDeletesItsFileWhenItStops() {
        var discovery = start("feature-discovery", "mixed", TIME_SLICING);
        discovery.advance();
        assertThat(host.read(FEATURES + "/gfd").orElseThrow().lines())
                .contains(
                        "nvidia.com/gpu.product=Quadro-RTX-4000",
                        "nvidia.com/gpu.count=2",
                        "nvidia.com/gpu.replicas=3",
                        "nvidia.com/gpu.family=turing",
                        "nvidia.com/cuda.driver.rev=07");

        discovery.shutDown();

        assertThat(host.read(FEATURES + "/gfd")).isEmpty();
    }

    private Program start(String operand, String migStrategy, String sharing) {
        var pod = new KubernetesSerialization().unmarshal(POD.formatted(migStrategy, FEATURES), PodSpec.class);
        var node = new SimulatedOperand.Node("node", host, devices, KubeletClock.SYSTEM, BackOff.SHORT, Images::exists);
        var source = new FixedConfigSource(Map.of("config.yaml", "version: v1\nsharing: {" + sharing + "}"));
        return new SimulatedOperand(node, new OperandSpec(operand, pod, Map.of()), operand, source).start(pid++);
    }
}
