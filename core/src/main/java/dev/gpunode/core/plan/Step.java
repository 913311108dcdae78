package dev.gpunode.core.plan;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.DriverBinding;
import dev.gpunode.api.node.HostGpuClient;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.OperandKind;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** One thing to do to a node, as an admin would say it. */
public sealed interface Step {
    /** The verb, as {@code gpunode-agent check -o json} prints it. */
    String action();

    String subject();

    default String describe() {
        return action() + " " + subject();
    }

    /** False for a step that changes, or waits for, something in the cluster. */
    default boolean isOnHost() {
        return this instanceof Stop
                || this instanceof Start
                || this instanceof Bind
                || this instanceof Direct
                || this instanceof Partition;
    }

    record Stop(HostGpuClient user) implements Step {
        @Override
        public String action() {
            return switch (user.kind()) {
                case SERVICE -> "StopService";
                case CONSOLE -> "DetachConsole";
                case MODULE -> "UnloadModule";
            };
        }

        @Override
        public String subject() {
            return user.name();
        }
    }

    record Start(HostGpuClient user) implements Step {
        @Override
        public String action() {
            return switch (user.kind()) {
                case SERVICE -> "StartService";
                case CONSOLE -> "AttachConsole";
                case MODULE -> "LoadModule";
            };
        }

        @Override
        public String subject() {
            return user.name();
        }
    }

    record Bind(DriverBinding binding) implements Step {
        @Override
        public String action() {
            return binding.driver() == null ? "Unbind" : "Bind";
        }

        @Override
        public String subject() {
            return binding.address() + (binding.driver() == null ? "" : " to " + binding.driver());
        }
    }

    /** A step whose next write is already known. */
    record Direct(String action, String subject, HostWrite write) implements Step {}

    /**
     * A step toward a GPU's virtual functions, MIG instances or vGPUs.
     *
     * @param write null while the GPU is not ready for it
     */
    record Partition(
            Work work,
            PciAddress gpu,
            String parts,
            @Nullable HostWrite write) implements Step {
        /** In the order that one GPU takes them. */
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

        @Override
        public String action() {
            return work.action;
        }

        @Override
        public String subject() {
            return (parts.isEmpty() ? "" : parts + " on ") + gpu;
        }
    }

    /** Removes revision labels. */
    record Retire(List<OperandKind> kinds) implements Step {
        @Override
        public String action() {
            return "Retire";
        }

        @Override
        public String subject() {
            return kinds.stream().map(OperandKind::toString).collect(Collectors.joining(", "));
        }
    }

    /** Sets revision labels, and creates the deploy labels that are absent. */
    record Deploy(List<Operand> operands) implements Step {
        @Override
        public String action() {
            return "Deploy";
        }

        @Override
        public String subject() {
            return operands.stream()
                    .map(operand -> operand.kind() + " " + operand.image())
                    .collect(Collectors.joining(", "));
        }
    }

    record AwaitExit(OperandKind kind) implements Step {
        @Override
        public String action() {
            return "AwaitExit";
        }

        @Override
        public String subject() {
            return kind.toString();
        }
    }

    record AwaitReady(Operand operand) implements Step {
        @Override
        public String action() {
            return "AwaitReady";
        }

        @Override
        public String subject() {
            return operand.kind().toString();
        }
    }
}
