package dev.gpunode.core.kubevirt;

/**
 * A merge patch for a resource of KubeVirt's.
 *
 * @param aim what it is to bring about. Needing a second edit with the same aim means that the first was undone
 */
public record KubeVirtPatch(AllowList target, String patch, String aim) {}
