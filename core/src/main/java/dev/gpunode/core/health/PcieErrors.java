package dev.gpunode.core.health;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.core.nvidia.Patterns;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * What sysfs shows about the PCIe links of GPUs. The kernel keeps these files under any driver, also under vfio-pci.
 *
 * @param counted each error counter that is above zero, with its value
 */
public record PcieErrors(List<HealthReading.Numbered> counted, List<Finding> present) {
    public static final PcieErrors NONE = new PcieErrors(List.of(), List.of());

    private static final Pattern TOTAL = Pattern.compile("(?m)^TOTAL_ERR_[A-Z]+ ([0-9]{1,18})$");
    private static final Pattern WIDTH = Pattern.compile("1|2|4|8|12|16|32");

    /** The files in the sysfs directory of one PCI function. A file that is missing or unreadable is unknown. */
    @FunctionalInterface
    public interface Attributes {
        Attributes UNKNOWN = name -> Optional.empty();

        Optional<String> text(String name);
    }

    private enum Counter {
        FATAL("aer_dev_fatal", "AerFatal", FaultClass.REBOOT, "a fatal PCIe error"),
        NON_FATAL("aer_dev_nonfatal", "AerNonFatal", FaultClass.IGNORE, "a PCIe error that is not fatal"),
        CORRECTABLE("aer_dev_correctable", "AerCorrectable", FaultClass.IGNORE, "a correctable PCIe error");

        private final String file;
        private final String code;
        private final FaultClass faultClass;
        private final String error;

        Counter(String file, String code, FaultClass faultClass, String error) {
            this.file = file;
            this.code = code;
            this.faultClass = faultClass;
            this.error = error;
        }

        Optional<HealthReading.Numbered> read(Attributes files, PciAddress gpu, String prefix, String subject) {
            return files.text(file)
                    .flatMap(text -> Patterns.firstGroup(TOTAL, text))
                    .map(Long::parseLong)
                    .filter(total -> total > 0)
                    .map(total -> new HealthReading.Numbered(
                            Finding.of(
                                    gpu, Fault.Origin.PCIE, prefix + code, faultClass, subject + " reported " + error),
                            total));
        }
    }

    /** Either end of a link may count its errors. The speed is not read, because an idle GPU lowers it. */
    public static PcieErrors of(PciAddress gpu, Attributes own, Attributes port) {
        var counted = new ArrayList<HealthReading.Numbered>();
        for (var counter : Counter.values()) {
            counter.read(own, gpu, "", "the GPU").ifPresent(counted::add);
            counter.read(port, gpu, "Port", "the GPU's port").ifPresent(counted::add);
        }
        int current = width(own, "current_link_width");
        int possible = Math.min(width(own, "max_link_width"), width(port, "max_link_width"));
        if (current == 0 || current >= possible) {
            return new PcieErrors(counted, List.of());
        }
        var description = "the PCIe link uses " + current + " of " + possible + " lanes";
        return new PcieErrors(
                counted, List.of(Finding.of(gpu, Fault.Origin.PCIE, "LinkNarrow", FaultClass.IGNORE, description)));
    }

    public PcieErrors and(PcieErrors other) {
        return new PcieErrors(
                Stream.concat(counted.stream(), other.counted.stream()).toList(),
                Stream.concat(present.stream(), other.present.stream()).toList());
    }

    /** Returns 0 if it is unknown. A device that does not answer shows 63 or 255. */
    private static int width(Attributes files, String name) {
        return files.text(name)
                .filter(WIDTH.asMatchPredicate())
                .map(Integer::parseInt)
                .orElse(0);
    }
}
