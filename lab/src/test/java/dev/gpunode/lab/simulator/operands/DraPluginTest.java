package dev.gpunode.lab.simulator.operands;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.simulator.host.Allocatable;
import dev.gpunode.lab.simulator.host.Gpu;
import dev.gpunode.lab.simulator.host.MemoryHost;
import dev.gpunode.lab.simulator.host.Preset;
import dev.gpunode.lab.simulator.kubelet.BackOff;
import dev.gpunode.lab.simulator.kubelet.DeviceManager;
import dev.gpunode.lab.simulator.kubelet.DraDevice;
import dev.gpunode.lab.simulator.kubelet.DraManager;
import dev.gpunode.lab.simulator.kubelet.FixedConfigSource;
import dev.gpunode.lab.simulator.kubelet.KubeletClock;
import dev.gpunode.lab.simulator.kubelet.Program;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** The DRA driver's plugin and the kubelet. The pod is written here, so that gpunode's template plays no part. */
class DraPluginTest implements KubeletClock {
    private static final String POD = """
            containers:
              - name: main
                image: example.com/dra:%s
                env: [{name: NODE_NAME, value: node}, {name: IMAGE_NAME, value: dra}]
                volumeMounts: [{name: registry, mountPath: /var/lib/kubelet/plugins_registry}]
            volumes: [{name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry}}]
            """;
    private static final List<DraManager.Claim> CLAIM = List.of(new DraManager.Claim("claim", List.of("gpu-1")));

    private final MemoryHost host = new MemoryHost(Preset.MIG.hardware(), () -> {});
    private final DeviceManager devices = new DeviceManager(host);
    private final DraManager dra = devices.dra();
    private long now;

    @Override
    public long millis() {
        return now;
    }

    @Override
    public void syncAfter(long delayMillis) {}

    @Test
    void itPublishesTheDevicesThatItFindsAtItsStart() {
        smi("-i 0000:41:00.0 -mig 1");
        smi("-i 0000:41:00.0 mig -cgi 9:4 -C");
        start("v1");
        host.xid("0000:81:00.0", 79);

        var published = dra.published().orElseThrow();

        assertThat(published).map(DraDevice::name).containsExactly("gpu-0-mig-3g40gb-9-4", "gpu-1");
        assertThat(published.get(0).attributes())
                .containsEntry("driverVersion", Map.of("version", "580.82.7"))
                .containsEntry("parentUUID", Map.of("string", Gpu.uuidAt("0000:41:00.0")));
        assertThat(dra.prepare("pod", CLAIM)).get().asString().contains("Not Found");
    }

    @Test
    void theSliceOutlivesThePluginByThirtySecondsButNotARestartOfTheKubelet() {
        start("v1").exit();

        now = 29_999;
        assertThat(dra.published()).isPresent();
        now = 30_000;
        assertThat(dra.published()).isEmpty();

        start("v1").exit();
        dra.restart();
        assertThat(dra.published()).isEmpty();
    }

    @Test
    void onlyTheFirstAndTheLastUserOfAClaimNeedThePlugin() {
        assertThat(dra.prepare("first", CLAIM)).get().asString().contains("is not registered");
        var plugin = start("v1");
        assertThat(dra.prepare("first", CLAIM)).isEmpty();
        plugin.exit();

        assertThat(dra.prepare("second", CLAIM)).isEmpty();
        assertThat(dra.devicesOf("second")).map(Allocatable::id).containsExactly(Gpu.uuidAt("0000:81:00.0"));
        assertThat(dra.unprepare("first")).isTrue();
        assertThat(dra.unprepare("second")).isFalse();

        start("v1");
        assertThat(dra.prepare("third", List.of(new DraManager.Claim("other", List.of("gpu-1")))))
                .get()
                .asString()
                .contains("already allocated");
        assertThat(dra.unprepare("second")).isTrue();
    }

    @Test
    void aTagCanAskForNoSliceOrTooFewDevices() {
        start("v1-silent").exit();
        assertThat(dra.published()).isEmpty();

        start("v1-partial");
        assertThat(dra.published().orElseThrow()).map(DraDevice::name).containsExactly("gpu-0");
    }

    private void smi(String arguments) {
        host.ask(false, List.of(arguments.split(" ")));
    }

    private Program start(String tag) {
        var pod = new KubernetesSerialization().unmarshal(POD.formatted(tag), PodSpec.class);
        var node = new SimulatedOperand.Node("node", host, devices, this, BackOff.SHORT, Images::exists);
        return new SimulatedOperand(
                        node, new OperandSpec("dra-driver", pod, Map.of()), "plugin", new FixedConfigSource(Map.of()))
                .start(2000);
    }
}
