package dev.gpunode.agent.host;

import dev.gpunode.api.Messages;
import dev.gpunode.core.agent.Writes;
import dev.gpunode.core.plan.HostWrite;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Clock;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Changes a host, one child process at a time.
 *
 * <p>A write can block in the kernel beyond any signal, so the agent never makes one itself. The child holds the host
 * lock for as long as it lives, and leaves the agent's session and cgroup so that the pod can be replaced meanwhile.
 *
 * <p>Each child has a ticket file that says what it does. It goes ahead only if, once it has the lock, its ticket is
 * still there; and whoever finds the lock free removes all tickets while holding it. So a child whose agent died before
 * it took the lock never writes behind the next agent's back.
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
            exec "$@"
            """;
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
            var line = new ArrayList<>(List.of(
                    "setsid",
                    "sh",
                    "-c",
                    RUN,
                    "gpunode-write",
                    files.path(LOCK).toString(),
                    ticket.toString(),
                    files.path("sys/fs/cgroup").toString(),
                    onPath(command.arguments().get(0))));
            line.addAll(command.arguments().subList(1, command.arguments().size()));
            // Files, not pipes: a container runtime waits for every holder of the pod's own output.
            var child = new ProcessBuilder(line)
                    .redirectInput(input.toFile())
                    .redirectErrorStream(true)
                    .redirectOutput(output.toFile());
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
            var probe = new ProcessBuilder(
                            "sh",
                            "-c",
                            CLEAR_TICKETS,
                            "gpunode-lock",
                            files.path(LOCK).toString(),
                            files.path(TICKETS).toString())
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

    /** A write that may be in flight. Only the lock says for sure. */
    public static Optional<Writes.InFlight> oldestTicket(HostFiles files) {
        return files.list(TICKETS).stream()
                .filter(name -> name.endsWith(TICKET))
                .map(name -> TICKETS + "/" + name)
                .flatMap(ticket -> files
                        .text(ticket)
                        .flatMap(what -> files.modified(ticket)
                                .map(since -> new Writes.InFlight(what, since.truncatedTo(ChronoUnit.SECONDS))))
                        .stream())
                .min(Comparator.comparing(Writes.InFlight::since));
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
        var error = said.isEmpty()
                ? (status == LOCK_IS_HELD ? "another writer holds the host lock" : "exit status " + status)
                : Messages.clip(said.replace(files.root() + "/", "/").replaceAll("\\s+", " "), 300);
        return new Writes.Result(clock.instant(), status == 0 ? null : error, HostCommand.isSkippable(write, status));
    }

    /** A BusyBox shell would run its own applet of that name instead. */
    private static String onPath(String program) {
        return Arrays.stream(System.getenv().getOrDefault("PATH", "").split(":", -1))
                .map(directory -> Path.of(directory, program))
                .filter(file -> file.isAbsolute() && Files.isExecutable(file))
                .map(Path::toString)
                .findFirst()
                .orElse(program);
    }
}
