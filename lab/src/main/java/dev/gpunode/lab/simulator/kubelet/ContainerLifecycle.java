package dev.gpunode.lab.simulator.kubelet;

import dev.gpunode.lab.simulator.host.OpenFailedException;
import java.time.Instant;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The life of one pod's container: the kubelet pulls its images, starts it, restarts it with a back-off when it crashes,
 * and stops it. Not thread-safe.
 */
public final class ContainerLifecycle {
    public static final String IMAGE_PULL_BACK_OFF = "ImagePullBackOff";
    public static final String CRASH_LOOP_BACK_OFF = "CrashLoopBackOff";

    /** What the pod runs. */
    public interface Starter {
        /** Tries to pull the pod's images, and returns whether the node now has them all. */
        boolean pullImages();

        /**
         * Returns empty if the program cannot start yet.
         *
         * @throws Program.Crash if it exits at once
         */
        Optional<Program> start();
    }

    private final KubeletClock clock;
    private final BackOff backOff;
    private final Starter starter;
    private @Nullable Program program;
    private @Nullable Instant readySince;
    private boolean pulled;
    private int restarts;
    private int consecutiveCrashes;
    private long nextStart;

    public ContainerLifecycle(KubeletClock clock, BackOff backOff, Starter starter) {
        this.clock = clock;
        this.backOff = backOff;
        this.starter = starter;
    }

    /** Starts the program if that is due, and lets it run. Returns its last words if it has just crashed. */
    public Optional<String> advance() {
        try {
            if (program == null && !isBackingOff() && hasImages()) {
                program = starter.start().orElse(null);
            }
            if (program == null || !program.advance()) {
                readySince = null;
            } else if (readySince == null) {
                // The API server stores whole seconds.
                readySince = Instant.ofEpochSecond(clock.millis() / 1000);
                consecutiveCrashes = 0;
            }
            return Optional.empty();
        } catch (Program.Crash | OpenFailedException e) {
            if (program != null) {
                program.exit();
            }
            restartAfter(nextBackOff());
            return Optional.of(String.valueOf(e.getMessage()));
        }
    }

    /** Sends SIGKILL to the main process, which counts as a crash. Does nothing unless the container is running. */
    public void kill() {
        if (program != null) {
            kill(nextBackOff());
        }
    }

    /** Sends SIGKILL to the main process, and keeps the container down for a chosen time. */
    public void kill(long downForMillis) {
        if (program != null) {
            program.killMainProcess();
            restartAfter(downForMillis);
        }
    }

    /** Ends every process as a power cut would. The next start counts as a restart. */
    public void powerOff() {
        if (program != null) {
            program.exit();
            restartAfter(0);
        }
    }

    /** A kubelet keeps back-offs only in memory, so one that has restarted tries again at once. */
    public void forgetBackOff() {
        consecutiveCrashes = 0;
        nextStart = 0;
    }

    /** Stops the container gracefully, because its pod is being deleted. */
    public void terminate() {
        if (program != null) {
            program.shutDown();
            program.exit();
        }
        program = null;
        readySince = null;
    }

    /** Tries the pull again if it has not succeeded yet. An image that was pulled stays on the node. */
    public boolean hasImages() {
        pulled = pulled || starter.pullImages();
        return pulled;
    }

    public boolean isRunning() {
        return program != null;
    }

    public boolean isBackingOff() {
        return clock.millis() < nextStart;
    }

    public boolean isReady() {
        return readySince != null;
    }

    /** Null unless the container is ready. */
    public @Nullable Instant readySince() {
        return readySince;
    }

    public int restarts() {
        return restarts;
    }

    private long nextBackOff() {
        return backOff.millisAfter(consecutiveCrashes++);
    }

    private void restartAfter(long delayMillis) {
        program = null;
        readySince = null;
        restarts++;
        nextStart = clock.millis() + delayMillis;
        clock.syncAfter(delayMillis);
    }
}
