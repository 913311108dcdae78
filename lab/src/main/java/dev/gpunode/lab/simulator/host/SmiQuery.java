package dev.gpunode.lab.simulator.host;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** {@code nvidia-smi --query-gpu}. No capture of a faulty GPU was available, so the values for one follow the manual. */
final class SmiQuery {
    static final String OPTION = "--query-gpu=";
    static final String HELP = "--help-query-gpu";
    private static final String UNKNOWN = "[N/A]";

    /** {@code since} is the first driver branch that has the field. */
    private record Field(String name, int since, Function<Device, Object> value) {}

    private final Kernel kernel;
    private final List<Device> gpus;

    /** {@code gpus} are all the GPUs that the driver can use, in the order of their indexes. */
    SmiQuery(Kernel kernel, List<Device> gpus) {
        this.kernel = kernel;
        this.gpus = gpus;
    }

    /** The real help describes each field, and has many more. */
    Outcome help() {
        var lines = new ArrayList<>(List.of("List of valid properties to query for the switch \"--query-gpu\":", ""));
        fields().forEach(field -> lines.addAll(List.of('"' + field.name + '"', "A property of the GPU.", "")));
        return Outcome.printed(0, lines);
    }

    /** One unknown field fails the whole query. */
    Outcome answer(String names, List<Device> chosen) {
        var known = fields();
        var wanted = new ArrayList<Field>();
        for (var name : names.split(",", -1)) {
            var field = known.stream().filter(each -> each.name.equals(name)).findFirst();
            if (field.isEmpty()) {
                return Outcome.printed(2, "Field \"" + name + "\" is not a valid field to query.");
            }
            wanted.add(field.get());
        }
        var rows = chosen.stream()
                .map(gpu -> wanted.stream()
                        .map(field -> field.value.apply(gpu).toString())
                        .collect(Collectors.joining(", ")));
        return Outcome.printed(0, rows.toList());
    }

    private List<Field> fields() {
        int branch = DeviceHealth.branchOf(kernel.modules.nvidiaVersion());
        return Stream.of(
                        new Field("index", 0, gpus::indexOf),
                        new Field("driver_version", 0, gpu -> kernel.modules.nvidiaVersion()),
                        new Field("name", 0, gpu -> product(gpu).name()),
                        new Field("uuid", 0, gpu -> Gpu.uuidAt(gpu.address())),
                        new Field("pci.bus_id", 0, SmiTables::address),
                        new Field(
                                "compute_cap",
                                510,
                                gpu -> product(gpu).major() + "." + product(gpu).minor()),
                        new Field("persistence_mode", 0, gpu -> mode(kernel.processes.isPersistent(gpu))),
                        new Field("mig.mode.current", 0, gpu -> migMode(gpu, gpu.migOn)),
                        new Field("mig.mode.pending", 0, gpu -> migMode(gpu, new Mig(kernel).pendingMode(gpu))),
                        new Field("gpu_recovery_action", 565, this::recoveryAction),
                        new Field(
                                "ecc.errors.uncorrected.volatile.total",
                                0,
                                gpu -> !hasEcc(gpu) ? UNKNOWN : has(gpu, Xid::isUncorrectableEcc) ? "1" : "0"),
                        new Field(
                                "ecc.errors.uncorrected.aggregate.sram.thresholdExceeded",
                                550,
                                gpu -> flag(remapsRows(gpu), false)),
                        new Field(
                                "retired_pages.pending",
                                0,
                                gpu -> flag(hasEcc(gpu) && !remapsRows(gpu), has(gpu, Xid::retiresMemory))),
                        new Field(
                                "remapped_rows.pending", 0, gpu -> flag(remapsRows(gpu), has(gpu, Xid::retiresMemory))),
                        new Field(
                                "remapped_rows.failure",
                                0,
                                gpu -> flag(remapsRows(gpu), has(gpu, Xid::isRemappingFailure))),
                        new Field("fabric.state", 525, gpu -> fabric(gpu, "Completed", "In Progress")),
                        new Field("fabric.status", 525, gpu -> fabric(gpu, "Success", UNKNOWN)))
                .filter(field -> field.since <= branch)
                .toList();
    }

    /** The driver asks for what usually helps. It cannot know that this GPU needs more. */
    private String recoveryAction(Device gpu) {
        var usual = kernel.machine
                .defectOf(gpu.address())
                .map(defect -> defect.xid().usualCure());
        return switch (usual.orElse(Cure.NOT_NEEDED)) {
            case NOT_NEEDED -> "None";
            case RESET, SERVICE -> "Reset";
            case REBOOT -> "Reboot";
        };
    }

    /** From Hopper on, each GPU registers with Fabric Manager. */
    private String fabric(Device gpu, String registered, String waiting) {
        if (!kernel.hardware.hasFabric() || product(gpu).major() < 9) {
            return UNKNOWN;
        }
        return kernel.processes.runsFabricManager() ? registered : waiting;
    }

    private boolean has(Device gpu, Predicate<Xid> kind) {
        return kernel.machine
                .defectOf(gpu.address())
                .map(Defect::xid)
                .filter(kind)
                .isPresent();
    }

    /** Only the data center models have ECC memory here. */
    private static boolean hasEcc(Device gpu) {
        return gpu.model.isPresent();
    }

    /** Ampere has replaced the retirement of pages with the remapping of rows. */
    private static boolean remapsRows(Device gpu) {
        return product(gpu).major() >= 8;
    }

    private static GpuProduct product(Device gpu) {
        return GpuProduct.of(gpu.function.device());
    }

    private static String flag(boolean supported, boolean set) {
        return !supported ? UNKNOWN : set ? "Yes" : "No";
    }

    private static String migMode(Device gpu, boolean on) {
        return Mig.profiles(gpu).isEmpty() ? UNKNOWN : mode(on);
    }

    static String mode(boolean on) {
        return on ? "Enabled" : "Disabled";
    }
}
