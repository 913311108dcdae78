package dev.gpunode.lab.simulator.contract;

import static dev.gpunode.lab.simulator.contract.Host.NONE;
import static dev.gpunode.lab.simulator.contract.Host.OK;
import static dev.gpunode.lab.simulator.contract.Host.driver;
import static dev.gpunode.lab.simulator.contract.Host.rooted;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.simulator.contract.Host.Grip;
import org.junit.jupiter.api.Test;

interface ModuleRules extends Rules {
    @Test
    default void aModuleThatOthersNeedNamesThemAndStays() {
        var host = host();
        assertThat(host.output("cd %s; cat initstate refcnt version".formatted(rooted("sys/module/nvidia"))))
                .isEqualTo("live\n2\n580.82.07\n");
        assertThat(host.list("sys/module/nvidia/holders")).containsExactly("nvidia_modeset", "nvidia_uvm");
        assertThat(host.rmmod("nvidia"))
                .matches("rmmod: ERROR: Module nvidia is in use by: "
                        + "(nvidia_modeset nvidia_uvm|nvidia_uvm nvidia_modeset)");
    }

    @Test
    default void anOpenNodeKeepsItsModuleButIsNoHolder() {
        var host = host();
        var program = host.holdNode("/dev/nvidia-uvm", Grip.DESCRIPTOR);

        assertThat(Integer.parseInt(host.read("sys/module/nvidia_uvm/refcnt").strip()))
                .isPositive();
        assertThat(host.list("sys/module/nvidia_uvm/holders")).isEmpty();
        assertThat(host.rmmod("nvidia_uvm")).isEqualTo("rmmod: ERROR: Module nvidia_uvm is in use");

        program.release().run();
        assertThat(host.rmmod("nvidia-uvm")).isEqualTo(OK);
        assertThat(host.exists("dev/nvidia-uvm")).isFalse();
    }

    @Test
    default void unloadingADriverFreesItsIdleDevicesAndKeepsTheirOverrides() {
        var host = host();
        host.move("vfio-pci", host.gpu, host.audio);
        var machine = host.holdAsVirtualMachine(host.gpu, Grip.DESCRIPTOR);
        assertThat(host.rmmod("vfio_pci")).isEqualTo("rmmod: ERROR: Module vfio_pci is in use");
        machine.release().run();

        assertThat(host.rmmod("vfio_pci")).isEqualTo(OK);

        assertThat(host.driverOf(host.gpu)).isEqualTo(NONE);
        assertThat(host.overrideOf(host.gpu)).isEqualTo("vfio-pci\n");
        assertThat(host.exists(driver("vfio-pci"))).isFalse();
    }

    @Test
    default void nvidiaComesWithAModuleThatNeedsItButOnlyIfItCanTakeAGpu() {
        var host = host();
        for (var module : new String[] {"nvidia_uvm", "nvidia_modeset", "nvidia"}) {
            assertThat(host.rmmod(module)).isEqualTo(OK);
        }
        host.override(host.gpu, "vfio-pci");
        host.override(host.otherGpu, "vfio-pci");
        assertThat(host.modprobe("nvidia_uvm"))
                .isEqualTo("modprobe: ERROR: could not insert 'nvidia_uvm': No such device");
        assertThat(host.exists("sys/module/nvidia")).isFalse();

        host.override(host.otherGpu, "\n");
        assertThat(host.modprobe("nvidia_uvm")).isEqualTo(OK);
        assertThat(host.nvidiaNode(host.otherGpu)).isEqualTo("/dev/nvidia0");
        assertThat(host.modprobe("nvidia")).isEqualTo(OK);
    }

    @Test
    default void aModuleThatIsNotThereIsNamed() {
        var host = host();
        assertThat(host.rmmod("vfio-pci")).isEqualTo("rmmod: ERROR: Module vfio_pci is not currently loaded");
        assertThat(host.modprobe("no-such")).startsWith("modprobe: FATAL: Module no-such not found in directory /");
    }

    @Test
    default void theIndexesListVfioPciAsAnOverrideOnlyDriver() {
        var host = host();
        var directory = "lib/modules/" + host.read("proc/sys/kernel/osrelease").strip();

        assertThat(host.read(directory + "/modules.alias").lines())
                .contains("alias vfio_pci:v*d*sv*sd*bc*sc*i* vfio_pci");
        assertThat(host.read(directory + "/modules.dep"))
                .containsPattern("(?m)^kernel/drivers/vfio/pci/vfio-pci\\.ko(\\.xz)?: \\S+/vfio-pci-core\\.ko");
    }
}
