package dev.gpunode.core.host;

/**
 * A device that the kubelet has allocated to a pod.
 *
 * @param id the device plugin's own name for it, which means something only within the resource
 */
public record Allocation(String resource, String id) {}
