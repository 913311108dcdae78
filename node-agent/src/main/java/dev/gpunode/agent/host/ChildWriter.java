package dev.gpunode.agent.host;

import dev.gpunode.api.Messages;
import dev.gpunode.core.agent.Writes;
import dev.gpunode.core.health.HealthReading.ResetReceipt;
import dev.gpunode.core.plan.step.HostWrite;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Clock;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Changes a host, with one child process for each write.
 *
 * <p>A write can block in the kernel where no signal ends it, so the agent never makes one itself. The child holds the host
 * lock for as long as it lives. It leaves the agent's session and cgroup, so that the pod can be replaced in the meantime.
 *
 * <p>Each child has a ticket file that says what it does. After it has the lock, it continues only if its ticket still exists.
 * An agent that finds the lock free removes all tickets while it holds the lock. So if an agent dies before its child has the
 * lock, that child never writes without the next agent knowing.
 */
public final class ChildWriter implements HostWriter {
    public static final String TICKETS = "run/gpunode/writes";

    private static final String LOCK = "run/gpunode/lock";
    private static final String AGENT_LOCK = "run/gpunode/agent.lock";
    private static final int LOCK_IS_HELD = 75;
    private static final String TAKE_LOCK = "exec 9>>\"$1\"; flock -n 9 || exit " + LOCK_IS_HELD + "\n";
    private static final String CLEAR_TICKETS = TAKE_LOCK + "rm -f -- \"$2\"/*";
    private static final String RUN = TAKE_LOCK + """
            [ -e "$2" ] || { echo 'withdrawn before it began' >&2; exit 76; }
            for procs in "$3"/cgroup.procs "$3"/*/cgroup.procs; do
              [ -f "$procs" ] && echo $$ >"$procs" && [ "$procs" = "$3/cgroup.procs" ] && break
            done 2>/dev/null
            shift 3
            """;
    private static final String BECOME_COMMAND = "exec \"$@\"\n";
    private static final Duration REBOOT_LIMIT = Duration.ofSeconds(10);
    private static final String TICKET = ".ticket";

    private final HostFiles files;
    private final Clock clock;
    private @Nullable FileChannel claim;

    public ChildWriter(HostFiles files, Clock clock) {
        this.files = files;
        this.clock = clock;
    }

    @Override
    public boolean hasClaim() {
        return claim != null;
    }

    @Override
    public void claim() {
        var file = files.path(AGENT_LOCK);
        try {
            Files.createDirectories(Objects.requireNonNull(file.getParent()));
            var channel = FileChannel.open(file, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
            if (channel.tryLock() == null) {
                channel.close();
                throw new IOException("another gpunode agent is running on this host");
            }
            claim = channel;
        } catch (IOException e) {
            throw MountedFiles.failure("lock", file, e);
        }
    }

    @Override
    public CompletableFuture<Writes.Result> start(HostWrite write) {
        var command = HostCommand.of(write, files);
        var directory = files.path(TICKETS);
        var id = UUID.randomUUID().toString();
        var ticket = directory.resolve(id + TICKET);
        var input = directory.resolve(id + ".in");
        var output = directory.resolve(id + ".out");
        try {
            Files.createDirectories(directory);
            Files.writeString(input, command.input());
            Files.writeString(ticket, write.describe());
            var script = RUN + (command.receipt() == null ? BECOME_COMMAND : ReceiptFile.SCRIPT);
            var line = new ArrayList<>(List.of("setsid", "sh", "-c", script, "gpunode-write"));
            List.of(files.path(LOCK), ticket, files.path("sys/fs/cgroup")).forEach(path -> line.add(path.toString()));
            if (command.receipt() != null) {
                line.addAll(List.of(files.path(ResetReceipt.PATH).toString(), command.receipt()));
            }
            line.add(onPath(command.arguments().get(0)));
            line.addAll(command.arguments().subList(1, command.arguments().size()));
            // The output goes to a file, because a container runtime waits for every process that has the pod's pipes.
            var child = new ProcessBuilder(line).redirectInput(input.toFile());
            child.redirectErrorStream(true).redirectOutput(output.toFile());
            child.environment().put("SYSTEMD_IGNORE_CHROOT", "1");
            return child.start().onExit().thenApply(ended -> result(write, ended.exitValue(), ticket, input, output));
        } catch (IOException e) {
            throw MountedFiles.failure("start a writer in", directory, e);
        }
    }

    @Override
    public Optional<Writes.InFlight> inherited() throws InterruptedException {
        var oldest = oldestTicket(files);
        if (oldest.isEmpty()) {
            return oldest;
        }
        try {
            var lock = files.path(LOCK).toString();
            var tickets = files.path(TICKETS).toString();
            var probe = new ProcessBuilder("sh", "-c", CLEAR_TICKETS, "gpunode-lock", lock, tickets)
                    .redirectErrorStream(true)
                    .start();
            var said = new String(probe.getInputStream().readAllBytes(), StandardCharsets.UTF_8).strip();
            return switch (probe.waitFor()) {
                case 0 -> Optional.empty();
                case LOCK_IS_HELD -> oldest;
                default -> throw new IOException(said);
            };
        } catch (IOException e) {
            throw MountedFiles.failure("test the lock", files.path(LOCK), e);
        }
    }

    /** Returns a write that may still be running. Only the lock shows whether it is. */
    public static Optional<Writes.InFlight> oldestTicket(HostFiles files) {
        var tickets = files.children(TICKETS).filter(path -> path.endsWith(TICKET));
        return tickets.flatMap(it -> readTicket(files, it).stream()).min(Comparator.comparing(Writes.InFlight::since));
    }

    private static Optional<Writes.InFlight> readTicket(HostFiles files, String ticket) {
        var since = files.modified(ticket).map(time -> time.truncatedTo(ChronoUnit.SECONDS));
        return files.text(ticket).flatMap(what -> since.map(time -> new Writes.InFlight(what, time)));
    }

    private Writes.Result result(HostWrite write, int status, Path ticket, Path input, Path output) {
        String said;
        try {
            said = new String(Files.readAllBytes(output), StandardCharsets.UTF_8).strip();
            for (var file : List.of(ticket, input, output)) {
                Files.deleteIfExists(file);
            }
        } catch (IOException e) {
            said = e.toString();
        }
        return new Writes.Result(clock.instant(), errorOf(status, said, files), HostCommand.isSkippable(write, status));
    }

    /** Returns null if the command has succeeded. */
    static @Nullable String errorOf(int status, String output, HostFiles files) {
        if (status == 0) {
            return null;
        }
        return output.isBlank()
                ? (status == LOCK_IS_HELD ? "another writer holds the host lock" : "exit status " + status)
                : Messages.clip(output.strip().replace(files.root() + "/", "/").replaceAll("\\s+", " "), 300);
    }

    /** Resolves the program here, because a BusyBox shell would run its own applet of that name. */
    private static String onPath(String program) {
        var directories = Arrays.stream(System.getenv().getOrDefault("PATH", "").split(":", -1));
        var files = directories.map(it -> Path.of(it, program)).filter(it -> it.isAbsolute() && Files.isExecutable(it));
        return files.findFirst().map(Path::toString).orElse(program);
    }

    /** A write that is blocked in the kernel holds the lock until the reboot, so this takes none. */
    @Override
    public Writes.Result reboot() {
        String error;
        try {
            var child = new ProcessBuilder(HostCommand.reboot(files).arguments())
                    .redirectErrorStream(true)
                    .start();
            child.getOutputStream().close();
            var ended = child.onExit().thenApply(exited -> true);
            if (ended.completeOnTimeout(false, REBOOT_LIMIT.toSeconds(), TimeUnit.SECONDS)
                    .join()) {
                var said = new String(child.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
                error = errorOf(child.exitValue(), said, files);
            } else {
                error = "the request did not end within " + REBOOT_LIMIT.toSeconds() + " seconds";
            }
            child.destroyForcibly();
        } catch (IOException e) {
            error = String.valueOf(e.getMessage());
        }
        return new Writes.Result(clock.instant(), error, false);
    }
}
