package dev.gpunode.lab.simulator.host;

import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * The state that persists across a reboot: the hardware, unplugged cards, lasting faults, installed units and stored MIG
 * modes.
 */
public final class Machine {
    private record Probe(String driver, String address) {}

    private final Set<String> detachedSlots = new HashSet<>();
    private final Map<Probe, Errno> probeFailures = new HashMap<>();
    private final Map<String, HostProcess> units = new HashMap<>();
    private final Set<String> storedMigModes = new HashSet<>();
    private Hardware hardware;
    private Duration functionDelay = Duration.ofMillis(300);
    private boolean smiLies;
    private int sriovFailures;
    private int nextPid = 1000;

    public Machine(Hardware hardware) {
        this.hardware = hardware;
    }

    /** The hardware that the next boot finds. */
    public Hardware hardware() {
        return hardware;
    }

    public void replaceHardware(Hardware next) {
        hardware = next;
    }

    /** Sets what the driver's probe of that device returns. {@link Errno#OK} removes the fault. */
    public void setProbeResult(String driver, String address, Errno result) {
        probeFailures.put(new Probe(driver, address), result);
    }

    /** While set, {@code nvidia-smi} reports each MIG change and reset as done, and does nothing. */
    public void setSmiLies(boolean lies) {
        smiLies = lies;
    }

    /** Makes this many further changes by {@code sriov-manage} fail, although it exits with 0. */
    public void failSriovManage(int times) {
        sriovFailures = times;
    }

    /** How long a vGPU manager's container waits before it enables the virtual functions. */
    public void setFunctionDelay(Duration delay) {
        functionDelay = delay;
    }

    Duration functionDelay() {
        return functionDelay;
    }

    boolean smiLies() {
        return smiLies;
    }

    boolean takeSriovFailure() {
        boolean fails = sriovFailures > 0;
        sriovFailures -= fails ? 1 : 0;
        return fails;
    }

    boolean storedMigMode(String address) {
        return storedMigModes.contains(address);
    }

    void storeMigMode(String address, boolean on) {
        if (on) {
            storedMigModes.add(address);
        } else {
            storedMigModes.remove(address);
        }
    }

    Errno probeResult(String driver, String address) {
        return probeFailures.getOrDefault(new Probe(driver, address), Errno.OK);
    }

    void detach(String address) {
        detachedSlots.add(PciFunction.slot(address));
    }

    boolean isDetached(String address) {
        return detachedSlots.contains(PciFunction.slot(address));
    }

    void attach(String address) {
        detachedSlots.remove(PciFunction.slot(address));
    }

    List<PciFunction> pluggedIn(List<PciFunction> functions) {
        return functions.stream()
                .filter(function -> !detachedSlots.contains(PciFunction.slot(function.address())))
                .toList();
    }

    /** No pid is used twice, so that one from before a reboot cannot end a later process. */
    int nextPid() {
        return nextPid++;
    }

    void continuePidsAt(int pid) {
        nextPid = pid;
    }

    void installUnit(String unit, HostProcess process) {
        units.put(unit, process);
    }

    Optional<HostProcess> unit(String unit) {
        return Optional.ofNullable(units.get(unit));
    }
}
