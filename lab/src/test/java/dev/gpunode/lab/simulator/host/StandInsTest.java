package dev.gpunode.lab.simulator.host;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.core.input.BadInputException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;

class StandInsTest extends HostFixture {
    private static final String OVERRIDE = device(GPU) + "/driver_override";

    @Test
    void everyRequestIsCountedAndLoggedWithItsResult() throws Exception {
        boot(Preset.CLEAN);
        write(OVERRIDE, "vfio-pci\n");
        rmmod("vfio-pci");

        assertThat(host.show().writes()).isEqualTo(2);
        assertThat(host.requests())
                .containsExactly(
                        new Exchange(new Request.Write("/" + OVERRIDE, "vfio-pci\n"), Optional.of(Errno.OK)),
                        new Exchange(new Request.UnloadModule("vfio_pci"), Optional.of(Errno.ENOENT)));
    }

    @Test
    void nothingOutsideTheHostIsTouched() throws Exception {
        boot(Preset.CLEAN);
        var outside = Files.writeString(dir.resolve("outside"), "kept");

        assertThat(write("../outside", "lost").error()).contains("is outside the simulated host");
        assertThat(finish(start("modprobe", "-d", dir.toString(), "vfio-pci")).error())
                .contains("is outside the simulated host");
        assertThat(finish(start("chroot", host.root().toString(), "true")).error())
                .contains("takes only: chroot ROOT systemctl");
        assertThat(outside).hasContent("kept");
        assertThat(host.requests()).isEmpty();
    }

    @Test
    void theRootMayBeReachedThroughALink() throws Exception {
        boot(Preset.CLEAN);
        var link = Files.createSymbolicLink(dir.resolve("a link"), host.root());

        assertThat(finish(feed(start("dd", "of=" + link.resolve(OVERRIDE)), "vfio-pci")))
                .isEqualTo(OK);
        assertThat(read(OVERRIDE)).isEqualTo("vfio-pci\n");
    }

    @Test
    void aHangingWriterKeepsItsLockUntilTheRelease() throws Exception {
        boot(Preset.CLEAN);
        var hang = host.hang(request -> request.writesTo("/driver_override", "vfio-pci"));
        var lock = dir.resolve("lock").toString();
        var script = "exec 9>\"$0\"; flock 9; exec \"$@\"";
        var dd = host.tools().resolve("dd").toString();
        var writer = feed(new ProcessBuilder("sh", "-c", script, lock, dd, "of=" + path(OVERRIDE)).start(), "vfio-pci");
        var tryLock = new ProcessBuilder("flock", "-n", lock, "true");
        await().until(hang::reached);

        assertThat(finish(tryLock.start()).status()).isEqualTo(1);
        assertThat(read(OVERRIDE)).isEqualTo("(null)\n");

        hang.release();
        assertThat(finish(writer)).isEqualTo(OK);
        assertThat(finish(tryLock.start())).isEqualTo(OK);
        assertThat(read(OVERRIDE)).isEqualTo("vfio-pci\n");
    }

    @Test
    void aRebootKillsAHangingWriterAndEndsTheFault() throws Exception {
        boot(Preset.CLEAN);
        var hang = host.hang(request -> true);
        var writer = startWrite(OVERRIDE, "vfio-pci");
        await().until(hang::reached);

        host.reboot();

        assertThat(finish(writer).status()).isEqualTo(137);
        assertThat(read(OVERRIDE)).isEqualTo("(null)\n");
        assertThat(write(OVERRIDE, "vfio-pci")).isEqualTo(OK);
    }

    @Test
    void theHookCanRebootAtAnExactWrite() throws Exception {
        boot(Preset.CLEAN);
        host.beforeEachRequest((number, request) -> {
            if (number == 2) {
                host.reboot();
            }
        });

        assertThat(write(OVERRIDE, "first")).isEqualTo(OK);
        assertThat(write(OVERRIDE, "second").status()).isEqualTo(137);
        assertThat(read(OVERRIDE)).isEqualTo("(null)\n");
    }

    @Test
    void aRebootKillsAWriterWhoseHookStillBlocks() throws Exception {
        boot(Preset.CLEAN);
        var entered = new CountDownLatch(1);
        host.beforeEachRequest((number, request) -> {
            entered.countDown();
            new CountDownLatch(1).await();
        });
        var writer = startWrite(OVERRIDE, "vfio-pci");
        entered.await();

        host.reboot();

        assertThat(finish(writer).status()).isEqualTo(137);
    }

    @Test
    void theStepDelaySlowsEachRequest() throws Exception {
        host = SimulatedHost.start(dir, Preset.CLEAN, Duration.ofMillis(400));
        long start = System.nanoTime();

        assertThat(modprobe("vfio-pci")).isEqualTo(OK);
        assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThanOrEqualTo(Duration.ofMillis(400));
    }

    @Test
    void closingEndsPendingWritersAndRefusesLaterOnes() throws Exception {
        boot(Preset.HOST_DRIVER);
        var writer = startWrite(driver("nvidia") + "/unbind", GPU);
        await().until(() -> driverOf(GPU).equals("none"));

        host.close();

        assertThat(finish(writer).status()).isEqualTo(137);
        assertThat(rmmod("nvidia_drm")).isEqualTo(new Exit(1, "rmmod: the simulated host is not running"));
    }

    @Test
    void aReaderNeverSeesHalfAFile() throws Exception {
        boot(Preset.CLEAN);
        var writer = CompletableFuture.runAsync(() -> {
            for (int i = 0; i < 100; i++) {
                host.request(new Request.Write("/" + OVERRIDE, i % 2 == 0 ? "vfio-pci" : "\n"));
            }
        });

        do {
            assertThat(read(OVERRIDE)).isIn("(null)\n", "vfio-pci\n");
        } while (!writer.isDone());
        writer.get();
    }

    @Test
    void aDirectoryIsReusedOnlyIfItHeldASimulatedHost() throws Exception {
        boot(Preset.HOST_DRIVER);
        host.close();
        boot(Preset.CLEAN);
        assertThat(path("usr/bin/nvidia-smi")).doesNotExist();

        var foreign = Files.createDirectories(dir.resolve("other/root"));
        assertThatThrownBy(() -> SimulatedHost.start(foreign.getParent(), Preset.CLEAN, Duration.ZERO))
                .isInstanceOf(BadInputException.class)
                .hasMessageContaining("Choose an empty directory");
    }
}
