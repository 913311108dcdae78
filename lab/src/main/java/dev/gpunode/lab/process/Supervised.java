package dev.gpunode.lab.process;

import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A gpunode program, run as a container runtime would: probed on {@code /readyz} and restarted when it dies.
 *
 * <p>It runs while it is both scheduled (its pod exists) and not stopped (by a test or a user). Thread-safe.
 */
public final class Supervised implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Supervised.class);
    private static final long POLL_MILLIS = 100;
    private static final long READY_POLL_MILLIS = 1000;
    private static final int PROBE_TIMEOUT_MILLIS = 2000;
    private static final int FAILED_PROBES_UNTIL_UNREADY = 3;
    private static final int FAILED_STARTS_UNTIL_BROKEN = 3;
    private static final Duration FAILED_START_PAUSE = Duration.ofSeconds(1);

    /** What to run; {@code --health-address} is appended to the command. */
    public record Spec(String name, List<String> command, Map<String, String> environment, Path log) {}

    /** A snapshot; {@code starts} counts the processes started so far. */
    public record State(boolean running, boolean ready, int starts) {}

    private final Children children;
    private final Spec spec;
    private final Map<String, List<String>> images = new HashMap<>();
    private String image = "";
    private final List<ProcessId> orphans = new ArrayList<>();
    private @Nullable Child current;
    private @Nullable Child last;
    private int port;
    private int starts;
    private int failedProbes;
    private int failedStarts;
    private long notBefore = System.nanoTime();
    private boolean ready;
    private boolean scheduled;
    private boolean stopped;
    private boolean closed;

    private Supervised(Children children, Spec spec) {
        this.children = children;
        this.spec = spec;
    }

    /** Nothing runs until {@link #schedule}. */
    public static Supervised create(Children children, Spec spec) {
        var supervised = new Supervised(children, spec);
        var thread = new Thread(supervised::supervise, spec.name());
        thread.setDaemon(true);
        thread.start();
        return supervised;
    }

    /** Gives an image a command of its own. Any other image runs the spec's. */
    public synchronized void addImage(String name, List<String> command) {
        images.put(name, command);
    }

    /** Takes effect at the next start. */
    public synchronized void useImage(String name) {
        image = name;
    }

    public synchronized String image() {
        return image;
    }

    public synchronized boolean isStopped() {
        return stopped;
    }

    public synchronized void schedule() {
        scheduled = true;
        launchIfDue();
    }

    /** Sends SIGTERM once, and does not restart the process. */
    public synchronized void unschedule() {
        if (scheduled && current != null) {
            adoptDescendants(current);
            current.id().terminate();
        }
        scheduled = false;
    }

    /** Sends SIGKILL to the process only, so its children keep running. It is then restarted. */
    public synchronized void kill() {
        killProcess();
        launchIfDue();
    }

    /** As {@link #kill}, but it stays down until {@link #start}. */
    public synchronized void stop() {
        stopped = true;
        killProcess();
    }

    public synchronized void start() {
        stopped = false;
        launchIfDue();
    }

    /** As {@link #kill}, but it stays down until {@link #schedule}. */
    public synchronized void evict() {
        scheduled = false;
        killProcess();
    }

    /** As {@link #evict}, and also kills every child that the process or a predecessor left. */
    public synchronized void powerOff() {
        evict();
        Reaper.killTrees(orphans);
        orphans.clear();
    }

    public synchronized State state() {
        boolean running = current != null && current.isAlive();
        return new State(running, running && ready, starts);
    }

    public synchronized OptionalLong pid() {
        return current != null && current.isAlive()
                ? OptionalLong.of(current.id().pid())
                : OptionalLong.empty();
    }

    /** Throws if the program keeps exiting by itself before it is ready. */
    public synchronized void requireStartable() {
        if (failedStarts >= FAILED_STARTS_UNTIL_BROKEN && last != null) {
            throw last.failure("exited " + failedStarts + " times before it was ready");
        }
    }

    public synchronized IllegalStateException notReadyAfter(Duration limit) {
        if (stopped || last == null) {
            return new IllegalStateException(spec.name() + (stopped ? " is stopped" : " was never started"));
        }
        return last.notReadyAfter(limit);
    }

    @Override
    public synchronized void close() {
        closed = true;
        powerOff();
        notifyAll();
    }

    private void killProcess() {
        if (current != null) {
            adoptDescendants(current);
            current.kill();
            LOG.info("Killed {}, pid {}", spec.name(), current.id().pid());
            current = null;
        }
    }

    private void adoptDescendants(Child parent) {
        for (var descendant : parent.id().descendants()) {
            orphans.add(descendant);
            children.adopt(descendant);
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // Waking cannot fail.
    private void launchIfDue() {
        if (current != null && !current.isAlive()) {
            int status = current.process().exitValue();
            LOG.info("{} exited with status {}", spec.name(), status);
            // A status above 128 is a signal, which says nothing about the program.
            if (scheduled && !ready && status <= 128) {
                failedStarts++;
                notBefore = System.nanoTime() + FAILED_START_PAUSE.toNanos();
            }
            current = null;
        }
        if (current != null || !scheduled || stopped || closed || System.nanoTime() - notBefore < 0) {
            return;
        }
        port = Loopback.freePort();
        var command = new ArrayList<>(images.getOrDefault(image, spec.command()));
        command.addAll(List.of("--health-address", Loopback.ADDRESS + ":" + port));
        var child = children.start(spec.name(), command, spec.environment(), spec.log());
        current = child;
        last = child;
        ready = false;
        starts++;
        child.process().onExit().thenRunAsync(this::wake);
        LOG.info("Started {}, pid {}", spec.name(), child.id().pid());
        notifyAll();
    }

    private synchronized void wake() {
        notifyAll();
    }

    private record Probe(int start, int port) {}

    private void supervise() {
        try {
            while (pause()) {
                try {
                    nextProbe().ifPresent(probe -> recordProbe(probe, answersReady(probe.port())));
                } catch (RuntimeException e) {
                    LOG.warn("Cannot run {}: {}", spec.name(), e.toString());
                }
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    @SuppressWarnings("WaitNotInLoop") // Waking early only brings the next probe forward.
    private synchronized boolean pause() throws InterruptedException {
        wait(state().ready() ? READY_POLL_MILLIS : POLL_MILLIS);
        return !closed;
    }

    private synchronized Optional<Probe> nextProbe() {
        launchIfDue();
        return current == null ? Optional.empty() : Optional.of(new Probe(starts, port));
    }

    private synchronized void recordProbe(Probe probe, boolean passed) {
        if (probe.start() != starts) {
            return;
        }
        if (passed) {
            ready = true;
            failedProbes = 0;
            failedStarts = 0;
        } else if (++failedProbes >= FAILED_PROBES_UNTIL_UNREADY) {
            ready = false;
        }
    }

    private static boolean answersReady(int port) {
        try {
            var url = URI.create("http://" + Loopback.ADDRESS + ":" + port + "/readyz")
                    .toURL();
            var connection = (HttpURLConnection) url.openConnection(Proxy.NO_PROXY);
            connection.setConnectTimeout(PROBE_TIMEOUT_MILLIS);
            connection.setReadTimeout(PROBE_TIMEOUT_MILLIS);
            try {
                return connection.getResponseCode() == HttpURLConnection.HTTP_OK;
            } finally {
                connection.disconnect();
            }
        } catch (IOException notListening) {
            return false;
        }
    }
}
