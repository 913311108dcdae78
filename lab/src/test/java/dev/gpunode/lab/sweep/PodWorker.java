package dev.gpunode.lab.sweep;

import dev.gpunode.core.cluster.PodView;
import dev.gpunode.lab.simulator.kubelet.BackOff;
import dev.gpunode.lab.simulator.kubelet.ContainerLifecycle;
import java.time.temporal.ChronoUnit;

/** The part of a {@link Kubelet} that runs and reports one pod. */
abstract class PodWorker implements ContainerLifecycle.Starter {
    final World world;
    final SimNode node;
    final PodView view;
    final ContainerLifecycle lifecycle;

    /** Its containers have ended. It may still wait for its claim to be released. */
    private boolean ended;

    PodWorker(World world, SimNode node, PodView view) {
        this.world = world;
        this.node = node;
        this.view = view;
        lifecycle = new ContainerLifecycle(node.kubelet, BackOff.KUBERNETES, this);
    }

    @Override
    public boolean pullImages() {
        return true;
    }

    void advance() {
        if (!ended) {
            lifecycle
                    .advance()
                    .ifPresent(message -> world.time.tell(() ->
                            "pod " + view.name() + " exits: " + message.strip().replace('\n', ' ')));
        }
    }

    void powerOff() {
        lifecycle.powerOff();
    }

    void terminate() {
        lifecycle.terminate();
    }

    PodView status() {
        return view;
    }

    boolean isReadyAgent() {
        return false;
    }

    final void report() {
        var stored = world.cluster.pods(node.name).get(view.name());
        if (stored != null && !stored.facts().terminating()) {
            world.cluster.putPod(node.name, status(), isReadyAgent());
        }
    }

    /** A pod that has a claim stays until the DRA driver has released it, unless it is gone from the API server. */
    final void remove() {
        var dra = node.kubelet.devices.manager.dra();
        terminate();
        ended = true;
        node.kubelet.devices.release(view.uid());
        if (!world.cluster.pods(node.name).containsKey(view.name())) {
            dra.abandon(view.uid());
        } else if (!dra.unprepare(view.uid())) {
            var stored = world.cluster.pods(node.name).get(view.name()).facts();
            if (stored.eviction().dueAt() == null) {
                world.cluster.putPod(
                        node.name, Pods.stopped(stored, world.time.instant().truncatedTo(ChronoUnit.SECONDS)), false);
            }
            return;
        }
        world.time.tell(() -> "pod " + view.name() + " is gone");
        node.kubelet.forget(view);
        world.cluster.removePod(node.name, view.name());
    }
}
