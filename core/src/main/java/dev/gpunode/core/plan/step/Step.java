package dev.gpunode.core.plan.step;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * One action of a transition, as a plan shows it to an admin.
 *
 * <p>To add a kind of step, implement this interface and return the step from a component. {@link BindStep} is an example.
 * A step that needs only one host write can be a {@link Direct}.
 */
public interface Step {
    /** The verb, as {@code gpunode-agent check -o json} prints it. */
    String action();

    String subject();

    /** What the step takes away from the users of the GPUs. The scope of a transition is the union over its steps. */
    GpuDisruption disruption();

    /** Calls the one method of the runner that advances this step. */
    <R> R run(Runner<R> runner);

    /** A write that disrupts nothing and must succeed before any step of the transition runs. */
    default Optional<HostWrite> prerequisite() {
        return Optional.empty();
    }

    /** Returns false for a step that changes something in the cluster, or waits for the cluster. */
    default boolean isOnHost() {
        return true;
    }

    default String describe() {
        return action() + " " + subject();
    }

    /** Everything that a step can ask the agent to do. */
    interface Runner<R> {
        R write(HostWrite write);

        R awaitPartition(Partition step);

        R retire(Retire step);

        R deploy(Deploy step);

        R awaitExit(OperandKind kind);

        R awaitReady(Operand operand);
    }

    /** Advances the first step, after the prerequisites of all the steps. */
    static <R> R runFirst(List<Step> steps, Runner<R> runner) {
        var prerequisite =
                steps.stream().flatMap(step -> step.prerequisite().stream()).findFirst();
        return prerequisite.map(runner::write).orElseGet(() -> steps.get(0).run(runner));
    }

    static Step stop(HostGpuClient client, GpuDisruption disruption) {
        var action = switch (client.kind()) {
            case SERVICE -> "StopService";
            case CONSOLE -> "DetachConsole";
            case MODULE -> "UnloadModule";
        };
        return new Direct(action, client.name(), new HostWrite.Switch(client, false), disruption);
    }

    static Step start(HostGpuClient client) {
        var action = switch (client.kind()) {
            case SERVICE -> "StartService";
            case CONSOLE -> "AttachConsole";
            case MODULE -> "LoadModule";
        };
        return new Direct(action, client.name(), new HostWrite.Switch(client, true), GpuDisruption.NONE);
    }

    /** A step that is one host write. */
    record Direct(String action, String subject, HostWrite write, GpuDisruption disruption) implements Step {
        @Override
        public <R> R run(Runner<R> runner) {
            return runner.write(write);
        }
    }

    /** Changes the virtual functions, MIG mode, MIG instances or vGPUs of one GPU. */
    record Partition(Work work, PciAddress gpu, String parts, Optional<HostWrite> nextWrite, GpuDisruption disruption)
            implements Step {
        /** The kinds of work, in the order in which one GPU needs them. */
        public enum Work {
            REMOVE_VGPU("RemoveVgpu"),
            DESTROY_INSTANCE("DestroyMigInstance"),
            DISABLE_FUNCTIONS("DisableVirtualFunctions"),
            SET_MODE("SetMigMode"),
            RESET("ResetGpu"),
            ENABLE_FUNCTIONS("EnableVirtualFunctions"),
            CREATE_INSTANCE("CreateMigInstance"),
            CREATE_VGPU("CreateVgpu");

            private final String action;

            Work(String action) {
                this.action = action;
            }
        }

        public static Partition of(Work work, PciAddress gpu, String parts, HostWrite write, GpuDisruption disruption) {
            return new Partition(work, gpu, parts, Optional.of(write), disruption);
        }

        /** A step that has to wait, because the GPU or its driver is not ready for it. */
        public static Partition pending(Work work, PciAddress gpu, String parts, GpuDisruption disruption) {
            return new Partition(work, gpu, parts, Optional.empty(), disruption);
        }

        public boolean isPending() {
            return nextWrite.isEmpty();
        }

        @Override
        public String action() {
            return work.action;
        }

        @Override
        public String subject() {
            return (parts.isEmpty() ? "" : parts + " on ") + gpu;
        }

        @Override
        public <R> R run(Runner<R> runner) {
            return nextWrite.isPresent() ? runner.write(nextWrite.get()) : runner.awaitPartition(this);
        }
    }

    /** A step that starts or stops the pods of operands. Its action is the name of its class. */
    sealed interface InCluster extends Step {
        @Override
        default String action() {
            return getClass().getSimpleName();
        }

        @Override
        default boolean isOnHost() {
            return false;
        }
    }

    /** Removes revision labels from the Node, so that Kubernetes deletes the pods. */
    record Retire(List<OperandKind> kinds, GpuDisruption disruption) implements InCluster {

        @Override
        public String subject() {
            return kinds.stream().map(OperandKind::toString).collect(Collectors.joining(", "));
        }

        @Override
        public <R> R run(Runner<R> runner) {
            return runner.retire(this);
        }
    }

    /** Sets revision labels on the Node, and creates the deploy labels that are missing. */
    record Deploy(List<Operand> operands, GpuDisruption disruption) implements InCluster {

        @Override
        public String subject() {
            return operands.stream().map(it -> it.kind() + " " + it.image()).collect(Collectors.joining(", "));
        }

        @Override
        public <R> R run(Runner<R> runner) {
            return runner.deploy(this);
        }
    }

    record AwaitExit(OperandKind kind, GpuDisruption disruption) implements InCluster {
        @Override
        public String subject() {
            return kind.toString();
        }

        @Override
        public <R> R run(Runner<R> runner) {
            return runner.awaitExit(kind);
        }
    }

    record AwaitReady(Operand operand) implements InCluster {
        @Override
        public String subject() {
            return operand.kind().toString();
        }

        @Override
        public GpuDisruption disruption() {
            return GpuDisruption.NONE;
        }

        @Override
        public <R> R run(Runner<R> runner) {
            return runner.awaitReady(operand);
        }
    }
}
