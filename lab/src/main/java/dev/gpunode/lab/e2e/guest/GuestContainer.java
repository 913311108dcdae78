package dev.gpunode.lab.e2e.guest;

import dev.gpunode.lab.e2e.kubelet.Container;
import dev.gpunode.lab.simulator.host.HostProcess;
import io.fabric8.kubernetes.api.model.Pod;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A pod's script, in the pod's cgroup in the guest. As under a real runtime, whatever the script leaves in that cgroup is
 * killed, and the container has neither ended nor restarts until the cgroup is empty.
 */
final class GuestContainer implements Container {
    private static final Duration RESTART_PAUSE = Duration.ofSeconds(1);

    private final Supplier<Guest> guest;
    private final GuestPodScript program;
    private final Consumer<GuestProcess> onStart;
    private @Nullable Run current;
    private int starts;
    private @Nullable InitResult checked;
    private Instant nextCheck = Instant.MIN;

    /** @param guest gives the guest of the current boot */
    GuestContainer(Supplier<Guest> guest, GuestPodScript program, Consumer<GuestProcess> onStart) {
        this.guest = guest;
        this.program = program;
        this.onStart = onStart;
    }

    @Override
    public Details details() {
        return checked == null ? Details.NONE : new Details(List.of(checked), Map.of(), Optional.empty());
    }

    @Override
    public State run(Pod pod) {
        if (guest.get().hasStopped()) {
            return new Waiting("ContainerCreating", "The guest has stopped", restarts());
        }
        if (!hasPassedCheck()) {
            return new Waiting("PodInitializing", "The init container has not succeeded", 0);
        }
        if (current == null || current.mayRestart()) {
            current = new Run(pod);
            starts++;
            onStart.accept(current.main);
        }
        return current.main.isAlive()
                ? new Running(current.isReady(), restarts())
                : new Waiting("CrashLoopBackOff", "The container's process has exited", restarts());
    }

    @Override
    public State end(Pod pod) {
        if (current == null || current.removed.isDone()) {
            return new Exited(restarts());
        }
        // The API server sets this to the end of the grace period.
        var deadline = pod.getMetadata().getDeletionTimestamp();
        current.signal(deadline != null && Instant.now().isBefore(Instant.parse(deadline)) ? "TERM" : "KILL");
        return new Running(false, restarts());
    }

    @Override
    public void kill() {
        if (guest.get().hasStopped()) {
            current = null;
            checked = null;
        } else if (current != null) {
            current.signal("KILL");
        }
    }

    private boolean hasPassedCheck() {
        if (program.check().isEmpty() || (checked != null && checked.exitCode() == 0)) {
            return true;
        }
        if (Instant.now().isAfter(nextCheck)) {
            var result = guest.get().run(program.check());
            checked = new InitResult("validate", result.status(), result.output());
            nextCheck = Instant.now().plus(RESTART_PAUSE);
        }
        return false;
    }

    private int restarts() {
        return Math.max(0, starts - 1);
    }

    private final class Run {
        private final GuestProcess main;
        private final CompletableFuture<Instant> removed;
        private GuestProcess probe;
        private boolean ready;
        private String lastSignal = "";

        Run(Pod pod) {
            var cgroup = "/sys/fs/cgroup"
                    + HostProcess.inPod(pod.getMetadata().getUid(), "").cgroup();
            main = guest.get()
                    .start("mkdir -p %1$s && echo $$ >%1$s/cgroup.procs || exit\n%2$s"
                            .formatted(cgroup, program.script()));
            removed = main.exited
                    .thenComposeAsync(status -> guest.get().start("remove-cgroup " + cgroup).exited)
                    .thenApply(status -> Instant.now());
            probe = awaitChange();
        }

        boolean isReady() {
            if (!probe.isAlive()) {
                ready = !ready;
                probe = awaitChange();
            }
            return ready;
        }

        boolean mayRestart() {
            return removed.isDone() && Instant.now().isAfter(removed.join().plus(RESTART_PAUSE));
        }

        void signal(String name) {
            if (main.isAlive() && !name.equals(lastSignal)) {
                lastSignal = name;
                guest.get().start("kill -%s %d".formatted(name, main.pid()));
            }
        }

        /**
         * The probe exits after one success, or after three consecutive failures. It never succeeds once the script has
         * exited.
         */
        private GuestProcess awaitChange() {
            var test = ready
                    ? "if (%s); then failed=0; else [ $((failed += 1)) -lt 3 ] || exit; fi; sleep 10"
                    : "(%s) && exit; sleep 2";
            return guest.get()
                    .start("exec >/dev/null 2>&1; failed=0; while [ -d /proc/%d ]; do %s; done"
                            .formatted(main.pid(), test.formatted(program.readiness())));
        }
    }
}
