package dev.gpunode.lab.simulator.host;

import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * A process on the host, and the device nodes that it holds. A process that holds {@code /dev/vfio/N} holds that group's
 * GPUs, as a virtual machine does.
 *
 * @param cgroup its cgroup v2 path, such as {@code /system.slice/sshd.service}
 * @param open the nodes that it has a descriptor for
 * @param mapped the nodes that it has mapped into memory
 */
public record HostProcess(String command, String cgroup, List<String> open, List<String> mapped) {
    private static final String SYSTEM_SLICE = "/system.slice/";

    public HostProcess {
        cgroup = cgroup.replaceFirst("^0::", "");
        open = List.copyOf(open);
        mapped = List.copyOf(mapped);
    }

    /** The process of a systemd unit. Once it has been started, {@code systemctl} knows the unit. */
    public static HostProcess service(String unit, String command, String... openDevices) {
        return new HostProcess(command, SYSTEM_SLICE + unitName(unit), List.of(openDevices), List.of());
    }

    public static HostProcess inPod(String podUid, String command, String... openDevices) {
        var container = "%08x".formatted(podUid.hashCode()).repeat(8);
        var cgroup = "/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod%s.slice/cri-containerd-%s.scope"
                .formatted(podUid.replace('-', '_'), container);
        return new HostProcess(command, cgroup, List.of(openDevices), List.of());
    }

    /** The same process after it has mapped its devices and closed their descriptors. */
    public HostProcess onlyMapped() {
        return new HostProcess(command, cgroup, List.of(), nodes());
    }

    List<String> nodes() {
        return Stream.concat(open.stream(), mapped.stream()).distinct().toList();
    }

    Optional<String> unit() {
        return cgroup.startsWith(SYSTEM_SLICE)
                ? Optional.of(cgroup.substring(SYSTEM_SLICE.length()))
                : Optional.empty();
    }

    static String unitName(String name) {
        return name.matches(".*\\.(service|scope|socket|target)") ? name : name + ".service";
    }
}
