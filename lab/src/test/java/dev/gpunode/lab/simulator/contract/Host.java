package dev.gpunode.lab.simulator.contract;

import static dev.gpunode.lab.e2e.guest.Guest.quote;
import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.List;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;

/**
 * A kernel under test, reached only as the agent reaches it: by files under a root, and by {@code dd}, {@code
 * modprobe} and {@code rmmod}. Both kinds of kernel get the same shell commands.
 *
 * <p>Each test finds two cards with their GPUs on {@code nvidia} and their audio on {@code snd_hda_intel}, {@code
 * nvidia_uvm} and {@code nvidia_modeset} loaded, no VFIO module loaded, and nothing held.
 */
abstract class Host {
    static final Duration LIMIT = Duration.ofSeconds(60);
    static final String OK = "ok";
    static final String NONE = "none";

    record Exit(int status, String output) {}

    /** A running shell command. */
    interface Job {
        boolean isAlive();

        void kill();

        Exit exit();
    }

    /** A process that holds a device. */
    record Holder(int pid, Runnable release) {}

    /** The error text of an open that the kernel refused. */
    static final class Refused extends RuntimeException {
        Refused(String message) {
            super(message);
        }
    }

    enum Grip {
        DESCRIPTOR,
        MAPPING
    }

    final String gpu;
    final String audio;
    final String otherGpu;
    final String otherAudio;

    Host(String gpu, String otherGpu) {
        this.gpu = gpu;
        this.otherGpu = otherGpu;
        audio = gpu.replaceAll("0$", "1");
        otherAudio = otherGpu.replaceAll("0$", "1");
    }

    /** Starts a script, with the host's root in {@code $ROOT} and a directory for its own use in {@code $SCRATCH}. */
    abstract Job start(String script);

    /** The absolute path of one of those programs, or of {@code chroot}. */
    abstract String program(String name);

    /** Opens the GPU through its IOMMU group, as a virtual machine does. */
    abstract Holder holdAsVirtualMachine(String address, Grip grip);

    abstract Holder holdNode(String path, Grip grip);

    abstract void failNvidiaProbe(String address);

    /** Starts to unplug the first card. */
    abstract void unplug();

    abstract void plug();

    static ConditionFactory await() {
        return Awaitility.await()
                .atMost(LIMIT)
                .pollInterval(Duration.ofMillis(50))
                .pollInSameThread();
    }

    /** The job stays alive for ten times as long as one that does not block needs. */
    void assertBlocked(Job job) {
        long start = System.nanoTime();
        assertThat(write("sys/bus/pci/drivers_probe", otherAudio)).isEqualTo(OK);
        await().during(Duration.ofNanos(System.nanoTime() - start).multipliedBy(10))
                .failFast("The command did not block", () -> !job.isAlive())
                .until(job::isAlive);
    }

    static String device(String address) {
        return "sys/bus/pci/devices/" + address;
    }

    static String driver(String name) {
        return "sys/bus/pci/drivers/" + name;
    }

    /** The output of a script that must succeed. */
    String output(String script) {
        var exit = start(script).exit();
        assertThat(exit.status()).as("%s printed: %s", script, exit.output()).isZero();
        return exit.output();
    }

    Job startRead(String path) {
        return start("exec cat " + rooted(path));
    }

    String read(String path) {
        return output("exec cat " + rooted(path));
    }

    List<String> list(String directory) {
        return output("exec ls -1 " + rooted(directory)).lines().toList();
    }

    boolean exists(String path) {
        return output("if [ -e %s ]; then echo yes; fi".formatted(rooted(path))).startsWith("yes");
    }

    /** The last name in the link's target, or {@link #NONE}. */
    String link(String path) {
        return output("readlink %1$s || { [ ! -L %1$s ] && echo none; }".formatted(rooted(path)))
                .strip()
                .replaceAll(".*/", "");
    }

    String driverOf(String address) {
        return link(device(address) + "/driver");
    }

    /** Of a PCI function, or of a mediated device by its UUID. */
    String groupNode(String name) {
        return "dev/vfio/" + link((name.contains("-") ? VgpuRules.MDEVS + name : device(name)) + "/iommu_group");
    }

    String nvidiaNode(String address) {
        var information = read("proc/driver/nvidia/gpus/" + address + "/information");
        return "/dev/nvidia" + information.replaceAll("(?s).*Device Minor: \t (\\d+)\n.*", "$1");
    }

    /** The job's process is {@code dd} itself. */
    Job startWrite(String path, String value) {
        return start("printf %s >\"$SCRATCH/$$\"; exec %s of=%s conv=notrunc status=none <\"$SCRATCH/$$\""
                .formatted(quote(value.replace("\0", "\\000")), quote(program("dd")), rooted(path)));
    }

    /** {@link #OK}, or dd's error without the file's name, such as "error writing: No such device". */
    String write(String path, String value) {
        return result(startWrite(path, value)).replaceAll("^\\S*dd: (.*) '.*':", "$1:");
    }

    String override(String address, String value) {
        return write(device(address) + "/driver_override", value);
    }

    String overrideOf(String address) {
        return read(device(address) + "/driver_override");
    }

    String bind(String driver, String address) {
        return write(driver(driver) + "/bind", address);
    }

    String unbind(String driver, String address) {
        return write(driver(driver) + "/unbind", address);
    }

    String probe(String address) {
        return write("sys/bus/pci/drivers_probe", address);
    }

    String modprobe(String module) {
        return result(start("exec %s -d \"$ROOT/\" %s".formatted(quote(program("modprobe")), module)));
    }

    String rmmod(String module) {
        return result(start("exec %s %s".formatted(quote(program("rmmod")), module)));
    }

    Exit sriovManage(String option, String address) {
        return start("exec %s \"$ROOT/\" /usr/lib/nvidia/sriov-manage %s %s"
                        .formatted(quote(program("chroot")), option, address))
                .exit();
    }

    /** Unbinds functions from their drivers. */
    void free(String... addresses) {
        for (var address : addresses) {
            assertThat(write(device(address) + "/driver/unbind", address)).isEqualTo(OK);
        }
    }

    /** Moves bound functions in the agent's order. */
    void move(String driver, String... addresses) {
        assertThat(modprobe(driver)).isEqualTo(OK);
        for (var address : addresses) {
            assertThat(override(address, driver)).isEqualTo(OK);
            free(address);
            assertThat(bind(driver, address)).isEqualTo(OK);
        }
    }

    /** {@link #OK} for a silent success, or the error text that came with status 1. */
    static String result(Job job) {
        var exit = job.exit();
        assertThat(exit.status()).as(exit.output()).isEqualTo(exit.output().isEmpty() ? 0 : 1);
        return exit.status() == 0 ? OK : exit.output().strip();
    }

    static String rooted(String path) {
        return "\"$ROOT\"/" + quote(path);
    }
}
