package dev.gpunode.lab.simulator.host;

import java.util.Locale;

/** The modules that let other devices reach the memory of a GPU. Each keeps {@code nvidia} from being unloaded. */
public enum GpuDirectModule {
    NVIDIA_PEERMEM,
    /** It looks up the driver's symbols when it loads. That takes a reference, but does not list it among the holders. */
    NVIDIA_FS,
    GDRDRV;

    private final String moduleName = name().toLowerCase(Locale.ROOT);

    public String moduleName() {
        return moduleName;
    }
}
