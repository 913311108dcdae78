package dev.gpunode.lab.sweep;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.lab.simulator.host.Allocatable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;

/** How the kernel, the kubelet and the Node differ from what the admin asked for. */
record Shortfall(World world) {
    Optional<String> afterLeaving(SimNode node) {
        // A policy does not wait for a Node that has been deleted.
        if (!world.restores || (node.recreated && of(node, world.target).isEmpty())) {
            return of(node, world.target);
        }
        var left = Stream.concat(node.object().labels().keySet().stream(), node.host.files().keySet().stream())
                .filter(name -> !name.equals(WellKnownKeys.AGENT_LABEL)
                        && (name.contains("gpunode") || name.startsWith("run/nvidia")))
                .filter(name -> !(name.equals(AgentCheckpoint.PATH) && recordsOnlyFaults(node)))
                .toList();
        return of(node, world.fleet.hasOwnDriver() ? Target.FOUND_ON_DRIVER : Target.FOUND_BARE)
                .or(() -> Optional.of("it still has " + left)
                        .filter(words -> !left.isEmpty() && world.cluster.policies.isEmpty()));
    }

    /** Only the GpuNode tells that a host was restored. Once that is deleted, the agent records faults as on any node without a policy. */
    private static boolean recordsOnlyFaults(SimNode node) {
        return node.recreated
                && Safety.checkpoint(node)
                        .filter(stored -> stored.health() != null
                                && stored.applied() == null
                                && stored.history().isEmpty()
                                && stored.firstSeen().isEmpty())
                        .isPresent();
    }

    /** The first difference, if there is one. */
    Optional<String> of(SimNode node, Target target) {
        var object = node.object();
        var host = node.host.summary();
        var wrong = new ArrayList<String>();
        expect(wrong, "its GPUs", GpuStates.of(host), target.gpus);
        for (int i = 0; i < Fleet.GPUS.size(); i++) {
            var audio = Fleet.GPUS.get(i).replace(".0", ".1");
            if (host.drivers().containsKey(audio)) {
                expect(
                        wrong,
                        "whether a GPU's audio function is on VFIO",
                        "vfio-pci".equals(host.drivers().get(audio)),
                        target.gpus.get(i).equals("vfio-pci"));
            }
        }
        if (!world.fleet.hasOwnDriver()) {
            expect(wrong, "its driver", host.driverVersion(), target.version);
            expect(
                    wrong,
                    "its driver roots",
                    Collections.frequency(host.mounts(), "/run/nvidia/driver"),
                    target.version == null ? 0 : 1);
        } else if (target.gpus.stream().anyMatch(gpu -> gpu.startsWith("nvidia"))) {
            expect(
                    wrong,
                    "whether its persistence daemon runs",
                    host.services().contains("nvidia-persistenced.service"),
                    true);
        }
        expect(
                wrong,
                "whether the host has its own mounts",
                host.mounts().containsAll(List.of("/dev/pts", "/sys/fs/cgroup")),
                true);
        var offers = new TreeMap<String, Long>();
        node.kubelet.devices.present().stream()
                .filter(unit -> !target.name().startsWith("FOUND"))
                .filter(unit -> unit.kind() != Allocatable.Kind.GPU_IN_MIG_MODE
                        && (unit.kind().isForVirtualMachines()
                                || !(target.usesDra()
                                        || node.hasSwitchedOff(OperandKind.DEVICE_PLUGIN)
                                        || target.name().contains("VGPU"))))
                .forEach(unit -> offers.merge(
                        target.features.advertisedName(unit.resource()), (long) target.features.replicas(), Long::sum));
        expect(wrong, "what it advertises", object.gpuResources(), offers);
        expectSlice(wrong, node, target);
        expect(
                wrong,
                "its driver's files, parameters and GPUDirect modules",
                Features.driverStateOf(host),
                target.features.driverState());
        expect(
                wrong,
                "whether an MPS control daemon runs",
                world.cluster.podFacts(node.name).stream()
                        .anyMatch(pod -> pod.runs(OperandKind.MPS_CONTROL_DAEMON)
                                && pod.operand().ready()),
                target.features.mps());
        if (!target.features.mps()) {
            expect(wrong, "its GPUs that take only one process", host.exclusiveGpus(), List.of());
        }
        if (wrong.isEmpty()) {
            expect(
                    wrong,
                    "its GPU labels",
                    GpuLabelRules.on(object),
                    awaitsItsFirstLabels(node) ? Map.of() : GpuLabelRules.expected(node, target));
        }
        if (target.isForContainers()) {
            expect(
                    wrong,
                    "whether a container has seen its GPUs in this boot",
                    world.harm.isValidated(node, node.host.bootId()),
                    true);
        }
        expectNoTraceOfATransition(wrong, node, target);
        return wrong.stream().findFirst();
    }

    /** A first setup does not wait for its DaemonSets. If that of GPU Feature Discovery is refused, the node has lost no label. */
    private boolean awaitsItsFirstLabels(SimNode node) {
        return world.refusesDaemonSets
                && world.gpuLabels.hasNeverBeenDescribed(node)
                && !new Verdict(world).isReady(node);
    }

    private void expectSlice(List<String> wrong, SimNode node, Target target) {
        var usable = node.kubelet.devices.present().stream()
                .filter(unit -> target.usesDra()
                        && unit.kind() != Allocatable.Kind.GPU_IN_MIG_MODE
                        && !unit.kind().isForVirtualMachines());
        expect(
                wrong,
                "its ResourceSlice",
                node.claims.published().stream()
                        .map(device -> device.device().id())
                        .sorted()
                        .toList(),
                usable.map(Allocatable::id).sorted().toList());
        expect(
                wrong,
                "whether pods can claim its GPUs",
                node.kubelet.devices.manager.dra().hasPlugin() && world.cluster.dra.hasDeviceClasses,
                target.usesDra());
        expect(wrong, "whether a claim check runs", node.kubelet.runs(OperandKind.CLAIM_CHECK), false);
    }

    private void expectNoTraceOfATransition(List<String> wrong, SimNode node, Target target) {
        var object = node.object();
        var labels = new TreeMap<>(object.labels());
        labels.keySet().removeIf(key -> !key.startsWith(DeployLabels.PREFIX));
        var wished = new TreeMap<>(node.wishes);
        wished.keySet()
                .removeIf(key ->
                        !labels.containsKey(key) && wished.get(key).equals("true") && world.safety.created(node, key));
        OperandKind.revisionsIn(object.labels())
                .keySet()
                .forEach(kind -> wished.putIfAbsent(kind.deployLabel(), "true"));
        if (target.usesDra()) {
            // The label stays for the next check, and selects no pod without a revision label.
            labels.remove(OperandKind.CLAIM_CHECK.deployLabel(), "true");
        }
        expect(wrong, "its labels", labels, wished);
        expect(wrong, "its taint", object.taintedBy(), Optional.empty());
        expect(
                wrong,
                "its grant",
                Optional.ofNullable(world.cluster.gpuNodes.get(node.name))
                        .map(gpuNode -> gpuNode.getSpec().grant()),
                Optional.empty());
        expect(
                wrong,
                "what is left of its annotations",
                Stream.of(WellKnownKeys.JOURNAL, WellKnownKeys.SCALE_DOWN_DISABLED, WellKnownKeys.SCALE_DOWN_WAS)
                        .filter(object.annotations()::containsKey)
                        .toList(),
                List.of());
    }

    private static void expect(List<String> wrong, String subject, Object found, Object wanted) {
        if (!Objects.equals(found, wanted)) {
            wrong.add(subject + ": " + found + ", not " + wanted);
        }
    }
}
