package dev.gpunode.core.kubevirt;

import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.ManagedNode;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Has virt-handler look for devices again. It looks as it starts and after any update of the KubeVirt resource, so a new value of an
 * annotation is enough. That finds only a resource that it does not serve yet: one that it serves keeps its first list of devices.
 */
public final class Rescan {
    public static final String ANNOTATION = "gpunode.dev/rescan";

    private Rescan() {}

    /**
     * The value stands for the nodes that wait and for when each began to, so each wait costs one write, whoever leads.
     *
     * @param members the nodes of the policy whose pass this is. The fleet is read only if one of them waits
     */
    public static Optional<KubeVirtPatch> edit(
            KubeVirt kubeVirt,
            List<GpuNodePolicy> policies,
            List<ManagedNode> members,
            Supplier<List<ManagedNode>> fleet) {
        var value = kubeVirt.rescan();
        if (policies.stream().noneMatch(policy -> PermittedDeviceOwnership.isAskedFor(policy) && !policy.leaving())) {
            value = null;
        } else if (members.stream().anyMatch(member -> waitOf(member, kubeVirt).isPresent())) {
            var waits = fleet.get().stream()
                    .flatMap(member -> waitOf(member, kubeVirt).stream())
                    .sorted()
                    .toList();
            value = CanonicalJson.hash(waits, 8);
        }
        // An earlier release wrote its ledger here even under an owner, which then removed the entries.
        boolean strayLedger = kubeVirt.owner() != null
                && kubeVirt.own().ledger() != null
                && PermittedDeviceOwnership.isReadable(kubeVirt.own());
        return Objects.equals(value, kubeVirt.rescan()) && !strayLedger
                ? Optional.empty()
                : Optional.of(edit(kubeVirt.own(), value, strayLedger));
    }

    private static KubeVirtPatch edit(AllowList target, @Nullable String value, boolean strayLedger) {
        var patch = target.newPatch();
        var annotations = patch.withObject("/metadata/annotations").put(ANNOTATION, value);
        if (strayLedger) {
            annotations.putNull(PermittedDeviceOwnership.ANNOTATION);
        }
        return new KubeVirtPatch(target, patch.toString(), annotations.toString());
    }

    /** A node waits only once all its devices exist, since a scan of half of them could not be corrected. */
    private static Optional<String> waitOf(ManagedNode member, KubeVirt kubeVirt) {
        return member.condition(KubeVirtConditions.ADVERTISED)
                .filter(advertised -> Reason.of(advertised.reason()) == Reason.NOT_ADVERTISED
                        && member.selection()
                                .policy()
                                .filter(PermittedDeviceOwnership::isAskedFor)
                                .isPresent()
                        && !member.node().hasJournal()
                        && member.condition(KubeVirtConditions.BOUND)
                                .filter(Condition::isTrue)
                                .isPresent()
                        && AdvertisedDevices.on(member, kubeVirt).stream()
                                .anyMatch(AdvertisedDevices::waitsForVirtHandler))
                .map(advertised -> String.join(
                        " ",
                        member.name(),
                        member.node().bootId(),
                        String.valueOf(member.spec().revision()),
                        String.valueOf(advertised.lastTransitionTime())));
    }
}
