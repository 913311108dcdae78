package dev.gpunode.lab.simulator.contract;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.e2e.guest.Card;
import dev.gpunode.lab.e2e.guest.Guest;
import dev.gpunode.lab.e2e.guest.GuestOptions;
import dev.gpunode.lab.e2e.guest.GuestProcess;
import dev.gpunode.lab.e2e.guest.Guests;
import dev.gpunode.lab.e2e.kernel.Policy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.TestMethodOrder;

/** The tests share one guest, which is reset between them. Only the test without an IOMMU boots its own. */
@Tag("kernel")
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class RealKernelIT extends KernelContract {
    private static final String IMAGE = "/mnt/image";
    private static final String FAIL_PROBE = "/sys/module/nvidia/parameters/fail_probe";

    private Real shared;
    private Real withoutIommu;
    private int boots;

    @Override
    public Host host() {
        if (shared == null) {
            shared = new Real("contract-" + ++boots, GuestOptions.standard());
        }
        return shared;
    }

    @Override
    Host hostWithoutIommu() {
        close();
        var options = GuestOptions.standard().withoutIommu().withShare(Guests.rootfs(), IMAGE);
        withoutIommu = new Real("contract-without-iommu", options);
        return withoutIommu;
    }

    @Override
    public Host hostWithVgpuCard() {
        host().output("sriov-card in && install-vgpu-manager");
        return host();
    }

    /**
     * This runs last, because its guest replaces the shared one. The image's agent must draw the right conclusion from
     * that kernel.
     */
    @Test
    @Order(Integer.MAX_VALUE)
    @Override
    @Tag("long")
    void withoutAnIommuThereAreNoGroupsAndVfioTakesNothing() {
        super.withoutAnIommuThereAreNoGroupsAndVfioTakesNothing();

        var check = withoutIommu
                .guest
                .start("""
                printf %%s %s >/tmp/policy.yaml
                exec in-image %s PATH=/usr/bin GPUNODE_JAVA_OPTS=-XX:CompileThresholdScaling=10 \\
                    gpunode-agent check --host-root /host --policy /host/tmp/policy.yaml
                """.formatted(Guest.quote(Policy.TAKE_OVER.yaml("guest")), IMAGE))
                .await(Duration.ofMinutes(5));

        assertThat(check.output().lines().filter(line -> line.startsWith("Blocked by NoIommu")))
                .as(check.output())
                .singleElement()
                .asString()
                .contains(Card.FIRST.gpu(), Card.SECOND.gpu(), "intel_iommu=on");
        assertThat(check.status()).isEqualTo(3);
    }

    /** A guest that cannot be reset is dropped, so that one failure does not fail the tests after it. */
    @AfterEach
    void reset() {
        if (withoutIommu != null) {
            withoutIommu.guest.close();
            withoutIommu = null;
        } else if (shared != null) {
            try {
                shared.reset();
            } catch (RuntimeException e) {
                close();
                throw e;
            }
        }
    }

    @AfterAll
    void close() {
        if (shared != null) {
            shared.guest.close();
            shared = null;
        }
    }

    private static final class Real extends Host {
        private final Guest guest;
        private final List<GuestProcess> started = new ArrayList<>();

        Real(String name, GuestOptions options) {
            super(Card.FIRST.gpu(), Card.SECOND.gpu());
            guest = Guests.boot(name, options);
            reset();
        }

        void reset() {
            started.forEach(GuestProcess::kill);
            started.forEach(process -> process.await(LIMIT));
            started.clear();
            // The sound card appears some time after its driver has bound.
            guest.check("""
                    if [ -d /sys/module/nvidia_vgpu_vfio ]; then
                        card=/sys/bus/pci/devices/0000:03:00.0
                        if [ -e $card/virtfn0 ]; then sriov-manage -d ${card##*/}; fi
                        sriov-card out
                    fi
                    for module in nvidia_vgpu_vfio vfio_pci pci_stub; do
                        if [ -d /sys/module/$module ]; then rmmod $module; fi
                    done
                    if [ -e %1$s ]; then echo >%1$s; fi
                    for address in %2$s %3$s %4$s %5$s; do
                        echo >/sys/bus/pci/devices/$address/driver_override
                        echo $address >/sys/bus/pci/drivers_probe
                    done
                    for module in nvidia_uvm nvidia_modeset; do
                        [ -d /sys/module/$module ] || modprobe $module
                    done
                    until [ -e /sys/bus/pci/devices/%5$s/sound/card?/controlC? ]; do sleep 0.1; done
                    """.formatted(FAIL_PROBE, gpu, audio, otherGpu, otherAudio));
        }

        @Override
        Job start(String script) {
            return new GuestJob(launch("ROOT= SCRATCH=/tmp; " + script));
        }

        @Override
        String program(String name) {
            return (name.matches("dd|chroot") ? "/usr/bin/" : "/usr/sbin/") + name;
        }

        @Override
        Holder holdAsVirtualMachine(String address, Grip grip) {
            return hold("vfio " + address, grip);
        }

        @Override
        Holder holdNode(String path, Grip grip) {
            return hold("open " + path, grip);
        }

        @Override
        void failNvidiaProbe(String address) {
            guest.check("echo %s >%s".formatted(address, FAIL_PROBE));
        }

        @Override
        void unplug() {
            guest.unplug(Card.FIRST);
        }

        @Override
        void plug() {
            guest.plug(Card.FIRST);
        }

        private Holder hold(String what, Grip grip) {
            var holder = launch("exec gpu-holder " + what + (grip == Grip.MAPPING ? " --mapped" : ""));
            await().until(() -> !holder.isAlive() || holder.output().equals("holding\n"));
            if (!holder.isAlive()) {
                throw new Refused(holder.output().strip());
            }
            return new Holder(holder.pid(), () -> {
                holder.kill();
                holder.await(LIMIT);
            });
        }

        private GuestProcess launch(String script) {
            var process = guest.start(script);
            started.add(process);
            return process;
        }
    }

    private record GuestJob(GuestProcess process) implements Host.Job {
        @Override
        public boolean isAlive() {
            return process.isAlive();
        }

        @Override
        public void kill() {
            process.kill();
        }

        @Override
        public Host.Exit exit() {
            var result = process.await(Host.LIMIT);
            return new Host.Exit(result.status(), result.output());
        }
    }
}
