package dev.gpunode.runtime.kubernetes;

import io.fabric8.kubernetes.client.dsl.base.ResourceDefinitionContext;

/** The kinds of the DRA API. They are read as generic resources, so that programs on clusters without DRA load none of its classes. */
public final class DraKinds {
    public static final String GROUP = "resource.k8s.io";
    public static final ResourceDefinitionContext RESOURCE_SLICE = kind("v1", "ResourceSlice", "resourceslices", false);
    public static final ResourceDefinitionContext DEVICE_CLASS = kind("v1", "DeviceClass", "deviceclasses", false);
    public static final ResourceDefinitionContext CLAIM_TEMPLATE =
            kind("v1", "ResourceClaimTemplate", "resourceclaimtemplates", true);

    private DraKinds() {}

    /** The version differs between Kubernetes releases. */
    public static ResourceDefinitionContext deviceTaintRule(String version) {
        return kind(version, "DeviceTaintRule", "devicetaintrules", false);
    }

    private static ResourceDefinitionContext kind(String version, String kind, String plural, boolean namespaced) {
        return new ResourceDefinitionContext.Builder()
                .withGroup(GROUP)
                .withVersion(version)
                .withKind(kind)
                .withPlural(plural)
                .withNamespaced(namespaced)
                .build();
    }
}
