package dev.gpunode.lab.e2e.kubelet;

import dev.gpunode.lab.process.Supervised;
import io.fabric8.kubernetes.api.model.Pod;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** A pod of the agent's DaemonSet. It runs the node's real agent process once the previous pod has stopped. */
final class AgentContainer implements Container {
    /** A node's only agent process, and the pod that owns it. */
    static final class Slot {
        private final Supervised agent;
        private @Nullable AgentContainer owner;

        Slot(Supervised agent) {
            this.agent = agent;
        }
    }

    private final Slot slot;
    private int startsBefore = -1;
    private int restarts;

    AgentContainer(Slot slot) {
        this.slot = slot;
    }

    @Override
    public State run(Pod pod) {
        if (slot.owner == null) {
            slot.owner = this;
            slot.agent.useImage(pod.getSpec().getContainers().get(0).getImage());
            if (startsBefore < 0) {
                startsBefore = slot.agent.state().starts();
            }
        }
        if (!equals(slot.owner)) {
            return new Waiting("ContainerCreating", "The previous agent pod is still running", restarts);
        }
        slot.agent.schedule();
        var state = slot.agent.state();
        restarts = Math.max(0, state.starts() - startsBefore - 1);
        return state.running()
                ? new Running(state.ready(), restarts)
                : new Waiting("CrashLoopBackOff", "The agent is not running", restarts);
    }

    @Override
    public State end(Pod pod) {
        if (equals(slot.owner)) {
            slot.agent.unschedule();
            // The API server sets this to the end of the grace period.
            var deadline = pod.getMetadata().getDeletionTimestamp();
            if (slot.agent.state().running()
                    && deadline != null
                    && Instant.now().isBefore(Instant.parse(deadline))) {
                return new Running(false, restarts);
            }
            kill();
        }
        return new Exited(restarts);
    }

    @Override
    public void kill() {
        if (equals(slot.owner)) {
            slot.agent.evict();
            slot.owner = null;
        }
    }
}
