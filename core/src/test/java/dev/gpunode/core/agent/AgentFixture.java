package dev.gpunode.core.agent;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.cluster.NodeChange;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.Containerd;
import dev.gpunode.core.host.ContainerdConfig;
import dev.gpunode.core.host.DeviceFiles;
import dev.gpunode.core.host.DeviceUsage;
import dev.gpunode.core.host.DriverContainer;
import dev.gpunode.core.host.DriverSupport;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.HostProcess;
import dev.gpunode.core.host.Installed;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.RuntimeSettings;
import dev.gpunode.core.host.Runtimes;
import dev.gpunode.core.host.Vfio;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.plan.HostWrite;
import io.fabric8.kubernetes.api.model.Taint;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Facts for one decision, which a test edits field by field. It starts as a node whose two GPUs serve containers. */
final class AgentFixture {
    static final Instant START = Instant.parse("2026-01-01T00:00:00Z");
    static final PciAddress GPU = PciAddress.parse("0000:41:00.0");
    static final PciAddress OTHER = PciAddress.parse("0000:81:00.0");
    static final DeviceId MODEL = DeviceId.parse("10de:1eb1");
    static final String LABEL = DeployLabels.PREFIX + "dcgm";

    Instant now = START;
    String bootId = "boot-1";
    List<String> unknownInSpec = List.of();
    final Map<PciAddress, String> drivers = new TreeMap<>(Map.of(GPU, "nvidia", OTHER, "nvidia"));
    final Map<PciAddress, String> overrides = new HashMap<>();
    final Map<String, String> labels = new HashMap<>(Map.of(LABEL, "custom"));
    final Map<String, String> annotations = new HashMap<>();
    final List<HostProcess> processes = new ArrayList<>();
    final List<PodView> pods = new ArrayList<>();
    final List<HostWrite> written = new ArrayList<>();
    final Map<HostWrite, Writes.Result> tried = new HashMap<>();
    Predicate<HostWrite> fails = write -> false;
    final Map<String, String> markers = new HashMap<>();
    /** What the validator's check makes of the addresses of the GPUs on nvidia. Null keeps it from ending. */
    Function<String, OperandPod.Check> check = gpus -> new OperandPod.Check(0, "boot " + bootId + "\n" + gpus);

    private OperandPod.Check checked;
    Writes.InFlight inFlight;
    Assignment assignment;
    Grant grant;
    String taint;
    String checkpoint;
    AgentReport report;

    AgentFixture() {
        assign(Workload.CONTAINER);
        settle();
    }

    void assign(Workload workload) {
        var policy = """
                apiVersion: gpunode.dev/v1alpha1
                kind: GpuNodePolicy
                metadata: {name: p}
                spec:
                  nodeSelector: {allNodes: true}
                  workload: %s
                  passthrough: {hostDriver: TakeOver}
                  devicePlugin: {source: None}
                  sandboxDevicePlugin: {source: None}
                  featureDiscovery: {source: None}
                """.formatted(workload == Workload.CONTAINER ? "Container" : "Passthrough");
        assignment = Assignment.of(
                "p", PolicyFile.parse(policy.getBytes(StandardCharsets.UTF_8)).getSpec());
    }

    /** Asks for passthrough, and answers the agent's request as the operator would. */
    AgentFixture granted() {
        assign(Workload.PASSTHROUGH);
        taint = "grant-" + now.getEpochSecond();
        grant = new Grant(taint, "p", settle().request(), now, true);
        return this;
    }

    Optional<Journal> journal() {
        return Journal.read(annotations.get(WellKnownKeys.JOURNAL)).readable();
    }

    Observation observed() {
        var taints = Stream.ofNullable(taint)
                .map(id -> new Taint("NoSchedule", WellKnownKeys.TRANSITION_TAINT, null, id))
                .toList();
        var node = new NodeView(
                "n", "uid", "1", Map.copyOf(labels), Map.copyOf(annotations), taints, bootId, true, "", Map.of());
        var functions = drivers.keySet().stream().map(this::function).toList();
        var host = new Host(
                bootId,
                functions,
                Set.of("nvidia", "vfio-pci"),
                Map.of(),
                true,
                "580.82.07",
                new Installed(
                        null,
                        null,
                        "/",
                        false,
                        true,
                        false,
                        null,
                        new Runtimes(
                                new Containerd(
                                        Containerd.Distribution.PLAIN,
                                        "/config",
                                        "/socket",
                                        new ContainerdConfig(List.of(new ContainerdConfig.File(
                                                1,
                                                false,
                                                List.of(),
                                                List.of(),
                                                Map.of("cri", new RuntimeSettings(Map.of("nvidia", ""), null, null))))),
                                        null,
                                        null,
                                        false),
                                Runtimes.Other.ABSENT,
                                Runtimes.Other.ABSENT),
                        new DriverSupport(false, List.of(), null, List.of())),
                DriverContainer.NONE,
                Map.copyOf(markers),
                DeviceFiles.COMPLETE,
                new Host.Console(null, List.of()),
                Map.of(),
                Map.of());
        return new Observation(
                now,
                UUID.randomUUID().toString(),
                node,
                new GpuNodeSpec("p", assignment, grant, null),
                unknownInSpec,
                report,
                withValidator(),
                AgentCheckpoint.read(checkpoint),
                host,
                null,
                new Writes(inFlight, tried, null));
    }

    /** Its pod follows its label at once, and runs the check when the marker is there. */
    private List<PodView> withValidator() {
        var revision = labels.get(OperandKind.VALIDATOR.revisionLabel());
        if (revision == null) {
            checked = null;
            return pods;
        }
        if (checked == null && markers.containsKey("runtime-ready")) {
            checked = check.apply(drivers.keySet().stream()
                    .filter(gpu -> "nvidia".equals(drivers.get(gpu)))
                    .map(PciAddress::toString)
                    .collect(Collectors.joining("\n")));
        }
        boolean passed = checked != null && checked.exitCode() == 0;
        var state = new OperandPod(
                OperandKind.VALIDATOR, revision, passed, checked == null || passed ? 0 : 3, null, START, null, checked);
        return Stream.concat(
                        pods.stream(),
                        Stream.of(new PodView(
                                "gpunode",
                                "validator",
                                "validator",
                                PodView.Use.NONE,
                                Set.of(),
                                false,
                                false,
                                List.of(),
                                state)))
                .toList();
    }

    /** As the kubelet does when it starts the validator's pod again. */
    void checkAgain() {
        checked = null;
    }

    Decision decide() {
        var observed = observed();
        var decision = AgentStateMachine.decide(observed);
        return decision instanceof Decision.Inspect
                ? AgentStateMachine.decide(observed.with(new DeviceUsage(processes, 0, overrides, Map.of(), Map.of())))
                : decision;
    }

    /** Carries out decisions until one is only a report. */
    AgentReport settle() {
        until(Decision.Report.class::isInstance);
        report = ((Decision.Report) decide()).report();
        return report;
    }

    /** Settles again and again, with time passing, as through a series of retries. */
    AgentReport settleOverTime() {
        for (int i = 0; i < 10; i++) {
            settle();
            now = now.plusSeconds(2);
        }
        return settle();
    }

    /** Stops just before the first decision that is wanted. */
    AgentFixture until(Predicate<Decision> wanted) {
        for (int i = 0; i < 200; i++) {
            var decision = decide();
            if (wanted.test(decision)) {
                return this;
            }
            carryOut(decision);
        }
        throw new AssertionError("never got there; last decision: " + decide());
    }

    void reboot() {
        bootId += "+";
        markers.clear();
        drivers.replaceAll((address, driver) -> "nvidia");
        overrides.clear();
        tried.clear();
        inFlight = null;
    }

    private PciFunction function(PciAddress address) {
        var driver = drivers.get(address);
        var nodes = "nvidia".equals(driver) ? Set.of("/dev/nvidia" + (address.equals(GPU) ? 0 : 1)) : Set.<String>of();
        return new PciFunction(
                address, MODEL, 0x030000, driver, null, Vfio.MODULE, address.bus(), true, false, 0, nodes, null);
    }

    private void carryOut(Decision decision) {
        if (decision instanceof Decision.Save save) {
            checkpoint = save.checkpoint().write();
        } else if (decision instanceof Decision.Patch patch) {
            apply(patch.change());
        } else if (decision instanceof Decision.Restore restore) {
            apply(restore.change());
        } else if (decision instanceof Decision.Mark mark) {
            markers.compute(mark.name(), (name, old) -> mark.text());
        } else if (decision instanceof Decision.Write write) {
            write(write.write());
        }
    }

    private void apply(NodeChange change) {
        change.labels().forEach((key, value) -> labels.compute(key, (k, old) -> value.orElse(null)));
        change.annotations().forEach((key, value) -> annotations.compute(key, (k, old) -> value.orElse(null)));
        tried.clear();
    }

    private void write(HostWrite write) {
        written.add(write);
        tried.put(write, new Writes.Result(now, fails.test(write) ? "Input/output error" : null, false));
        if (fails.test(write)) {
            return;
        }
        if (write instanceof HostWrite.SetOverride set) {
            overrides.compute(set.address(), (address, old) -> set.driver());
        } else if (write instanceof HostWrite.Unbind unbind) {
            drivers.put(unbind.address(), null);
        } else if (write instanceof HostWrite.Bind bind) {
            drivers.put(bind.address(), bind.driver());
        } else if (write instanceof HostWrite.Switch turn) {
            processes.removeIf(process -> turn.user().name().equals(process.unit()));
        }
    }
}
