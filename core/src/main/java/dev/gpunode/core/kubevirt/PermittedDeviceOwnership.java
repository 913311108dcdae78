package dev.gpunode.core.kubevirt;

import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.stored.Stored;
import dev.gpunode.core.stored.StoredFormat;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;

/** Which policy added which entries. KubeVirt's lists are atomic, so field ownership cannot record that. */
public record PermittedDeviceOwnership(Map<String, List<PermittedDevice>> byPolicy) {
    public static final String ANNOTATION = "gpunode.dev/permitted-devices";
    private static final StoredFormat<PermittedDeviceOwnership> FORMAT =
            new StoredFormat<>(PermittedDeviceOwnership.class, List.of());

    /**
     * The merge patch, conditional on the version that was read, that brings one policy's entries up to date. Entries go only
     * while every node has reported all its devices, so a driver restart costs none. A ledger that cannot be read stops all
     * changes: no entry could be told from an admin's.
     */
    public static Optional<KubeVirtPatch> edit(
            AllowList target, GpuNodePolicy policy, List<ManagedNode> fleet, boolean settled) {
        var stored = FORMAT.read(target.ledger());
        if (stored instanceof Stored.Unreadable<PermittedDeviceOwnership>) {
            return Optional.empty();
        }
        var before = stored.readable().map(PermittedDeviceOwnership::byPolicy).orElse(Map.of());
        boolean manages = isAskedFor(policy) && !(policy.leaving() && settled);
        var entries = new ArrayList<>(target.entries());
        var ours = before.values().stream().flatMap(List::stream).toList();
        var own = new LinkedHashSet<>(
                manages && !settled ? before.getOrDefault(policy.name(), List.of()) : List.<PermittedDevice>of());
        var nodes = manages ? fleet : List.<ManagedNode>of();
        // A node that no policy selects any more keeps its devices, and so their entries.
        devicesOn(nodes, member -> member.selection().winners().isEmpty()).stream()
                .flatMap(device -> device.permittedBy(entries).stream())
                .filter(before.getOrDefault(policy.name(), List.of())::contains)
                .forEach(own::add);
        for (var device : devicesOn(nodes, member -> member.selection().includes(policy))) {
            var permitting = device.permittedBy(entries);
            permitting.filter(ours::contains).ifPresent(own::add);
            if (permitting.isEmpty() && device.named() && target.hasRoomFor(device.entry(), entries)) {
                entries.add(device.entry());
                own.add(device.entry());
            }
        }
        var after = new TreeMap<>(before);
        after.remove(policy.name());
        boolean bequeathed = policy.leaving() && !policy.restoring();
        entries.removeIf(entry -> !bequeathed
                && ours.contains(entry)
                && !own.contains(entry)
                && after.values().stream().noneMatch(list -> list.contains(entry)));
        if (!own.isEmpty()) {
            after.put(
                    policy.name(),
                    own.stream()
                            .sorted(Comparator.comparing(entry -> entry.yaml(AllowList.Form.KUBEVIRT)))
                            .toList());
        }
        return after.equals(before) && entries.equals(target.entries())
                ? Optional.empty()
                : Optional.of(new KubeVirtPatch(
                        target, patch(target, entries, after), String.valueOf(after.get(policy.name()))));
    }

    static boolean isAskedFor(GpuNodePolicy policy) {
        var settings = policy.getSpec().kubevirt();
        return settings != null && settings.permitDevices();
    }

    static boolean isReadable(AllowList list) {
        return !(FORMAT.read(list.ledger()) instanceof Stored.Unreadable<PermittedDeviceOwnership>);
    }

    private static List<VmDevice> devicesOn(List<ManagedNode> fleet, Predicate<ManagedNode> chosen) {
        return fleet.stream()
                .filter(chosen)
                .flatMap(member -> SwitchDevices.withGpusOf(member).stream())
                .distinct()
                .toList();
    }

    /** An entry that stays is copied whole, with whatever fields a later KubeVirt has given it. */
    private static String patch(
            AllowList target, List<PermittedDevice> entries, Map<String, List<PermittedDevice>> ledger) {
        var patch = target.newPatch();
        patch.withObject("/metadata/annotations")
                .put(ANNOTATION, ledger.isEmpty() ? null : FORMAT.write(new PermittedDeviceOwnership(ledger)));
        var permitted = patch.withObject(target.form().pointer());
        var existing = target.entries();
        for (boolean mediated : List.of(true, false)) {
            var name = mediated ? PermittedDevice.MEDIATED : PermittedDevice.PCI;
            var list = permitted.arrayNode();
            target.permitted()
                    .path(name)
                    .valueStream()
                    .filter(stored -> AllowList.isDisabled(stored)
                            || entries.contains(PermittedDevice.of(target.form(), mediated, stored)))
                    .forEach(list::add);
            entries.stream()
                    .filter(entry -> entry.mediated() == mediated && !existing.contains(entry))
                    .map(entry -> entry.json(target.form()))
                    .forEach(list::add);
            permitted.set(name, list.isEmpty() ? permitted.nullNode() : list);
        }
        return patch.toString();
    }
}
