package dev.gpunode.core.kubevirt;

import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.fleet.PolicyMatch;
import dev.gpunode.core.stored.Stored;
import dev.gpunode.core.stored.StoredFormat;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;

/** Records in an annotation which policy added which entries. KubeVirt's lists are atomic, so field ownership cannot record that. */
public record PermittedDeviceOwnership(Map<String, List<PermittedDevice>> byPolicy) {
    public static final String ANNOTATION = "gpunode.dev/permitted-devices";

    private static final StoredFormat<PermittedDeviceOwnership> FORMAT =
            new StoredFormat<>(PermittedDeviceOwnership.class, List.of());

    /**
     * The patch that brings one policy's entries up to date. If the annotation is unreadable, nothing is changed, because gpunode's
     * entries cannot be told from an admin's.
     *
     * @param settled whether every node has reported all its devices. Entries are removed only then, so a driver restart removes none
     */
    public static Optional<KubeVirtPatch> edit(
            AllowList target, GpuNodePolicy policy, List<ManagedNode> fleet, boolean settled) {
        if (!isReadable(target)) {
            return Optional.empty();
        }
        var stored = FORMAT.read(target.ownership()).readable();
        var before = stored.map(PermittedDeviceOwnership::byPolicy).orElse(Map.of());
        var added = before.values().stream().flatMap(List::stream).toList();
        var entries = new ArrayList<>(target.entries());
        var own = new HashSet<PermittedDevice>();
        if (isEnabledIn(policy) && !(policy.leaving() && settled)) {
            var earlier = before.getOrDefault(policy.name(), List.of());
            if (!settled) {
                own.addAll(earlier);
            }
            // A node that no policy selects any more keeps its devices, so their entries stay.
            for (var device : devicesOn(fleet, match -> match.winners().isEmpty())) {
                device.permittedBy(entries).filter(earlier::contains).ifPresent(own::add);
            }
            for (var device : devicesOn(fleet, match -> match.includes(policy))) {
                var permitting = device.permittedBy(entries);
                permitting.filter(added::contains).ifPresent(own::add);
                if (permitting.isEmpty() && device.named() && target.hasRoomFor(device.entry(), entries)) {
                    entries.add(device.entry());
                    own.add(device.entry());
                }
            }
        }
        var after = new TreeMap<>(before);
        after.remove(policy.name());
        if (!own.isEmpty()) {
            var order = Comparator.comparing((PermittedDevice entry) -> entry.yaml(AllowList.Form.KUBEVIRT));
            after.put(policy.name(), own.stream().sorted(order).toList());
        }
        // A policy that is deleted with onLeave: Keep leaves its entries to the admin.
        if (!policy.leavingWithoutRestore()) {
            entries.removeIf(
                    entry -> added.contains(entry) && after.values().stream().noneMatch(list -> list.contains(entry)));
        }
        if (after.equals(before) && entries.equals(target.entries())) {
            return Optional.empty();
        }
        return Optional.of(
                new KubeVirtPatch(target, patch(target, entries, after), String.valueOf(after.get(policy.name()))));
    }

    static boolean isEnabledIn(GpuNodePolicy policy) {
        var settings = policy.getSpec().kubevirt();
        return settings != null && settings.permitDevices();
    }

    static boolean isEnabledFor(ManagedNode node) {
        return node.policy().filter(PermittedDeviceOwnership::isEnabledIn).isPresent();
    }

    static boolean isReadable(AllowList list) {
        return !(FORMAT.read(list.ownership()) instanceof Stored.Unreadable<PermittedDeviceOwnership>);
    }

    private static List<VmDevice> devicesOn(List<ManagedNode> fleet, Predicate<PolicyMatch> wanted) {
        var nodes = fleet.stream().filter(node -> wanted.test(node.selection()));
        return nodes.flatMap(node -> VmDevice.on(node).stream()).distinct().toList();
    }

    /** An entry that stays is copied whole, including any fields that a later KubeVirt has added. */
    private static String patch(
            AllowList target, List<PermittedDevice> entries, Map<String, List<PermittedDevice>> byPolicy) {
        var patch = target.newPatch();
        var ownership = byPolicy.isEmpty() ? null : FORMAT.write(new PermittedDeviceOwnership(byPolicy));
        patch.withObject("/metadata/annotations").put(ANNOTATION, ownership);
        var permitted = patch.withObject(target.form().pointer());
        var existing = target.entries();
        for (boolean mediated : List.of(true, false)) {
            var name = mediated ? PermittedDevice.MEDIATED : PermittedDevice.PCI;
            var list = permitted.arrayNode();
            for (var stored : target.permitted().path(name)) {
                if (AllowList.isDisabled(stored)
                        || entries.contains(PermittedDevice.of(target.form(), mediated, stored))) {
                    list.add(stored);
                }
            }
            entries.stream()
                    .filter(entry -> entry.mediated() == mediated && !existing.contains(entry))
                    .forEach(entry -> list.add(entry.json(target.form())));
            permitted.set(name, list.isEmpty() ? permitted.nullNode() : list);
        }
        return patch.toString();
    }
}
