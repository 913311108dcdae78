package dev.gpunode.core.operand;

import dev.gpunode.api.policy.Disruption;

/** What an operand does on a node. The role decides when the operand starts, what a change to it disrupts, and when it is paused. */
public enum OperandRole {
    /** Loads a kernel driver. It starts first and stops last. */
    DRIVER(Disruption.DRIVER, Pause.NEVER),
    /** Configures the container runtime. It starts after the driver. */
    TOOLKIT(Disruption.DRIVER, Pause.WHEN_EXTERNAL),
    /** Proves that a container can use the GPUs, before any GPU is advertised. */
    VALIDATOR(Disruption.ADD_ONS, Pause.NEVER),
    /** Serves running workloads. It starts after the validator, and stays until its GPUs or its revision change. */
    SERVICE(Disruption.DRIVER, Pause.WHEN_EXTERNAL),
    /** Only uses GPUs. It starts when the transition ends, and no workload depends on its pod. */
    ADD_ON(Disruption.ADD_ONS, Pause.EVERY_TRANSITION),
    /** Tests the add-ons at the end of a transition, and leaves with the journal. The planner neither starts nor stops it. */
    PROBE(Disruption.ADD_ONS, Pause.EVERY_TRANSITION);

    /** When a transition pauses the operand's deploy label. */
    public enum Pause {
        /** The agent stops and starts the operand in steps of the plan, with its revision label. */
        NEVER,
        /** The label is paused only when another operator runs the operand. */
        WHEN_EXTERNAL,
        EVERY_TRANSITION
    }

    private final Disruption disruption;
    private final Pause pause;

    OperandRole(Disruption disruption, Pause pause) {
        this.disruption = disruption;
        this.pause = pause;
    }

    /** Returns what is disrupted when the operand's pod is replaced. */
    public Disruption disruption() {
        return disruption;
    }

    public Pause pause() {
        return pause;
    }
}
