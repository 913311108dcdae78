package dev.gpunode.lab.e2e.guest;

import dev.gpunode.lab.process.Child;
import dev.gpunode.lab.process.Children;
import dev.gpunode.lab.process.Wait;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;
import org.apache.commons.io.FileUtils;
import org.slf4j.LoggerFactory;

/**
 * A running guest, which does not outlive this JVM. Thread-safe.
 *
 * <p>It boots with the GPUs on no driver and their audio functions on {@code snd_hda_intel}. {@code vfio-pci} and the
 * stand-ins {@code nvidia}, {@code nvidia_uvm} and {@code nvidia_modeset} are installed. There is no udev and no
 * systemd.
 */
public final class Guest implements AutoCloseable {
    static final Duration COMMAND_LIMIT = Duration.ofSeconds(60);
    private static final Duration BOOT_LIMIT = Duration.ofMinutes(3);

    private final Deque<AutoCloseable> resources;
    private final Child qemu;
    private final Monitor monitor;
    private final CommandChannel commands;

    private Guest(GuestImage image, GuestOptions options, Path dir, Deque<AutoCloseable> resources) throws IOException {
        this.resources = resources;
        // A socket's path holds about 100 bytes, which the caller's directory could exceed.
        var sockets = Files.createTempDirectory("gpunode-guest");
        resources.push(() -> FileUtils.deleteDirectory(sockets.toFile()));
        var children = new Children(dir);
        resources.push(children);
        var command = QemuCommand.of(image, options, sockets.resolve("monitor"), sockets.resolve("commands"));
        qemu = children.start("QEMU", command, Map.of(), dir.resolve("console.log"));
        var monitorSocket = connect(sockets.resolve("monitor"));
        commands = new CommandChannel(connect(sockets.resolve("commands")), qemu);
        Wait.until(
                () -> {
                    qemu.requireAlive();
                    return commands.isReady();
                },
                BOOT_LIMIT,
                () -> qemu.notReadyAfter(BOOT_LIMIT));
        monitor = new Monitor(monitorSocket);
    }

    /** Returns when the guest takes commands. Its console goes to {@code dir/console.log}. */
    public static Guest boot(GuestImage image, GuestOptions options, Path dir) {
        var resources = new ArrayDeque<AutoCloseable>();
        try {
            var guest = new Guest(image, options, dir, resources);
            guest.mountShares(options);
            options.port().ifPresent(guest::relay);
            return guest;
        } catch (IOException e) {
            closeAll(resources);
            throw new UncheckedIOException("Cannot boot a guest in " + dir, e);
        } catch (RuntimeException e) {
            closeAll(resources);
            throw e;
        }
    }

    /** Quotes one word of a shell command. */
    public static String quote(String word) {
        return "'" + word.replace("'", "'\\''") + "'";
    }

    /** Starts a shell script as root, and returns at once. */
    public GuestProcess start(String script) {
        return commands.start(script);
    }

    /** Runs a shell script, for a minute at most. */
    public GuestProcess.Result run(String script) {
        return start(script).await(COMMAND_LIMIT);
    }

    /** Runs a shell script whose every command must succeed, and returns its output without the last newline. */
    public String check(String script) {
        var result = run("set -e\n" + script);
        if (result.status() != 0) {
            throw new IllegalStateException("Status %d in the guest from: %s; it printed: %s"
                    .formatted(result.status(), script, result.output()));
        }
        return result.output().stripTrailing();
    }

    /** Asks the guest to release the card, and returns at once. A function that is in use is removed when its user closes it. */
    public void unplug(Card card) {
        monitor.execute("device_del", Map.of("id", card.gpuId()));
    }

    /** Plugs an unplugged card back in, and returns at once. Its audio function has no sound card. */
    public void plug(Card card) {
        // The functions leave sysfs before the guest tells QEMU to eject them.
        Wait.until(
                () -> !monitor.hasDevice(card.gpuId()),
                COMMAND_LIMIT,
                () -> new IllegalStateException(card.gpu() + " is still plugged in. Unplug it and end its holders"));
        card.functions().forEach(function -> monitor.execute("device_add", function));
    }

    public boolean hasStopped() {
        return !qemu.isAlive();
    }

    /** QEMU exits when the guest resets its machine. The kernel's last words tell a reboot from a panic and from a power-off. */
    public boolean hasRebooted() {
        return hasStopped() && qemu.logTail().contains("reboot: Restarting system");
    }

    @Override
    public synchronized void close() {
        closeAll(resources);
    }

    private QemuSocket connect(Path path) {
        var socket = QemuSocket.connect(path, qemu);
        // Closed after QEMU has been killed, or the console would end in a panic that means nothing.
        resources.addLast(socket);
        return socket;
    }

    private void mountShares(GuestOptions options) {
        for (int i = 0; i < options.shares().size(); i++) {
            var share = options.shares().get(i);
            check("""
                    modprobe -a 9pnet_virtio 9p
                    mkdir -p %1$s
                    mount -t 9p -o %3$s,trans=virtio,version=9p2000.L,msize=512000 %2$s %1$s
                    """.formatted(
                    quote(share.mountPoint()), QemuCommand.shareTag(i), share.writable() ? "rw" : "ro,cache=loose"));
        }
    }

    /** The second hop, inside the guest, lets a kubeconfig and a certificate for 127.0.0.1 work unchanged. */
    private void relay(int port) {
        check("""
                modprobe virtio_net
                ip address add %1$s/24 dev eth0
                ip link set eth0 up
                nc -ll -p %3$d -e nc %2$s %3$d &
                until netstat -ltn | grep -q ':%3$d '; do kill -0 $!; sleep 0.1; done
                """.formatted(QemuCommand.GUEST_ADDRESS, QemuCommand.RELAY_ADDRESS, port));
    }

    private static void closeAll(Deque<AutoCloseable> resources) {
        while (!resources.isEmpty()) {
            try {
                resources.pop().close();
            } catch (Exception e) {
                LoggerFactory.getLogger(Guest.class).warn("Cannot clean up after the guest", e);
            }
        }
    }
}
