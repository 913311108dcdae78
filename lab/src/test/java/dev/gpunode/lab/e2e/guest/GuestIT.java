package dev.gpunode.lab.e2e.guest;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.sun.net.httpserver.HttpServer;
import dev.gpunode.lab.e2e.guest.GuestProcess.Result;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("kernel")
class GuestIT {
    private static final Duration LIMIT = Duration.ofSeconds(60);
    private static final int CLIENTS = 5;
    private static final String BODY = "0123456789".repeat(20_000);
    private static final AtomicInteger FORBIDDEN_REQUESTS = new AtomicInteger();

    private static ExecutorService threads;
    private static HttpServer allowed;
    private static HttpServer forbidden;
    private static Path shared;
    private static Guest guest;

    @BeforeAll
    static void boot(@TempDir Path dir) throws IOException {
        shared = Files.createDirectory(dir.resolve("a, b"));
        Files.writeString(shared.resolve("greeting"), "hello");
        threads = Executors.newCachedThreadPool();
        var allConnected = new CyclicBarrier(CLIENTS);
        allowed = serve(() -> allConnected.await(LIMIT.toSeconds(), TimeUnit.SECONDS));
        forbidden = serve(FORBIDDEN_REQUESTS::incrementAndGet);
        var options = GuestOptions.standard()
                .withShare(shared, "/mnt/shared")
                .withPort(allowed.getAddress().getPort());
        guest = Guests.boot("features", options);
    }

    @AfterAll
    static void stop() {
        allowed.stop(0);
        forbidden.stop(0);
        threads.shutdownNow();
        if (guest != null) {
            guest.close();
        }
    }

    @Test
    void aCommandReturnsItsStatusAndAllItsOutput() {
        assertThat(guest.run("echo out; echo error >&2; exit 7")).isEqualTo(new Result(7, "out\nerror\n"));
        assertThat(guest.check("seq 50000").lines()).hasSize(50_000).endsWith("50000");
        assertThatThrownBy(() -> guest.check("echo why; false; true")).hasMessageEndingWith("it printed: why\n");
    }

    @Test
    void aCommandThatNeverEndsDelaysNoOtherAndCanBeKilled() {
        var sleeper = guest.start("echo asleep; exec sleep 9999");
        await().atMost(LIMIT)
                .until(() -> guest.check("cat /proc/" + sleeper.pid() + "/comm").equals("sleep"));
        assertThatThrownBy(() -> sleeper.await(Duration.ofMillis(100))).hasMessageStartingWith("Still running");

        sleeper.kill();

        assertThat(sleeper.await(LIMIT)).isEqualTo(new Result(137, "asleep\n"));
    }

    @Test
    void theClockKeepsThisMachinesTime() {
        long before = Instant.now().getEpochSecond();
        long seen = Long.parseLong(guest.check("date +%s"));

        assertThat(seen).isBetween(before - 2, Instant.now().getEpochSecond() + 2);
    }

    @Test
    void aShareStaysReadOnlyEvenIfRemounted() {
        assertThat(guest.check("cat /mnt/shared/greeting")).isEqualTo("hello");

        assertThat(guest.run("mount -o remount,rw share0 /mnt/shared && touch /mnt/shared/new")
                        .output())
                .contains("touch: /mnt/shared/new: Read-only file system");
        assertThat(shared.resolve("new")).doesNotExist();
    }

    @Test
    void theChosenPortTakesManyConnectionsAtOnce() {
        var url = "http://127.0.0.1:" + allowed.getAddress().getPort();
        var clients = IntStream.range(0, CLIENTS)
                .mapToObj(each -> guest.start("wget -qO- " + url))
                .toList();

        assertThat(clients).allSatisfy(client -> assertThat(client.await(LIMIT)).isEqualTo(new Result(0, BODY)));
    }

    @Test
    void anotherLoopbackPortIsOutOfReach() {
        // Without restrict=on, 10.0.2.2 is this machine's loopback.
        var clients = Stream.of("10.0.2.2", QemuCommand.RELAY_ADDRESS, "127.0.0.1")
                .map(address -> guest.start("timeout 3 wget -qO- http://%s:%d"
                        .formatted(address, forbidden.getAddress().getPort())))
                .toList();

        assertThat(clients)
                .allSatisfy(client -> assertThat(client.await(LIMIT).status()).isIn(1, 143));
        assertThat(FORBIDDEN_REQUESTS).hasValue(0);
    }

    @Test
    void theRootCanBeBoundIntoAChrootAsAHostRoot() {
        var seen = guest.check("""
                mkdir /tmp/host
                unshare -m sh -ec 'mount --rbind / /tmp/host; cd /tmp/host
                    ls -d sys/fs/cgroup/cgroup.procs var/lib run; ls lib/modules/$(uname -r)'
                """);

        assertThat(seen.lines())
                .contains("sys/fs/cgroup/cgroup.procs", "modules.alias", "modules.dep", "modules.builtin");
    }

    @Test
    void aGpuCanBeHeldThroughANodeOfAnyName() {
        guest.check("modprobe nvidia; mknod /tmp/alias c 195 0");
        var holder = guest.start("exec gpu-holder open /tmp/alias");
        await().atMost(LIMIT).until(() -> holder.output().equals("holding\n"));

        assertThat(guest.run("rmmod nvidia").output()).contains("is in use");
        holder.kill();
        holder.await(LIMIT);
        guest.check("rmmod nvidia");
    }

    @Test
    void theHolderReportsWhetherAGroupIsViable() {
        var card = Card.SECOND;
        guest.check(
                "cd /sys/bus/pci/devices; echo vfio-pci >%s/driver_override; modprobe vfio-pci".formatted(card.gpu()));
        assertThat(guest.run("gpu-holder viable " + card.gpu())).isEqualTo(new Result(3, "not viable\n"));

        guest.check("echo %s >/sys/bus/pci/drivers/snd_hda_intel/unbind".formatted(card.audio()));
        assertThat(guest.run("gpu-holder viable " + card.gpu())).isEqualTo(new Result(0, "viable\n"));
    }

    private static HttpServer serve(Callable<?> beforeAnswering) throws IOException {
        var server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.setExecutor(threads);
        server.createContext("/", exchange -> {
            try (exchange) {
                beforeAnswering.call();
                exchange.sendResponseHeaders(200, BODY.length());
                exchange.getResponseBody().write(BODY.getBytes(UTF_8));
            } catch (Exception e) {
                throw new IOException(e);
            }
        });
        server.start();
        return server;
    }
}
