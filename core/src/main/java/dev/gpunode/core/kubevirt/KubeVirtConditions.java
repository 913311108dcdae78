package dev.gpunode.core.kubevirt;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.status.Conditions;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** What a VM needs of a node's devices, each by itself. Without KubeVirt there are none. */
public final class KubeVirtConditions {
    public static final String BOUND = "DevicesBound";
    public static final String ADVERTISED = Condition.DEVICES_ADVERTISED;
    public static final String PERMITTED = "KubeVirtPermitted";
    public static final String KEEPS_VGPUS = "KubeVirtKeepsVgpus";

    /** Those that KubeVirt's own settings decide. A policy repeats them. */
    public static final List<String> OF_SETTINGS = List.of(PERMITTED, KEEPS_VGPUS);

    private KubeVirtConditions() {}

    public static List<Condition> ofNode(ManagedNode member, @Nullable KubeVirt kubeVirt, Conditions builder) {
        var report = member.report().orElse(null);
        if (kubeVirt == null || report == null || report.applied() == null) {
            return List.of();
        }
        var cards = report.applied().cards().stream()
                .filter(card -> card.workload() == Workload.PASSTHROUGH || card.workload() == Workload.VGPU)
                .toList();
        if (cards.isEmpty()) {
            return List.of();
        }
        var unbound = cards.stream()
                .filter(card -> VmDevice.boundAs(card, report).isEmpty())
                .map(ResolvedTarget.Card::address)
                .toList();
        var conditions = new ArrayList<Condition>();
        conditions.add(condition(
                builder,
                BOUND,
                unbound(member, unbound.stream().map(Object::toString).toList())));
        if (!VmDevice.on(member).isEmpty()) {
            conditions.add(condition(builder, ADVERTISED, unadvertised(member, kubeVirt)));
            conditions.add(condition(builder, PERMITTED, unpermitted(member, kubeVirt)));
        }
        var types = VmDevice.mdevTypesOn(cards, report);
        if (!types.isEmpty()) {
            conditions.add(condition(builder, KEEPS_VGPUS, removed(member, kubeVirt, types)));
        }
        return conditions;
    }

    /** A node whose host is as its policy asks is Ready only if a VM could be scheduled for its devices. */
    public static StatusReason readiness(StatusReason ofHost, List<Condition> conditions) {
        if (ofHost.reason() != Reason.CONVERGED) {
            return ofHost;
        }
        var found = failing(conditions, ADVERTISED).orElse(ofHost);
        return failing(conditions, KEEPS_VGPUS)
                .map(risk -> StatusReason.of(found.reason(), found.message() + " Warning: " + risk.message()))
                .orElse(found);
    }

    /** The first node's remedy stands for all. */
    public static List<Condition> ofPolicy(List<ManagedNode> members, Conditions builder) {
        var conditions = new ArrayList<Condition>();
        for (var type : OF_SETTINGS) {
            var judged = members.stream()
                    .filter(member -> member.condition(type).isPresent())
                    .toList();
            var failed = judged.stream()
                    .filter(member -> failing(member, type).isPresent())
                    .sorted(Comparator.comparing(ManagedNode::name))
                    .toList();
            var lead = (type.equals(PERMITTED) ? "Not permitted on " : "Not kept on ")
                    + Messages.some(failed.stream().map(ManagedNode::name).toList()) + ": ";
            var first = failed.stream().findFirst().flatMap(member -> failing(member, type));
            if (!judged.isEmpty()) {
                conditions.add(condition(
                        builder, type, first.map(found -> StatusReason.of(found.reason(), lead + found.message()))));
            }
        }
        return conditions;
    }

    public static Optional<StatusReason> failing(ManagedNode member, String type) {
        return member.failing(type)
                .map(found -> found.reason() == Reason.NOT_PERMITTED
                        ? new StatusReason(found.reason(), found.message(), permitRemedies(member))
                        : found);
    }

    /** The change of the node's policy that would let gpunode permit the devices. */
    public static List<Remedy> permitRemedies(ManagedNode managed) {
        return managed.policy().filter(PermittedDeviceOwnership::isAskedFor).isPresent()
                ? List.of()
                : List.of(Remedy.set("spec.kubevirt.permitDevices", "true"));
    }

    private static Optional<StatusReason> failing(List<Condition> conditions, String type) {
        return Condition.find(conditions, type)
                .filter(condition -> !condition.isTrue())
                .map(condition -> StatusReason.of(Reason.of(condition.reason()), condition.message()));
    }

    private static Optional<StatusReason> unbound(ManagedNode member, List<String> addresses) {
        return addresses.isEmpty()
                ? Optional.empty()
                : Optional.of(StatusReason.of(
                        Reason.TRANSITIONING,
                        "Node " + member.name() + " has GPUs that are not set up for VMs: " + Messages.some(addresses)
                                + ". Its Ready condition says why."));
    }

    private static Optional<StatusReason> unadvertised(ManagedNode member, KubeVirt kubeVirt) {
        var scarce = AdvertisedDevices.shortOn(member, kubeVirt);
        var node = "Node " + member.name();
        if (scarce.isEmpty()) {
            boolean uncounted = VmDevice.on(member).stream().anyMatch(device -> !device.named())
                    && member.report().filter(report -> !report.serving()).isPresent();
            return uncounted
                    ? Optional.of(StatusReason.of(
                            Reason.NOT_ADVERTISED,
                            node + " does not advertise all its whole GPUs. Its Ready condition says why."))
                    : Optional.empty();
        }
        var lack = node + " advertises " + Messages.some(scarce) + ". ";
        if (scarce.stream().anyMatch(AdvertisedDevices::waitsForEntry)) {
            return Optional.of(StatusReason.of(
                    Reason.NOT_PERMITTED,
                    lack + "KubeVirt advertises only what it permits. " + remedy(member, kubeVirt)));
        }
        if (scarce.stream().noneMatch(AdvertisedDevices::waitsForVirtHandler)) {
            return Optional.of(
                    StatusReason.of(
                            Reason.NOT_ADVERTISED,
                            lack
                                    + "The sandbox device plugin lists its devices only as it starts, so if that lasts, delete its pod."
                                    + " If the node advertises them under another name, correct the resourceName in KubeVirt's permittedHostDevices."));
        }
        boolean vendorVfio = SwitchDevices.withGpusOf(member).stream().anyMatch(VmDevice::isVendorVfio);
        return Optional.of(StatusReason.of(
                Reason.NOT_ADVERTISED,
                lack
                        + "KubeVirt's virt-handler may have listed the devices before they were made. If that lasts, restart it,"
                        + " which stops no VM: kubectl -n " + kubeVirt.own().namespace()
                        + " delete pod -l kubevirt.io=virt-handler --field-selector spec.nodeName=" + member.name()
                        + (vendorVfio ? " (vGPUs on vendor-specific VFIO also need KubeVirt 1.9 or later)" : "")));
    }

    private static Optional<StatusReason> unpermitted(ManagedNode member, KubeVirt kubeVirt) {
        return refused(member, kubeVirt.own()).isEmpty()
                ? Optional.empty()
                : Optional.of(StatusReason.of(
                        Reason.NOT_PERMITTED,
                        "Node " + member.name() + " has devices that KubeVirt does not permit. "
                                + remedy(member, kubeVirt)));
    }

    private static Optional<StatusReason> removed(ManagedNode member, KubeVirt kubeVirt, List<String> types) {
        var entries = kubeVirt.own().entries();
        var lost = types.stream()
                .filter(type ->
                        kubeVirt.mdevs().removes(type, entries, member.node().labels()))
                .toList();
        return lost.isEmpty()
                ? Optional.empty()
                : Optional.of(StatusReason.of(
                        Reason.VGPUS_NOT_KEPT,
                        "KubeVirt manages mediated devices, and removes the vGPUs of type " + Messages.some(lost)
                                + " from node " + member.name() + ". "
                                + kubeVirt.mdevs().remedy(kubeVirt)));
    }

    private static List<VmDevice> refused(ManagedNode member, AllowList list) {
        var entries = list.entries();
        return SwitchDevices.withGpusOf(member).stream()
                .filter(device -> device.permittedBy(entries).isEmpty())
                .toList();
    }

    private static String remedy(ManagedNode member, KubeVirt kubeVirt) {
        var source = kubeVirt.source();
        if (source == null) {
            return kubeVirt.own() + " belongs to HyperConverged " + kubeVirt.owner() + ", which gpunode cannot read."
                    + " Check that it exists, and that the operator may list hyperconvergeds.hco.kubevirt.io.";
        }
        var refused = refused(member, source);
        if (refused.isEmpty()) {
            return source + " lists them, but its operator has not copied them to " + kubeVirt.own()
                    + ". If that lasts, read the log of hco-operator.";
        }
        var lists = refused.stream()
                .map(VmDevice::entry)
                .collect(Collectors.groupingBy(
                        PermittedDevice::list,
                        TreeMap::new,
                        Collectors.mapping(entry -> entry.yaml(source.form()), Collectors.toList())));
        return lead(member, kubeVirt, source) + " this under " + source.form().field() + " of " + source + ": "
                + lists.entrySet().stream()
                        .map(list -> list.getKey() + ": " + list.getValue())
                        .collect(Collectors.joining(" and "))
                + (refused.stream().allMatch(VmDevice::named)
                        ? ""
                        : " For RESOURCE, put the name that the node advertises that model under.")
                + (refused.stream().allMatch(device -> source.hasRoomFor(device.entry(), source.entries()))
                        ? ""
                        : " Replace the entry with the same selector, which is disabled or has another provider or name.");
    }

    private static String lead(ManagedNode member, KubeVirt kubeVirt, AllowList source) {
        var policy = member.selection()
                .policy()
                .filter(PermittedDeviceOwnership::isAskedFor)
                .orElse(null);
        if (policy == null) {
            return "Set spec.kubevirt.permitDevices: true in its policy, or add";
        }
        if (!PermittedDeviceOwnership.isReadable(source)) {
            return "gpunode cannot read the annotation " + PermittedDeviceOwnership.ANNOTATION
                    + ", so it changes no entry. Remove that annotation, or add";
        }
        var trouble = kubeVirt.troubles().get(policy.name());
        return trouble == null ? "If that lasts, add" : trouble + " Add";
    }

    private static Condition condition(Conditions builder, String type, Optional<StatusReason> against) {
        return builder.one(type, against.isEmpty(), against.orElse(StatusReason.of(Reason.CONVERGED, "")));
    }
}
