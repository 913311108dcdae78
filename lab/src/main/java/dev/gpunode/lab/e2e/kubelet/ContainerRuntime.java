package dev.gpunode.lab.e2e.kubelet;

import dev.gpunode.lab.simulator.host.RebootOutcome;
import io.fabric8.kubernetes.api.model.Pod;
import java.util.Map;
import java.util.Optional;

/** The machine under a {@link LabKubelet}, where its pods' processes run. The kubelet makes one call at a time. */
public interface ContainerRuntime {
    /** Reads a file of the machine, and strips the white space around its text. The path has no leading slash. */
    String read(String path);

    /** For a pod of the agent's DaemonSet. Nothing runs until {@link Container#run}. */
    Container agentContainer(Pod pod);

    /** Creates the container of any other pod. */
    Container container(Pod pod);

    /** Ends the processes that have outlived their containers, as a power cut would. */
    void powerOff();

    /** Follows {@link #powerOff}. */
    void boot();

    /** Present while the machine's init shuts it down for a reboot that the kubelet must complete. */
    default Optional<RebootOutcome> shutdown() {
        return Optional.empty();
    }

    /** Brings the node's ResourceSlices up to date. */
    default void publishDevices() {}

    /** The kubelet has stopped for good. */
    default void close() {}

    /** The runtime's version, as the Node reports it. */
    default String version() {
        return "containerd://1.7.28";
    }

    /** The resources for which device plugins advertise healthy devices now. */
    default Map<String, Long> resources() {
        return Map.of();
    }

    /** As {@link #resources}, with the unhealthy devices. */
    default Map<String, Long> capacity() {
        return resources();
    }

    /** Starts to pull the pod's images, and returns whether that has ended. The pod's container knows which of them exist. */
    default boolean pullImages(Pod pod) {
        return true;
    }
}
