package dev.gpunode.lab.simulator.contract;

import static dev.gpunode.lab.simulator.contract.Host.NONE;
import static dev.gpunode.lab.simulator.contract.Host.OK;
import static dev.gpunode.lab.simulator.contract.Host.await;
import static dev.gpunode.lab.simulator.contract.Host.device;
import static dev.gpunode.lab.simulator.contract.Host.result;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.simulator.contract.Host.Grip;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

interface HotPlugRules extends Rules {
    @Test
    default void aRepluggedCardHasItsAddressAndGroupButNotItsOverrides() {
        var host = host();
        host.move("vfio-pci", host.gpu, host.audio);
        var group = host.groupNode(host.gpu);

        host.unplug();
        await().until(() -> !host.exists(device(host.gpu)));
        assertThat(host.exists(device(host.audio))).isFalse();
        assertThat(host.exists(group)).isFalse();

        host.plug();
        awaitHostDrivers(host);
        assertThat(host.overrideOf(host.gpu)).isEqualTo(UNSET);
        assertThat(host.groupNode(host.gpu)).isEqualTo(group);
    }

    @Test
    default void aRemoveAndARescanForgetTheOverride() {
        var host = host();
        host.move("vfio-pci", host.gpu);

        assertThat(host.write(device(host.gpu) + "/remove", "1")).isEqualTo(OK);
        assertThat(host.list("sys/bus/pci/devices")).contains(host.audio).doesNotContain(host.gpu);
        assertThat(host.write("sys/bus/pci/rescan", "1")).isEqualTo(OK);

        assertThat(host.overrideOf(host.gpu)).isEqualTo(UNSET);
        assertThat(host.driverOf(host.gpu)).isEqualTo("nvidia");
    }

    /** Functions leave in the reverse order of their discovery, so the audio function may be behind the GPU. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    default void anUnplugAndAnyRescanWaitForAVirtualMachine(boolean gpuFoundLast) {
        var host = host();
        assertThat(host.write(device(gpuFoundLast ? host.gpu : host.audio) + "/remove", "1"))
                .isEqualTo(OK);
        assertThat(host.write("sys/bus/pci/rescan", "1")).isEqualTo(OK);
        host.move("vfio-pci", host.gpu, host.audio);
        var machine = host.holdAsVirtualMachine(host.gpu, Grip.DESCRIPTOR);

        host.unplug();
        await().until(() -> host.driverOf(host.gpu).equals(NONE));
        var rescan = host.startWrite("sys/bus/pci/rescan", "1");

        host.assertBlocked(rescan);
        assertThat(host.exists(device(host.gpu))).isTrue();
        assertThat(host.exists(device(host.audio))).isEqualTo(gpuFoundLast);
        machine.release().run();
        assertThat(result(rescan)).isEqualTo(OK);
        assertThat(host.exists(device(host.gpu))).isFalse();

        host.plug();
        awaitHostDrivers(host);
    }

    private static void awaitHostDrivers(Host host) {
        await().until(() -> host.driverOf(host.audio).equals("snd_hda_intel"));
        await().until(() -> host.exists("proc/driver/nvidia/gpus/" + host.gpu));
    }
}
