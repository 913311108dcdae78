package dev.gpunode.core.health;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.policy.FaultClass;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Collects the findings in the lines of /dev/kmsg. It keeps a limited number of them, whatever the log contains. It is not
 * thread-safe.
 *
 * <p>The kernel prints the names of processes and files, which any pod can choose. So a message counts only in a record that the
 * driver has begun.
 */
public final class KernelLogParser {
    /** No record of the kernel is longer. */
    public static final int MAX_RECORD_LENGTH = 8192;

    static final int MAX_FINDINGS = 256;

    private static final String DRIVER = "NVRM: ";
    private static final String XID_MARK = "NVRM: Xid";
    private static final String SWITCH = "nvidia-nvswitch";
    private static final String SLOT = "(\\p{XDigit}{4,8}:\\p{XDigit}{2}:\\p{XDigit}{2})";
    private static final String ADDRESS = SLOT + "\\.[0-7]";
    private static final Pattern HEADER = Pattern.compile("([0-9]{1,4}),([0-9]{1,18}),[0-9]{1,20},[^;]+;");

    /** The driver may continue a line of its own. A line about a process that is named like the driver has a [PID]. */
    private static final Pattern XID = Pattern.compile("(?:NVRM: [^\\[]*?)??NVRM: Xid \\((?:PCI:)?" + SLOT
            + "(?:\\.[0-7])?(?: GPU-I:[0-9]+)?(?: GPU-CI:[0-9]+)?\\): ([0-9]{1,6}),");

    private static final Pattern SXID =
            Pattern.compile(SWITCH + "[0-9]+: SXid \\(PCI:" + ADDRESS + "\\): ([0-9]{1,6}), (Fatal\\b)?");
    private static final Pattern LOST =
            Pattern.compile("NVRM: GPU (?:at )?" + ADDRESS + "(?:: GPU)? has fallen off the bus");
    private static final Pattern NOT_INITIALIZED =
            Pattern.compile("NVRM: GPU " + ADDRESS + ": (?:RmInitAdapter|rm_init_adapter) failed");
    private static final Pattern NAMED = Pattern.compile("NVRM: The NVIDIA GPU " + ADDRESS);
    private static final String NOT_RESPONDING = "NVRM: fallen off the bus and is not responding to commands";
    private static final int LINES_OF_NOT_RESPONDING = 3;

    /** In the order of their latest records. */
    private final Map<Finding, Long> latest = new LinkedHashMap<>();

    private long skipped;
    private long lastSequence = -1;
    private @Nullable KernelFindings findings = KernelFindings.NONE;

    /** The GPU that a message of several lines is about. Each line may be a record of its own. */
    private @Nullable PciAddress named;

    private long namedAt;

    /** Takes one line without its line break. Returns true if it has a fault, or a finding that the log did not have before. */
    public boolean accept(String line) {
        // The lines that follow a record and begin with a space are its metadata.
        if (line.isEmpty() || line.charAt(0) == ' ') {
            return false;
        }
        var header = HEADER.matcher(line);
        if (line.length() > MAX_RECORD_LENGTH || !header.lookingAt()) {
            skip();
            return false;
        }
        long sequence = Long.parseLong(header.group(2));
        if (!isFromKernel(Integer.parseInt(header.group(1))) || sequence <= lastSequence) {
            return false;
        }
        try {
            var finding = find(line.substring(header.end()), sequence);
            return finding.isPresent() && add(finding.get(), sequence);
        } catch (IllegalArgumentException invalidAddress) {
            skip();
            return false;
        }
    }

    /** Counts a record that could not be read. */
    public void skip() {
        skipped++;
        findings = null;
    }

    public KernelFindings findings() {
        if (findings == null) {
            var logged = latest.entrySet().stream().map(it -> new HealthReading.Numbered(it.getKey(), it.getValue()));
            findings = new KernelFindings(logged.toList(), skipped, null);
        }
        return findings;
    }

    /** The kernel gives another facility to whatever a process writes, even if that asks for facility 0. */
    private static boolean isFromKernel(int priority) {
        return priority >> 3 == 0;
    }

    private Optional<Finding> find(String text, long sequence) {
        if (text.contains(XID_MARK)) {
            var xid = XID.matcher(text);
            if (xid.lookingAt()) {
                return Optional.of(
                        XidCatalog.finding(address(xid), Integer.parseInt(xid.group(2)), text.substring(xid.end())));
            }
            skip();
            return Optional.empty();
        }
        if (text.startsWith(SWITCH) && text.contains("SXid")) {
            return switchError(text);
        }
        return text.startsWith(DRIVER) ? driverMessage(text, sequence) : Optional.empty();
    }

    /** One error is several records, and only one of them says whether it is fatal. */
    private Optional<Finding> switchError(String text) {
        var sxid = SXID.matcher(text);
        if (!sxid.lookingAt()) {
            skip();
            return Optional.empty();
        }
        var code = String.valueOf(Integer.parseInt(sxid.group(2)));
        return Optional.of(
                sxid.group(3) != null
                        ? Finding.of(
                                address(sxid),
                                Fault.Origin.SXID,
                                code,
                                FaultClass.REBOOT,
                                "an NVSwitch had a fatal error")
                        : Finding.of(
                                address(sxid),
                                Fault.Origin.SXID,
                                code,
                                FaultClass.IGNORE,
                                "an NVSwitch reported an error"));
    }

    private Optional<Finding> driverMessage(String text, long sequence) {
        var lost = LOST.matcher(text);
        if (lost.lookingAt()) {
            return Optional.of(lost(address(lost)));
        }
        var failed = NOT_INITIALIZED.matcher(text);
        if (failed.lookingAt()) {
            return Optional.of(Finding.of(
                    address(failed),
                    Fault.Origin.KERNEL_LOG,
                    "RmInitAdapterFailed",
                    FaultClass.REBOOT,
                    "the driver could not initialize the GPU"));
        }
        var first = NAMED.matcher(text);
        if (first.lookingAt()) {
            named = address(first);
            namedAt = sequence;
        }
        boolean ends = text.startsWith(NOT_RESPONDING) || (namedAt == sequence && text.contains(NOT_RESPONDING));
        return named != null && ends && sequence - namedAt < LINES_OF_NOT_RESPONDING
                ? Optional.of(lost(named))
                : Optional.empty();
    }

    private static Finding lost(PciAddress gpu) {
        return Finding.of(
                gpu, Fault.Origin.KERNEL_LOG, "FellOffTheBus", FaultClass.REBOOT, "the GPU has fallen off the bus");
    }

    /** An Xid names no function. GPUs and NVSwitches are function 0. */
    private static PciAddress address(Matcher message) {
        return PciAddress.parse(message.group(1) + ".0");
    }

    /** When the collection is full, the oldest finding that needs no action makes room. */
    private boolean add(Finding finding, long sequence) {
        boolean isNew = latest.remove(finding) == null;
        latest.put(finding, sequence);
        if (latest.size() > MAX_FINDINGS) {
            var harmless = latest.keySet().stream().filter(it -> it.faultClass() == FaultClass.IGNORE);
            latest.remove(harmless.findFirst().orElse(latest.keySet().iterator().next()));
        }
        lastSequence = sequence;
        findings = null;
        return isNew || finding.faultClass() != FaultClass.IGNORE;
    }
}
