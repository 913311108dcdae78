package dev.gpunode.lab.simulator.contract;

import static dev.gpunode.lab.simulator.contract.Host.NONE;
import static dev.gpunode.lab.simulator.contract.Host.OK;
import static dev.gpunode.lab.simulator.contract.Host.await;
import static dev.gpunode.lab.simulator.contract.Host.device;
import static dev.gpunode.lab.simulator.contract.Host.driver;
import static dev.gpunode.lab.simulator.contract.Host.result;
import static dev.gpunode.lab.simulator.contract.Host.rooted;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.gpunode.lab.simulator.contract.Host.Grip;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

interface HolderRules extends Rules {
    @ParameterizedTest
    @EnumSource
    default void anUnbindWaitsForAVirtualMachineButTheLinkGoesAtOnce(Grip grip) {
        var host = host();
        host.move("vfio-pci", host.gpu, host.audio);
        var machine = host.holdAsVirtualMachine(host.gpu, grip);

        var unbind = startUnbind(host, "vfio-pci", host.gpu);

        host.assertBlocked(unbind);
        assertThat(host.list(driver("vfio-pci"))).doesNotContain(host.gpu);
        assertThat(host.read(device(host.gpu) + "/enable")).isEqualTo("1\n");
        assertThat(host.probe(host.gpu)).isEqualTo(OK);
        assertThat(host.unbind("vfio-pci", host.audio)).isEqualTo(OK);
        assertThat(host.exists(host.groupNode(host.gpu))).isTrue();

        machine.release().run();
        assertThat(result(unbind)).isEqualTo(OK);
        assertThat(host.exists(host.groupNode(host.gpu))).isFalse();
    }

    @Test
    default void aBlockedUnbindCompletesEvenIfItsWriterWasKilled() {
        var host = host();
        host.move("vfio-pci", host.gpu);
        host.free(host.audio);
        var machine = host.holdAsVirtualMachine(host.gpu, Grip.DESCRIPTOR);
        var unbind = startUnbind(host, "vfio-pci", host.gpu);

        unbind.kill();
        assertThat(host.exists(host.groupNode(host.gpu))).isTrue();
        machine.release().run();

        assertThat(unbind.exit().status()).isEqualTo(137);
        await().until(() -> !host.exists(host.groupNode(host.gpu)));
        assertThat(host.bind("vfio-pci", host.gpu)).isEqualTo(OK);
    }

    @Test
    default void aSecondUnbindWaitsBehindTheFirstAndSucceeds() {
        var host = host();
        host.move("vfio-pci", host.gpu, host.audio);
        var machine = host.holdAsVirtualMachine(host.gpu, Grip.DESCRIPTOR);
        var first = startUnbind(host, "vfio-pci", host.gpu);
        var second = host.startWrite(driver("vfio-pci") + "/unbind", host.gpu);

        host.assertBlocked(second);
        machine.release().run();

        assertThat(result(first)).isEqualTo(OK);
        assertThat(result(second)).isEqualTo(OK);
    }

    @Test
    default void onLinux61ABlockedUnbindAlsoBlocksReadersAndWritersOfTheOverride() {
        var host = host();
        assumeTrue(host.read("proc/sys/kernel/osrelease").startsWith("6.1."), "later kernels do not block here");
        host.move("vfio-pci", host.gpu, host.audio);
        var machine = host.holdAsVirtualMachine(host.gpu, Grip.DESCRIPTOR);
        startUnbind(host, "vfio-pci", host.gpu);
        var reader = host.startRead(device(host.gpu) + "/driver_override");
        var writer = host.startWrite(device(host.gpu) + "/driver_override", "vfio-pci");

        host.assertBlocked(reader);
        assertThat(writer.isAlive()).isTrue();
        assertThat(host.list(device(host.gpu) + "/vfio-dev")).containsExactly("vfio0");
        assertThat(host.overrideOf(host.audio)).isEqualTo("vfio-pci\n");
        machine.release().run();

        assertThat(reader.exit()).isEqualTo(new Host.Exit(0, "vfio-pci\n"));
        assertThat(result(writer)).isEqualTo(OK);
    }

    @Test
    default void aVirtualMachinesDescriptorsNameItsGroupButNotItsDevice() {
        var host = host();
        host.move("vfio-pci", host.gpu, host.audio);
        var machine = host.holdAsVirtualMachine(host.gpu, Grip.DESCRIPTOR);

        assertThat(descriptors(host, machine).lines())
                .contains("/dev/vfio/vfio", "/" + host.groupNode(host.gpu), "anon_inode:[vfio-device]");
    }

    @Test
    default void aHolderByMappingAloneShowsOnlyInItsMaps() {
        var host = host();
        host.move("vfio-pci", host.gpu, host.audio);
        var node = host.nvidiaNode(host.otherGpu);
        var machine = host.holdAsVirtualMachine(host.gpu, Grip.MAPPING);
        var program = host.holdNode(node, Grip.MAPPING);

        assertThat(descriptors(host, machine)).doesNotContain("vfio");
        assertThat(host.read("proc/" + machine.pid() + "/maps"))
                .containsPattern("(?m)^\\w+-\\w+ r.-s \\w+ \\w+:\\w+ \\d+ +anon_inode:\\[vfio-device]$")
                .doesNotContain("/dev/vfio");
        assertThat(descriptors(host, program)).doesNotContain("nvidia");
        assertThat(host.read("proc/" + program.pid() + "/maps")).contains(" " + node + "\n");
    }

    @ParameterizedTest
    @EnumSource
    default void anUnbindFromNvidiaWaitsForThatGpusUsersAndItsLockTellsBeforehand(Grip grip) {
        var host = host();
        var program = host.holdNode(host.nvidiaNode(host.gpu), grip);
        host.holdNode("/dev/nvidiactl", Grip.DESCRIPTOR);
        assertThat(takeUnbindLock(host, host.gpu)).isEqualTo("0\n");
        assertThat(takeUnbindLock(host, host.otherGpu)).isEqualTo("1\n");
        assertThat(host.unbind("nvidia", host.otherGpu)).isEqualTo(OK);

        var unbind = startUnbind(host, "nvidia", host.gpu);

        host.assertBlocked(unbind);
        program.release().run();
        assertThat(result(unbind)).isEqualTo(OK);
        assertThat(host.list("proc/driver/nvidia/gpus")).isEmpty();
    }

    @Test
    default void anUnbindOfAudioWaitsForWhoeverHasItsMixerOpen() {
        var host = host();
        var card = host.list(device(host.otherAudio) + "/sound").get(0);
        var mixer = "/dev/snd/" + card.replace("card", "controlC");
        var player = host.holdNode(mixer, Grip.DESCRIPTOR);

        var unbind = startUnbind(host, "snd_hda_intel", host.otherAudio);

        host.assertBlocked(unbind);
        assertThat(descriptors(host, player).lines()).contains(mixer + " (deleted)");
        assertThat(host.output("cd %s; ls -d sound/card*/* || true".formatted(rooted(device(host.otherAudio)))))
                .doesNotContain("controlC");
        player.release().run();
        assertThat(result(unbind)).isEqualTo(OK);
    }

    private static Host.Job startUnbind(Host host, String driver, String address) {
        var unbind = host.startWrite(driver(driver) + "/unbind", address);
        await().until(() -> host.driverOf(address).equals(NONE));
        return unbind;
    }

    private static String takeUnbindLock(Host host, String gpu) {
        var lock = "proc/driver/nvidia/gpus/" + gpu + "/unbindLock";
        assertThat(host.write(lock, "1\n")).isEqualTo(OK);
        return host.read(lock);
    }

    private static String descriptors(Host host, Host.Holder holder) {
        return host.output(
                "for fd in %s/*; do readlink \"$fd\"; done".formatted(rooted("proc/" + holder.pid() + "/fd")));
    }
}
