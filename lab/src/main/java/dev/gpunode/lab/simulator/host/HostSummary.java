package dev.gpunode.lab.simulator.host;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A host at one instant, as {@code gpunode-lab host ... show} prints it.
 *
 * @param drivers the driver, or null, of each function of each GPU card
 * @param otherDrivers the same for every other PCI function
 * @param vgpus the type of each vGPU, by GPU
 * @param mig the profile of each GPU instance that has its compute instance, by GPU
 * @param virtualFunctions how many each GPU has enabled. They are in neither map of drivers
 * @param migMode whether each GPU is in MIG mode now
 * @param driverVersion the version of the loaded {@code nvidia} module
 * @param mounts every mount point, once for each layer
 * @param writes how many requests have been made of the host, over all its boots, failed ones included
 * @param services the running units
 * @param modules the loaded modules
 * @param moduleParameters the parameters that a driver container has given each loaded module
 * @param driverFiles the repositories, certificates and license files with which a driver container built the loaded driver
 * @param exclusiveGpus the GPUs whose compute mode is EXCLUSIVE_PROCESS
 * @param resets how often each GPU has been reset, over all boots
 * @param broken what each broken GPU needs
 */
public record HostSummary(
        Map<String, @Nullable String> drivers,
        Map<String, @Nullable String> otherDrivers,
        Map<String, List<String>> vgpus,
        Map<String, List<String>> mig,
        Map<String, Integer> virtualFunctions,
        Map<String, Boolean> migMode,
        @Nullable String driverVersion,
        List<String> mounts,
        String firmwarePath,
        int writes,
        List<String> services,
        List<String> modules,
        Map<String, Map<String, String>> moduleParameters,
        Map<String, String> driverFiles,
        List<String> exclusiveGpus,
        String bootId,
        Map<String, Integer> resets,
        Map<String, Cure> broken) {}
