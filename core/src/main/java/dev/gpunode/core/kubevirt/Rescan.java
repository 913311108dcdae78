package dev.gpunode.core.kubevirt;

import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.Reason;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.ManagedNode;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * Makes virt-handler scan for devices again. It scans when it starts and after any update of the KubeVirt resource, so a new value of an
 * annotation is enough. A scan finds only resources that virt-handler does not serve yet. The others keep their first list of devices.
 */
public final class Rescan {
    public static final String ANNOTATION = "gpunode.dev/rescan";

    private Rescan() {}

    /**
     * The value is a hash of the waiting nodes and of when each began to wait. Each wait therefore costs one write, under any leader.
     *
     * @param nodes the nodes of the policy that is being reconciled. The fleet is read only if one of them waits
     */
    public static Optional<KubeVirtPatch> edit(
            KubeVirt kubeVirt,
            List<GpuNodePolicy> policies,
            List<ManagedNode> nodes,
            Supplier<List<ManagedNode>> fleet) {
        var value = kubeVirt.rescan();
        if (policies.stream().noneMatch(policy -> PermittedDeviceOwnership.isEnabledIn(policy) && !policy.leaving())) {
            value = null;
        } else if (nodes.stream().anyMatch(node -> waits(node, kubeVirt))) {
            var waits =
                    fleet.get().stream().filter(node -> waits(node, kubeVirt)).map(Rescan::describeWait);
            value = CanonicalJson.hash(waits.sorted().toList(), 8);
        }
        // An earlier release wrote this annotation even under an owner, which then removed the entries.
        var own = kubeVirt.own();
        boolean stray = kubeVirt.owner() != null && own.ownership() != null && PermittedDeviceOwnership.isReadable(own);
        if (Objects.equals(value, kubeVirt.rescan()) && !stray) {
            return Optional.empty();
        }
        var patch = own.newPatch();
        var annotations = patch.withObject("/metadata/annotations").put(ANNOTATION, value);
        if (stray) {
            annotations.putNull(PermittedDeviceOwnership.ANNOTATION);
        }
        return Optional.of(new KubeVirtPatch(own, patch.toString(), annotations.toString()));
    }

    /** A node waits only after all its devices exist, because a scan that found half of them could not be corrected. */
    private static boolean waits(ManagedNode node, KubeVirt kubeVirt) {
        return node.hasReason(KubeVirtConditions.ADVERTISED, Reason.NOT_ADVERTISED)
                && node.hasReason(KubeVirtConditions.BOUND, Reason.CONVERGED)
                && PermittedDeviceOwnership.isEnabledFor(node)
                && !node.node().hasJournal()
                && AdvertisedDevices.incompleteOn(node, kubeVirt).stream()
                        .anyMatch(AdvertisedDevices::waitsForVirtHandler);
    }

    private static String describeWait(ManagedNode node) {
        var since = node.condition(KubeVirtConditions.ADVERTISED).orElseThrow().lastTransitionTime();
        return node.name() + " " + node.node().bootId() + " " + node.spec().revision() + " " + since;
    }
}
