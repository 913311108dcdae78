package dev.gpunode.lab.simulator.contract;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.simulator.host.CardModel;
import dev.gpunode.lab.simulator.host.Errno;
import dev.gpunode.lab.simulator.host.Hardware;
import dev.gpunode.lab.simulator.host.HostProcess;
import dev.gpunode.lab.simulator.host.OpenFailedException;
import dev.gpunode.lab.simulator.host.Preset;
import dev.gpunode.lab.simulator.host.Request;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.io.TempDir;

class SimulatedKernelTest extends KernelContract {
    @TempDir
    Path dir;

    private Simulated host;

    @Override
    public Host host() {
        if (host == null) {
            host = new Simulated(dir, Preset.HOST_DRIVER.hardware());
        }
        return host;
    }

    @Override
    Host hostWithoutIommu() {
        host = new Simulated(dir, Preset.HOST_DRIVER.hardware().withoutIommu());
        return host;
    }

    @Override
    public Host hostWithVgpuCard() {
        var hardware = Preset.CLEAN.hardware().withCard(CARD, 9).withModel(CARD, CardModel.L40);
        host = new Simulated(dir, hardware.withGpuDriver(Hardware.GpuDriver.VGPU_MANAGER));
        return host;
    }

    @AfterEach
    void close() {
        host.simulator.close();
    }

    private static final class Simulated extends Host {
        private final SimulatedHost simulator;
        private final Path scratch;

        Simulated(Path dir, Hardware hardware) {
            super("0000:41:00.0", "0000:81:00.0");
            scratch = dir;
            simulator = SimulatedHost.start(dir.resolve("host"), hardware, Duration.ZERO);
            if (hardware.gpuDriver() != Hardware.GpuDriver.NVIDIA) {
                return;
            }
            assertThat(simulator
                            .request(new Request.StopUnit("nvidia-persistenced"))
                            .errno())
                    .isEqualTo(Errno.OK);
            assertThat(rmmod("nvidia_drm")).isEqualTo(OK);
        }

        @Override
        Job start(String script) {
            try {
                var output = Files.createTempFile(scratch, "output", "");
                var shell = new ProcessBuilder("/bin/sh", "-c", script)
                        .redirectErrorStream(true)
                        .redirectOutput(output.toFile());
                shell.environment().put("ROOT", simulator.root().toString());
                shell.environment().put("SCRATCH", scratch.toString());
                return new LocalJob(shell.start(), output);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        @Override
        String program(String name) {
            return simulator.tools().resolve(name).toString();
        }

        @Override
        Holder holdAsVirtualMachine(String address, Grip grip) {
            return holdNode("/" + groupNode(address), grip);
        }

        @Override
        Holder holdNode(String path, Grip grip) {
            var process = HostProcess.inPod("holder", "gpu-holder", path);
            try {
                int pid = simulator.startProcess(grip == Grip.MAPPING ? process.onlyMapped() : process);
                return new Holder(pid, () -> simulator.endProcess(pid));
            } catch (OpenFailedException e) {
                throw new Refused(e.getMessage());
            }
        }

        @Override
        void failNvidiaProbe(String address) {
            simulator.failProbe("nvidia", address);
        }

        @Override
        void unplug() {
            simulator.detach(gpu);
        }

        @Override
        void plug() {
            simulator.attach(gpu);
        }
    }

    private record LocalJob(Process process, Path output) implements Host.Job {
        @Override
        public boolean isAlive() {
            return process.isAlive();
        }

        @Override
        public void kill() {
            process.destroyForcibly();
        }

        @Override
        public Host.Exit exit() {
            var ended = process.onExit().orTimeout(Host.LIMIT.toSeconds(), TimeUnit.SECONDS);
            try {
                return new Host.Exit(ended.join().exitValue(), Files.readString(output, UTF_8));
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
