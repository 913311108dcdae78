package dev.gpunode.lab.simulator.contract;

import static dev.gpunode.lab.simulator.contract.Host.OK;
import static dev.gpunode.lab.simulator.contract.Host.device;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.lab.simulator.contract.Host.Grip;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

interface GroupRules extends Rules {
    @Test
    default void aGroupIsNotViableWhileTheCompanionIsOnItsHostDriver() {
        var host = host();
        host.move("vfio-pci", host.gpu);

        assertThat(host.exists(host.groupNode(host.gpu))).isTrue();
        assertThatThrownBy(() -> host.holdAsVirtualMachine(host.gpu, Grip.DESCRIPTOR))
                .isInstanceOf(Host.Refused.class)
                .hasMessageEndingWith("Operation not permitted");
    }

    @Test
    default void aGroupIsViableWithTheCompanionOnVfioOnPciStubOrOnNothing() {
        var host = host();
        Runnable assertOpens = () -> {
            var machine = host.holdAsVirtualMachine(host.gpu, Grip.DESCRIPTOR);
            assertThat(host.read(device(host.gpu) + "/enable")).isEqualTo("1\n");
            machine.release().run();
            assertThat(host.read(device(host.gpu) + "/enable")).isEqualTo("0\n");
        };

        host.move("vfio-pci", host.gpu, host.audio);
        assertOpens.run();
        host.move("pci-stub", host.audio);
        assertOpens.run();
        host.free(host.audio);
        assertOpens.run();
    }

    @ParameterizedTest
    @EnumSource
    default void aGroupInUseTakesNoSecondUserAndNoHostDriver(Grip grip) {
        var host = host();
        host.move("vfio-pci", host.gpu);
        host.free(host.audio);
        var machine = host.holdAsVirtualMachine(host.gpu, grip);

        assertThatThrownBy(() -> host.holdAsVirtualMachine(host.gpu, Grip.DESCRIPTOR))
                .hasMessageEndingWith("Device or resource busy");
        assertThat(host.bind("snd_hda_intel", host.audio)).isEqualTo(EBUSY);
        assertThat(host.probe(host.audio)).isEqualTo(EINVAL);

        machine.release().run();
        assertThat(host.bind("snd_hda_intel", host.audio)).isEqualTo(OK);
    }
}
