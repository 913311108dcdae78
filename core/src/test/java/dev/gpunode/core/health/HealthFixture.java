package dev.gpunode.core.health;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.Fault.Origin;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.HealthSettings;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.PastTransition.Outcome;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.TestNode;
import dev.gpunode.core.TestTargets;
import dev.gpunode.core.host.TestHost;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.journal.Maintenance;
import dev.gpunode.core.journal.Progress;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** A host with two GPUs that serve containers, and the health that is stored for it. */
abstract class HealthFixture {
    static final String ADDRESS = "0000:41:00.0";
    static final PciAddress GPU = PciAddress.parse(ADDRESS);
    static final PciAddress OTHER = PciAddress.parse("0000:81:00.0");
    static final PciAddress SWITCH = PciAddress.parse("0000:c1:00.0");
    static final String MODEL = "10de:1eb1";

    final TestHost host =
            new TestHost().withHostStack().gpu(ADDRESS, MODEL, "nvidia").gpu(OTHER.toString(), MODEL, "nvidia");
    final List<HealthReading.Numbered> logged = new ArrayList<>();
    final Map<Finding, Long> counted = new HashMap<>();
    final List<Finding> present = new ArrayList<>();
    final Set<Finding.Key> absent = new HashSet<>();
    Instant now = TestNode.NOW;
    HealthSettings settings = HealthSettings.DEFAULT;
    ResolvedTarget applied = target(Workload.CONTAINER);
    Journal journal;
    PastTransition ended;
    String clearRequest;
    boolean linked;
    HealthState state = HealthState.rebuild(HealthReport.BLANK, host.bootId, null);

    private int journals;

    static ResolvedTarget target(Workload workload) {
        var cards = Stream.of(GPU, OTHER)
                .map(gpu -> ResolvedTarget.Card.fromPolicy(gpu, DeviceId.parse(MODEL), workload, List.of()));
        return ResolvedTarget.draft(Assignment.of("p", TestTargets.spec("priority: 0")), cards.toList(), null);
    }

    static Finding finding(PciAddress device, Origin source, String code, FaultClass faultClass) {
        return Finding.of(device, source, code, faultClass, "a test");
    }

    void policy(String fields) {
        settings = HealthSettings.of(TestTargets.policy(fields), false);
    }

    void log(Finding finding) {
        logged.add(new HealthReading.Numbered(finding, logged.size()));
    }

    /** Logs an Xid, and applies the reading. */
    HealthState xid(PciAddress gpu, int code, FaultClass faultClass) {
        log(finding(gpu, Origin.XID, String.valueOf(code), faultClass));
        return update();
    }

    HealthReading reading() {
        var counters = counted.entrySet().stream()
                .map(it -> new HealthReading.Numbered(it.getKey(), it.getValue()))
                .toList();
        return new HealthReading(
                List.copyOf(logged),
                counters,
                List.copyOf(present),
                Set.copyOf(absent),
                0,
                null,
                null,
                Map.of(GPU, linked, OTHER, linked),
                false);
    }

    /** Applies the reading, and checks that applying it again would change nothing. */
    HealthState update() {
        var tracker = new FaultTracker(host.build(), reading(), settings, journal, ended, clearRequest, now);
        state = tracker.update(state);
        assertThat(tracker.update(state)).as("the same reading again").isEqualTo(state);
        return state;
    }

    List<String> faults() {
        return state.faults().stream().map(Fault::code).toList();
    }

    List<String> notices() {
        return state.notices().stream().map(Fault::code).toList();
    }

    void boot() {
        host.bootId += "+";
        logged.clear();
        counted.clear();
    }

    /** Opens a journal that is not acting yet. */
    void open(Maintenance maintenance, PciAddress... scope) {
        var progress = Progress.start(host.bootId, now.plusSeconds(1200));
        journal = new Journal(
                "j" + ++journals,
                "g",
                Map.of(),
                applied,
                applied,
                List.of(),
                List.of(),
                now,
                false,
                progress,
                List.of(scope),
                maintenance,
                null);
        ended = null;
    }

    void begin(Maintenance maintenance) {
        open(maintenance, maintenance.resets().toArray(PciAddress[]::new));
        journal = journal.asActing();
        update();
    }

    /** Carries out the reset or the reboot of the open journal. */
    void perform() {
        if (journal.purpose().reboots()) {
            boot();
        }
        journal = journal.withMaintenanceDone();
        update();
    }

    /** Ends the journal, and closes it. A null cause is a success. */
    void end(String cause) {
        var outcome = cause == null ? Outcome.SUCCEEDED : Outcome.FAILED;
        ended = new PastTransition(
                journal.id(), "g", applied.revision(), outcome, host.bootId, now, cause, journal.purpose());
        update();
        journal = null;
        ended = null;
        update();
    }

    void complete(Maintenance maintenance) {
        begin(maintenance);
        perform();
        end(null);
    }

    static Maintenance resetOf(PciAddress gpu) {
        return Maintenance.reset(List.of(gpu), List.of(gpu));
    }

    static Maintenance rebootFor(PciAddress... devices) {
        return Maintenance.reboot(Purpose.REBOOT_TO_REPAIR, List.of(devices), null);
    }
}
