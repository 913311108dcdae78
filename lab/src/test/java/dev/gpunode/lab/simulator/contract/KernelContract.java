package dev.gpunode.lab.simulator.contract;

import static dev.gpunode.lab.simulator.contract.Host.NONE;
import static dev.gpunode.lab.simulator.contract.Host.OK;
import static dev.gpunode.lab.simulator.contract.Host.device;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

/**
 * What the agent may rely on from a kernel. It runs on the simulated host and on real Linux, so that the simulator
 * cannot drift. Where the two disagree, Linux is right.
 */
abstract class KernelContract implements BindingRules, GroupRules, HolderRules, ModuleRules, HotPlugRules, VgpuRules {
    abstract Host hostWithoutIommu();

    @Test
    void withoutAnIommuThereAreNoGroupsAndVfioTakesNothing() {
        var host = hostWithoutIommu();
        assertThat(host.list("sys/class/iommu")).isEmpty();
        assertThat(host.list("sys/kernel/iommu_groups")).isEmpty();
        assertThat(host.link(device(host.gpu) + "/iommu_group")).isEqualTo(NONE);

        assertThat(host.modprobe("vfio-pci")).isEqualTo(OK);
        host.override(host.gpu, "vfio-pci");
        host.free(host.gpu);

        assertThat(host.bind("vfio-pci", host.gpu)).isEqualTo(EINVAL);
        assertThat(host.probe(host.gpu)).isEqualTo(OK);
        assertThat(host.driverOf(host.gpu)).isEqualTo(NONE);
    }
}
