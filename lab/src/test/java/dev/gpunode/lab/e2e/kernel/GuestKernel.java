package dev.gpunode.lab.e2e.kernel;

import static dev.gpunode.lab.e2e.kernel.KernelNode.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.e2e.guest.Card;
import dev.gpunode.lab.e2e.guest.Guest;
import dev.gpunode.lab.e2e.guest.GuestProcess;
import java.time.Duration;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;

/** What the guest's own sysfs and procfs say, and what someone logged in there can do. */
record GuestKernel(Guest guest) {
    static final String VFIO = "vfio-pci";
    static final String NVIDIA = "nvidia";
    static final String SOUND = "snd_hda_intel";
    static final String UNBOUND = "unbound";
    static final String GONE = "gone";
    static final String PERSISTENCED = "nvidia-persistenced.service";

    private static final Duration LIMIT = Duration.ofMinutes(1);

    /** The driver of the GPU, then that of its audio function. */
    List<String> driversOf(Card card) {
        return guest.check("""
                cd /sys/bus/pci/devices
                for address in %s %s; do
                    if [ -e $address ]; then link=$(readlink $address/driver || echo %s); else link=%s; fi
                    echo "${link##*/}"
                done
                """.formatted(card.gpu(), card.audio(), UNBOUND, GONE))
                .lines()
                .toList();
    }

    void assertEveryCardOn(String gpuDriver, String audioDriver) {
        assertThat(Card.values())
                .allSatisfy(card -> assertThat(driversOf(card)).containsExactly(gpuDriver, audioDriver));
    }

    String overrideOf(String address) {
        return guest.check("cat /sys/bus/pci/devices/" + address + "/driver_override");
    }

    void assertVirtualMachinesCanOpenEveryCard() {
        List.of(Card.values()).forEach(this::assertAVirtualMachineCanOpen);
    }

    void assertAVirtualMachineCanOpen(Card card) {
        assertThat(driversOf(card)).containsExactly(VFIO, VFIO);
        assertThat(guest.check("gpu-holder viable " + card.gpu())).isEqualTo("viable");
        end(hold("vfio " + card.gpu()));
    }

    /** Takes the arguments of {@code gpu-holder}, and returns once the device is held. */
    GuestProcess hold(String arguments) {
        var holder = guest.start("exec gpu-holder " + arguments);
        eventually(() -> assertThat(holder.output()).endsWith("\n"));
        assertThat(holder.output()).isEqualTo("holding\n");
        return holder;
    }

    void end(GuestProcess process) {
        process.kill();
        process.await(LIMIT);
    }

    int minorOf(Card card) {
        return Integer.parseInt(guest.check(
                "awk '/^Device Minor/ {print $3}' /proc/driver/nvidia/gpus/" + card.gpu() + "/information"));
    }

    /** What the descriptors of a unit's processes point to. Empty if it does not run. */
    List<String> openedBy(String unit) {
        return guest.check("""
                procs=/sys/fs/cgroup/system.slice/%s/cgroup.procs
                [ -e $procs ] || exit 0
                for pid in $(cat $procs); do for fd in /proc/$pid/fd/*; do readlink $fd; done; done
                """.formatted(unit)).lines().toList();
    }

    /** Its letter in {@code ps}, or {@link #GONE} once it has been reaped. */
    String stateOf(int pid) {
        return guest.check("awk '/^State:/ {print $2}' /proc/%d/status 2>/dev/null || echo %s".formatted(pid, GONE));
    }

    String stackOf(int pid) {
        return guest.check("cat /proc/" + pid + "/stack");
    }

    String cgroupOf(int pid) {
        return guest.check("cut -d: -f3 /proc/" + pid + "/cgroup");
    }

    /** The type's name of each mediated device, by UUID. */
    NavigableMap<String, String> mediatedDevices() {
        var types = new TreeMap<String, String>();
        guest.check("cd /sys/bus/mdev/devices; for uuid in $(ls); do echo $uuid $(cat $uuid/mdev_type/name); done")
                .lines()
                .map(line -> line.split(" ", 2))
                .forEach(fields -> types.put(fields[0], fields[1]));
        return types;
    }

    /** The pids of the persistence daemon. */
    List<String> daemons() {
        return guest.run("grep -ls ^nvidia-persiste /proc/[0-9]*/comm | cut -d/ -f3")
                .output()
                .lines()
                .toList();
    }

    List<String> modules() {
        return guest.check("cut -d' ' -f1 /proc/modules").lines().toList();
    }

    /** The host's mount points, once for each mount. */
    List<String> mounts() {
        return guest.check("cut -d' ' -f5 /proc/1/mountinfo").lines().toList();
    }

    /** Mounts in one peer group propagate unmounts to each other. */
    List<String> peerGroupsOf(String point) {
        return guest.check("awk '$5 == \"%s\" && $7 ~ /^shared:/ {print $7}' /proc/1/mountinfo".formatted(point))
                .lines()
                .distinct()
                .toList();
    }

    /** Keeps the white space, which distinguishes a cleared path from one that holds a newline. */
    String firmwarePath() {
        return guest.run("cat /sys/module/firmware_class/parameters/path").output();
    }

    boolean exists(String path) {
        return guest.run("[ -e " + path + " ]").status() == 0;
    }

    /** Read from /proc/locks: trying the lock could make one of the agent's writes fail. */
    boolean isHostLocked() {
        var inode = guest.check("stat -c %i /run/gpunode/lock");
        return guest.check("cat /proc/locks").lines().anyMatch(lock -> lock.matches(".*FLOCK .*:" + inode + " .*"));
    }
}
