package dev.gpunode.lab.simulator.host;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/** The errors of the devices during one boot. The defects that cause them are in {@link Machine}, because some outlast a reboot. */
final class DeviceHealth {
    static final int FULL_WIDTH = 16;

    private final Machine machine;
    private final KernelLog log;
    private final Map<String, Map<PcieError, Integer>> pcieErrors = new TreeMap<>();
    private final Map<String, Integer> linkWidths = new TreeMap<>();
    private List<Xid> xids = List.of();
    private int driverBranch = branchOf(KernelModule.NVIDIA_VERSION);

    DeviceHealth(Machine machine, KernelLog log) {
        this.machine = machine;
        this.log = log;
        machine.cureAll(Cure.REBOOT);
    }

    static int branchOf(String version) {
        return Integer.parseInt(version.split("\\.", -1)[0]);
    }

    void useDriver(String version) {
        driverBranch = branchOf(version);
    }

    /** The Xids of this boot, oldest first. */
    List<Xid> xids() {
        return xids;
    }

    void breakGpu(Device gpu, Defect defect) {
        machine.addDefect(defect);
        report(gpu, defect.xid());
    }

    void afterReset(Device gpu) {
        machine.countReset(gpu.address());
        machine.cure(gpu.address(), Cure.RESET);
        initialize(gpu);
    }

    /** The driver finds what is still wrong with a GPU when it takes or resets it. */
    void initialize(Device gpu) {
        machine.defectOf(gpu.address()).ifPresent(defect -> report(gpu, defect.xid()));
    }

    void addPcieErrors(String address, PcieError kind, int count) {
        pcieErrors.computeIfAbsent(address, any -> new TreeMap<>()).merge(kind, count, Integer::sum);
    }

    int pcieErrors(String address, PcieError kind) {
        return pcieErrors.getOrDefault(address, Map.of()).getOrDefault(kind, 0);
    }

    void setLinkWidth(String address, int lanes) {
        linkWidths.put(address, lanes);
    }

    int linkWidth(String address) {
        return linkWidths.getOrDefault(address, FULL_WIDTH);
    }

    /** A device that is added to the bus has new counters and a newly trained link. */
    void forget(String address) {
        pcieErrors.remove(address);
        linkWidths.remove(address);
    }

    /** Equal for two boots whose counters and links are equal. */
    String describeLinks() {
        return pcieErrors.isEmpty() && linkWidths.isEmpty() ? "" : pcieErrors + " " + linkWidths;
    }

    private void report(Device gpu, Xid xid) {
        xids = Stream.concat(xids.stream(), Stream.of(xid)).toList();
        log.add(LogLine.ofKernel(xid.message(driverBranch)));
        if (xid.code() == Xid.OFF_THE_BUS) {
            log.add(LogLine.ofKernel("NVRM: GPU " + gpu.address() + ": GPU has fallen off the bus."));
            gpu.fallenOff = true;
        }
    }
}
