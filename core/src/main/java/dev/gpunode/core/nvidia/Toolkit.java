package dev.gpunode.core.nvidia;

import java.util.List;

/** The names that the NVIDIA Container Toolkit uses. */
public final class Toolkit {
    public static final String HANDLER = "nvidia";

    /** The programs that give a container its GPUs. nvidia-ctk does not, and some systems ship it alone. */
    public static final List<String> RUNTIME_PROGRAMS =
            List.of("nvidia-container-runtime", "nvidia-container-runtime-hook");

    /** The programs that a CDI spec can name as its hook. */
    public static final List<String> CDI_HOOK_PROGRAMS = List.of("nvidia-cdi-hook", "nvidia-ctk");

    /** The hook that the device plugin writes into its specs unless it is told another. */
    public static final String USUAL_CDI_HOOK = "/usr/bin/nvidia-ctk";

    private Toolkit() {}

    public static boolean isRuntime(String program) {
        return program.contains(RUNTIME_PROGRAMS.get(0));
    }

    /** Whether the toolkit's image installed the program. Its handler is removed when that pod stops. */
    public static boolean isFromImage(String program) {
        return program.contains("/toolkit/nvidia-container-");
    }
}
