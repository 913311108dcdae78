package dev.gpunode.core.kubevirt;

/**
 * A merge patch for a KubeVirt or HyperConverged resource.
 *
 * @param aim the state that the patch should produce. If a second patch has the same aim, something has undone the first
 */
public record KubeVirtPatch(AllowList target, String patch, String aim) {}
