package dev.gpunode.core.kubevirt;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.Remedy;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.fleet.ManagedNode;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Checks each thing that a VM needs in order to use a node's devices. A cluster without KubeVirt has none of these conditions. */
public final class KubeVirtConditions {
    public static final String BOUND = "DevicesBound";
    public static final String ADVERTISED = Condition.DEVICES_ADVERTISED;
    public static final String PERMITTED = "KubeVirtPermitted";
    public static final String KEEPS_VGPUS = "KubeVirtKeepsVgpus";

    /** The conditions that depend on KubeVirt's settings. A policy repeats them for its nodes. */
    public static final List<String> OF_SETTINGS = List.of(PERMITTED, KEEPS_VGPUS);

    /** The result for one type of condition, which is True if there is no problem. */
    public record Check(String type, Optional<StatusReason> problem) {}

    private KubeVirtConditions() {}

    public static List<Check> ofNode(ManagedNode node, @Nullable KubeVirt kubeVirt) {
        var cards = node.applied().stream()
                .flatMap(applied -> applied.cards().stream())
                .filter(card -> card.workload() == Workload.PASSTHROUGH || card.workload() == Workload.VGPU)
                .toList();
        if (kubeVirt == null || cards.isEmpty()) {
            return List.of();
        }
        var report = node.report().orElseThrow();
        var checks = new ArrayList<>(List.of(new Check(BOUND, notBound(node, cards, report))));
        var devices = VmDevice.on(node);
        if (!devices.isEmpty()) {
            checks.add(new Check(ADVERTISED, notAdvertised(node, kubeVirt, devices)));
            checks.add(new Check(PERMITTED, notPermitted(node, kubeVirt)));
        }
        var types = VmDevice.mdevTypesOn(cards, report);
        if (!types.isEmpty()) {
            checks.add(new Check(KEEPS_VGPUS, notKept(node, kubeVirt, types)));
        }
        return checks;
    }

    /** A node whose host matches its policy is Ready only if a VM that requests its devices could be scheduled. */
    public static StatusReason readiness(StatusReason ofHost, List<Check> checks) {
        if (ofHost.reason() != Reason.CONVERGED) {
            return ofHost;
        }
        var found = problemOf(ADVERTISED, checks).orElse(ofHost);
        var warning = problemOf(KEEPS_VGPUS, checks).map(risk -> " Warning: " + risk.message());
        return StatusReason.of(found.reason(), found.message() + warning.orElse(""));
    }

    /** A failed check names the failing nodes, and quotes the first of them. */
    public static List<Check> ofPolicy(List<ManagedNode> nodes) {
        var checks = new ArrayList<Check>();
        for (var type : OF_SETTINGS) {
            if (nodes.stream().anyMatch(node -> node.condition(type).isPresent())) {
                var problems = new TreeMap<String, StatusReason>();
                nodes.forEach(node -> node.failing(type).ifPresent(problem -> problems.put(node.name(), problem)));
                var lead = (type.equals(PERMITTED) ? "Not permitted on " : "Not kept on ")
                        + Messages.some(problems.keySet());
                var first = problems.values().stream().findFirst();
                var summary = first.map(found -> StatusReason.of(found.reason(), lead + ": " + found.message()));
                checks.add(new Check(type, summary));
            }
        }
        return checks;
    }

    /** The reason of a published condition that is False, with its remedies. */
    public static Optional<StatusReason> failing(ManagedNode node, String type) {
        return node.failing(type)
                .map(found -> found.reason() == Reason.NOT_PERMITTED
                        ? new StatusReason(found.reason(), found.message(), permitRemedies(node))
                        : found);
    }

    /** The change of the node's policy that would let gpunode permit the devices. */
    public static List<Remedy> permitRemedies(ManagedNode node) {
        boolean enabled = PermittedDeviceOwnership.isEnabledFor(node);
        return enabled ? List.of() : List.of(Remedy.set("spec.kubevirt.permitDevices", "true"));
    }

    private static Optional<StatusReason> notBound(
            ManagedNode node, List<ResolvedTarget.Card> cards, AgentReport report) {
        var unbound =
                cards.stream().filter(card -> VmDevice.boundAs(card, report).isEmpty());
        var addresses = unbound.map(ResolvedTarget.Card::address).toList();
        if (addresses.isEmpty()) {
            return Optional.empty();
        }
        var message = "Node %s has GPUs that are not set up for VMs: %s. Its Ready condition says why.";
        return problem(Reason.TRANSITIONING, message.formatted(node.name(), Messages.some(addresses)));
    }

    private static Optional<StatusReason> notAdvertised(ManagedNode node, KubeVirt kubeVirt, List<VmDevice> devices) {
        var lacking = AdvertisedDevices.incompleteOn(node, kubeVirt);
        if (lacking.isEmpty()) {
            // Only the agent can count the GPUs whose resource name is unknown.
            boolean missing = VmDevice.gpusOn(node).stream().anyMatch(device -> !device.named())
                    && node.reports(report -> !report.serving());
            var message =
                    "Node " + node.name() + " does not advertise all of its whole GPUs. Its Ready condition says why.";
            return missing ? problem(Reason.NOT_ADVERTISED, message) : Optional.empty();
        }
        var lead = "Node " + node.name() + " advertises " + Messages.some(lacking) + ". ";
        if (lacking.stream().anyMatch(AdvertisedDevices::waitsForEntry)) {
            var advice = "KubeVirt advertises only what it permits. " + howToPermit(node, kubeVirt);
            return problem(Reason.NOT_PERMITTED, lead + advice);
        }
        if (lacking.stream().noneMatch(AdvertisedDevices::waitsForVirtHandler)) {
            return problem(Reason.NOT_ADVERTISED, lead + """
                    The sandbox device plugin lists devices only when it starts, so delete its pod if this persists. \
                    If the node advertises them under another name, correct the resourceName in KubeVirt's permittedHostDevices.""");
        }
        var restart =
                "KubeVirt's virt-handler may have listed the devices before they were created. If this persists, restart it, which stops no VM: kubectl -n %s delete pod -l kubevirt.io=virt-handler --field-selector spec.nodeName=%s"
                        .formatted(kubeVirt.own().namespace(), node.name());
        var note = devices.stream().anyMatch(VmDevice::isVendorVfio)
                ? " (vGPUs on vendor-specific VFIO also need KubeVirt 1.9 or later)"
                : "";
        return problem(Reason.NOT_ADVERTISED, lead + restart + note);
    }

    private static Optional<StatusReason> notPermitted(ManagedNode node, KubeVirt kubeVirt) {
        if (refused(node, kubeVirt.own()).isEmpty()) {
            return Optional.empty();
        }
        var lead = "Node " + node.name() + " has devices that KubeVirt does not permit. ";
        return problem(Reason.NOT_PERMITTED, lead + howToPermit(node, kubeVirt));
    }

    private static Optional<StatusReason> notKept(ManagedNode node, KubeVirt kubeVirt, List<String> types) {
        var entries = kubeVirt.own().entries();
        var labels = node.node().labels();
        var removed = types.stream()
                .filter(type -> kubeVirt.mdevs().removes(type, entries, labels))
                .toList();
        if (removed.isEmpty()) {
            return Optional.empty();
        }
        var message = "KubeVirt manages mediated devices, and removes the vGPUs of type %s from node %s. %s"
                .formatted(Messages.some(removed), node.name(), kubeVirt.howToKeepMdevs());
        return problem(Reason.VGPUS_NOT_KEPT, message);
    }

    private static List<VmDevice> refused(ManagedNode node, AllowList list) {
        var entries = list.entries();
        return VmDevice.on(node).stream()
                .filter(device -> device.permittedBy(entries).isEmpty())
                .toList();
    }

    private static String howToPermit(ManagedNode node, KubeVirt kubeVirt) {
        var source = kubeVirt.source();
        if (source == null) {
            return "%s belongs to HyperConverged %s, which gpunode cannot read. Check that it exists, and that the operator may list hyperconvergeds.hco.kubevirt.io."
                    .formatted(kubeVirt.own(), kubeVirt.owner());
        }
        var refused = refused(node, source);
        if (refused.isEmpty()) {
            return "%s lists them, but its operator has not copied them to %s. If this persists, read the log of hco-operator."
                    .formatted(source, kubeVirt.own());
        }
        var lists = new TreeMap<String, List<String>>();
        for (var entry : refused.stream().map(VmDevice::entry).toList()) {
            lists.computeIfAbsent(entry.list(), list -> new ArrayList<>()).add(entry.yaml(source.form()));
        }
        var yaml = lists.entrySet().stream()
                .map(list -> list.getKey() + ": " + list.getValue())
                .collect(Collectors.joining(" and "));
        var advice = whyNotAdded(node, kubeVirt, source) + " this under "
                + source.form().field() + " of " + source + ": " + yaml;
        if (!refused.stream().allMatch(VmDevice::named)) {
            advice += " Replace RESOURCE with the name under which the node advertises that model.";
        }
        if (!refused.stream().allMatch(device -> source.hasRoomFor(device.entry(), source.entries()))) {
            advice += " Replace the entry with the same selector, which is disabled or has another provider or name.";
        }
        return advice;
    }

    /** Says why gpunode has not added the entries. The text ends with the verb that tells the admin to add them. */
    private static String whyNotAdded(ManagedNode node, KubeVirt kubeVirt, AllowList source) {
        if (!PermittedDeviceOwnership.isEnabledFor(node)) {
            return "Set spec.kubevirt.permitDevices: true in its policy, or add";
        }
        if (!PermittedDeviceOwnership.isReadable(source)) {
            return "gpunode cannot read the annotation " + PermittedDeviceOwnership.ANNOTATION
                    + ", so it changes no entry. Remove that annotation, or add";
        }
        var trouble = node.policy().map(policy -> kubeVirt.troubles().get(policy.name()));
        return trouble.map(text -> text + " Add").orElse("If this persists, add");
    }

    private static Optional<StatusReason> problemOf(String type, List<Check> checks) {
        var ofType = checks.stream().filter(check -> check.type.equals(type));
        return ofType.findFirst().flatMap(Check::problem);
    }

    private static Optional<StatusReason> problem(Reason reason, String message) {
        return Optional.of(StatusReason.of(reason, message));
    }
}
