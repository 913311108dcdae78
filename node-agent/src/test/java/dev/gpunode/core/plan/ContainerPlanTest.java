package dev.gpunode.core.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.agent.host.HostReader;
import dev.gpunode.agent.host.HostTree;
import dev.gpunode.agent.host.MountedFiles;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.policy.Source;
import dev.gpunode.core.cluster.DeviceRequests;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.cluster.ResourceNames;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.core.operand.Operand;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Plans against still pictures of hosts, through the real readers. */
class ContainerPlanTest {
    private static final String FIRST = "0000:41:00.0";
    private static final String SECOND = "0000:81:00.0";
    private static final String MANAGED = "driver: {version: 580.126.20}";
    private static final String SPLIT =
            "passthrough: {hostDriver: TakeOver}\ngpus: [{match: {indexes: [1]}, workload: Passthrough}]";

    @TempDir
    Path root;

    private HostTree host;
    private String runtime = "containerd://1.7.22";
    private final List<PodView> pods = new ArrayList<>();

    @BeforeEach
    void twoUnboundGpus() {
        host = new HostTree(root)
                .device(FIRST, "10de:2330", "030200", null, 14)
                .device(SECOND, "10de:2330", "030200", null, 28)
                .file("proc/sys/kernel/osrelease", "5.14.0-503")
                .file("etc/os-release", "NAME=\"Rocky\"\nID=\"rocky\"\nVERSION_ID=\"9.5\"");
    }

    private void loadDriver() {
        for (var gpu : List.of(FIRST, SECOND)) {
            var minor = gpu.equals(FIRST) ? 0 : 1;
            host.device(gpu, "10de:2330", "030200", "nvidia", 14 + 14 * minor)
                    .file(
                            "proc/driver/nvidia/gpus/" + gpu + "/information",
                            "GPU UUID: \t GPU-a" + minor + "\nDevice Minor: \t " + minor);
        }
        module("nvidia", 0);
    }

    private void module(String name, int references, String... dependents) {
        host.file("sys/module/" + name + "/refcnt", String.valueOf(references));
        Stream.of(dependents).forEach(dependent -> host.file("sys/module/" + name + "/holders/" + dependent, ""));
    }

    private void installStack() {
        host.file("usr/bin/nvidia-smi", "x")
                .file("usr/bin/nvidia-ctk", "x")
                .file("usr/bin/nvidia-container-runtime", "x")
                .file(
                        "etc/containerd/config.toml",
                        "version = 2\n[plugins.'io.containerd.grpc.v1.cri'.containerd.runtimes.nvidia]");
    }

    private Plan plan(String settings) {
        var text =
                "apiVersion: gpunode.dev/v1alpha1\nkind: GpuNodePolicy\nmetadata: {name: p}\nspec:\n  nodeSelector: {allNodes: true}\n  workload: Container\n";
        var spec = PolicyFile.parse((text + settings.indent(2)).getBytes(StandardCharsets.UTF_8))
                .getSpec();
        var reader = new HostReader(new MountedFiles(root));
        var facts = reader.read(spec.hostPaths());
        return new Planner(
                        "node n",
                        facts,
                        reader.inspect(facts, spec.hostPaths()),
                        LastAppliedState.NONE,
                        new NodeClusterState(Map.of(), pods, runtime, List.of()))
                .toReach(Assignment.of("p", spec));
    }

    private Plan.Change change(String settings) {
        var plan = plan(settings);
        assertThat(plan).isInstanceOf(Plan.Change.class);
        return (Plan.Change) plan;
    }

    private List<String> hostSteps(String settings) {
        return change(settings).route().steps().stream()
                .filter(Step::isOnHost)
                .map(Step::describe)
                .toList();
    }

    private StatusReason blocker(String settings) {
        return ((Plan.Blocked) plan(settings)).blockers().get(0);
    }

    @Test
    void aHostStackIsUsedUntouchedWithCdiOnlyWhereSpecsExist() {
        installStack();
        loadDriver();
        runtime = "containerd://2.1.0";
        host.file("run/cdi/plugin.json", "{\"kind\":\"k8s.device-plugin.nvidia.com/gpu\"}");
        assertThat(hostSteps("")).isEmpty();
        assertThat(change("").target().stack())
                .extracting(
                        ResolvedStack::driver, ResolvedStack::toolkit, ResolvedStack::cdi, ResolvedStack::runtimeClass)
                .containsExactly(Source.HOST, Source.HOST, false, true);
        host.file("etc/cdi/nvidia.yaml", "cdiVersion: 0.5.0\nkind: nvidia.com/gpu");
        assertThat(change("").target().stack())
                .extracting(ResolvedStack::cdi, ResolvedStack::runtimeClass)
                .containsExactly(true, true);
    }

    @Test
    void aHostDriverIsFoundThoughItIsNotLoaded() {
        host.file("lib/modules/5.14.0-503/modules.dep", "extra/nvidia.ko.xz: kernel/drm.ko");
        assertThat(change(MANAGED).target().stack().driver()).isEqualTo(Source.HOST);
        assertThat(hostSteps("")).containsExactly("Bind " + FIRST + " to nvidia", "Bind " + SECOND + " to nvidia");
    }

    @Test
    void aSourceThatTheHostContradictsIsRefusedByName() {
        assertThat(blocker("").reason()).isEqualTo(Reason.DRIVER_VERSION_REQUIRED);
        assertThat(blocker("driver: {source: Host}").reason()).isEqualTo(Reason.HOST_DRIVER_MISSING);
        assertThat(blocker(MANAGED + "\ntoolkit: {source: Host}").reason()).isEqualTo(Reason.HOST_TOOLKIT_MISSING);
        installStack();
        assertThat(blocker("driver: {source: Managed, version: \"1\"}").reason())
                .isEqualTo(Reason.HOST_DRIVER_PRESENT);
        assertThat(blocker("toolkit: {source: Managed}").reason()).isEqualTo(Reason.HOST_TOOLKIT_PRESENT);
    }

    @Test
    void anotherOperatorsLiveDriverIsUsedAndNeverCleared() {
        loadDriver();
        host.file("run/nvidia/nvidia-driver.pid", "77")
                .file("proc/77/comm", "nvidia-driver")
                .file("proc/77/stat", "77 (nvidia-driver) S" + " 0".repeat(30));
        assertThat(change(MANAGED).target().stack().driver()).isEqualTo(Source.EXTERNAL);
        assertThat(hostSteps(MANAGED)).isEmpty();
        assertThat(blocker("driver: {source: Managed, version: \"1\"}").reason())
                .isEqualTo(Reason.CONFLICTING_MANAGER);
    }

    @Test
    void theDriverTagFollowsTheHostAndADigestDoesNot() {
        Function<String, String> image =
                settings -> Operand.allOf(change(settings).target()).get(0).image();
        assertThat(image.apply(MANAGED)).endsWith(":580.126.20-rocky9");
        assertThat(image.apply("driver: {version: \"580\", precompiled: true}")).endsWith(":580-5.14.0-503-rocky9");
        assertThat(image.apply("driver: {version: \"sha256:" + "a".repeat(64) + "\"}"))
                .endsWith("driver@sha256:" + "a".repeat(64));
    }

    @Test
    void findsTheRuntimeOfK3sAndLeavesCdiOffWhereContainerdLacksIt() {
        runtime = "containerd://1.6.20-k3s1";
        host.file("var/lib/rancher/k3s/agent/etc/containerd/config.toml", "");
        assertThat(change(MANAGED).target().stack())
                .extracting(ResolvedStack::runtimeSocket, ResolvedStack::runtimeConfig, ResolvedStack::cdi)
                .containsExactly(
                        "/run/k3s/containerd/containerd.sock",
                        "/var/lib/rancher/k3s/agent/etc/containerd/config.toml",
                        false);
    }

    @Test
    void clearsADeadContainerInDependencyOrderBeforeTheGateOpens() {
        loadDriver();
        module("nvidia", 2, "nvidia_modeset", "nvidia_uvm");
        module("nvidia_modeset", 1, "acme_capture");
        module("nvidia_uvm", 0);
        module("acme_capture", 0);
        host.file("run/nvidia/nvidia-driver.pid", "77")
                .file("proc/77/comm", "sshd")
                .file("proc/77/stat", "77 (sshd) S" + " 0".repeat(30))
                .process(80, "nvidia-persiste", "/")
                .link("proc/80/fd/3", "/dev/nvidia0")
                .file("sys/module/firmware_class/parameters/path", "/run/nvidia/driver/lib/firmware")
                .file("proc/1/mountinfo", "40 30 0:50 / /run/nvidia/driver rw shared:9 - overlay overlay rw");
        assertThat(hostSteps(MANAGED))
                .containsExactly(
                        "StopDaemon nvidia-persiste",
                        "UnloadModule acme_capture",
                        "UnloadModule nvidia_modeset",
                        "UnloadModule nvidia_uvm",
                        "UnloadModule nvidia",
                        "Unmount /run/nvidia/driver",
                        "RemoveFile /run/nvidia/nvidia-driver.pid",
                        "ClearFirmwarePath /run/nvidia/driver/lib/firmware",
                        "OpenDriverGate /run/nvidia/driver/lib/firmware/.gpunode-gate");
        module("acme_capture", 1);
        assertThat(blocker(MANAGED).message()).contains("acme_capture", "nothing is forced");
    }

    @Test
    void makesEachLayerASlaveBeforeItUnmountsItAndTouchesNoNeighbour() {
        var lower =
                "40 30 0:50 / /run/nvidia/driver rw shared:9 - overlay overlay rw\n41 30 0:7 / /run/nvidia/driver-other rw - tmpfs tmpfs rw\n";
        Function<String, String> next = mounts -> {
            host.file("proc/1/mountinfo", mounts);
            var route = change(MANAGED).route();
            var write =
                    HostWrite.next(route.steps(), route.host(), route.usage()).orElseThrow();
            var change = (HostWrite.ChangeMount) write;
            return (change.command().contains("--make-rslave") ? "isolate " : "unmount ")
                    + change.mount().id();
        };
        var upper =
                "20 40 0:51 / /run/nvidia/driver rw - overlay overlay rw\n21 20 0:5 / /run/nvidia/driver/dev rw %s - devtmpfs udev rw";
        assertThat(next.apply(lower + upper.formatted("shared:2"))).isEqualTo("isolate 20");
        assertThat(next.apply(lower + upper.formatted("master:2"))).isEqualTo("unmount 20");
        assertThat(next.apply(lower.strip())).isEqualTo("isolate 40");
    }

    @Test
    void endsNoDaemonOfAnotherPod() {
        var uid = "11111111-2222-3333-4444-555555555555";
        pods.add(new PodView("ns", "compute-domain", uid, PodView.Use.NONE, Set.of(), false, false, List.of(), null));
        loadDriver();
        host.file("run/nvidia/nvidia-driver.state", "x")
                .process(80, "nvidia-imex", "/kubepods/pod" + uid)
                .link("proc/80/fd/3", "/dev/nvidiactl");
        assertThat(blocker(MANAGED).message()).contains("ns/compute-domain");
    }

    @Test
    void leavesAFirmwarePathThatIsNotItsOwn() {
        host.file("sys/module/firmware_class/parameters/path", "/opt/firmware");
        assertThat(hostSteps(MANAGED)).noneMatch(step -> step.startsWith("ClearFirmwarePath"));
    }

    @Test
    void takesNouveauOffBeforeAManagedDriverStarts() {
        host.device(FIRST, "10de:2330", "030200", "nouveau", 14);
        module("nouveau", 0);
        assertThat(hostSteps(MANAGED)).startsWith("Unbind " + FIRST, "UnloadModule nouveau");
    }

    @Test
    void sparesOnlyPodsThatAreKnownToBeOnGpusThatStay() {
        installStack();
        loadDriver();
        Stream.of("stays", "moves", "unlisted", "mig")
                .forEach(name -> pods.add(
                        new PodView("ns", name, name, PodView.Use.GPU_POD, Set.of(), false, false, List.of(), null)));
        var entry = "{\"PodUID\":\"%s\",\"ResourceName\":\"nvidia.com/gpu\",\"DeviceIDs\":{\"0\":[\"%s\"]}}";
        var checkpoint = "var/lib/kubelet/device-plugins/kubelet_internal_checkpoint";
        host.file(
                checkpoint,
                "{\"Data\":{\"PodDeviceEntries\":["
                        + String.join(
                                ",",
                                entry.formatted("stays", "GPU-a0::3"),
                                entry.formatted("moves", "GPU-a1"),
                                entry.formatted("mig", "MIG-b"))
                        + "]}}");
        var request = new DisruptionScope(change(SPLIT).route()).request("r");
        assertThat(request.gpus()).containsExactly(PciAddress.parse(SECOND));
        assertThat(request.spared()).containsExactly("stays");
        host.file(checkpoint, "{\"Data\":");
        assertThat(new DisruptionScope(change(SPLIT).route()).request("r").spared())
                .isEmpty();
    }

    /** A pod that has one device of each resource, given as "resource=id". Returns its entries in the checkpoint. */
    private Stream<String> given(String name, String kubeletUid, PodView.Use use, String... devices) {
        var ids = Stream.of(devices).map(device -> device.split("=")).collect(Collectors.toMap(d -> d[0], d -> d[1]));
        var asked = ids.keySet().stream().filter(ResourceNames::mayBeGpu).collect(Collectors.toSet());
        var requests = new DeviceRequests(asked, DeviceRequests.Claims.NO_GPU);
        pods.add(new PodView(
                "ns", name, name, kubeletUid, use, requests, Set.of(), false, false, List.of(), null, Map.of()));
        return ids.entrySet().stream()
                .map(id -> "{\"PodUID\":\"%s\",\"ResourceName\":\"%s\",\"DeviceIDs\":{\"-1\":[\"%s\"]}}"
                        .formatted(kubeletUid, id.getKey(), id.getValue()));
    }

    @Test
    void concernsExactlyTheUsersOfTheGpusThatMove() {
        installStack();
        loadDriver();
        var hash = "0123456789abcdef0123456789abcdef";
        var entries = Stream.of(
                        given("rdma", "a", PodView.Use.GPU_POD, "nvidia.com/gpu=GPU-a0", "rdma/hca=28"),
                        given("own-rdma", "b", PodView.Use.GPU_POD, "nvidia.com/gpu=GPU-a0", "example.com/hca=28"),
                        given("nic-vm", "c", PodView.Use.VIRTUAL_MACHINE, "nvidia.com/sriov=0000:03:00.2"),
                        given("disk-vm", "d", PodView.Use.VIRTUAL_MACHINE, "example.com/nvme=77"),
                        given("static-stays", "e", PodView.Use.GPU_POD, "nvidia.com/gpu=GPU-a0"),
                        given("renamed-stays", "f", PodView.Use.NONE, "example.com/card=GPU-a0"),
                        given("renamed-moves", hash, PodView.Use.NONE, "example.com/card=GPU-a1"),
                        given("moves", "g", PodView.Use.GPU_POD, "nvidia.com/gpu=GPU-a1", "rdma/hca=1"))
                .flatMap(Function.identity())
                .collect(Collectors.joining(","));
        host.file(
                        "var/lib/kubelet/device-plugins/kubelet_internal_checkpoint",
                        "{\"Data\":{\"PodDeviceEntries\":[" + entries + "]}}")
                .process(80, "train", "/kubepods/pod" + hash)
                .link("proc/80/fd/3", "/dev/nvidia1");
        var route = change(SPLIT).route();
        var scope = new DisruptionScope(route);
        assertThat(pods)
                .filteredOn(pod -> pod.isInScopeOf(scope.request("r")))
                .extracting(PodView::name)
                .containsExactly("renamed-moves", "moves");
        assertThat(scope.podsAtRisk()).extracting(PodView::name).containsExactly("renamed-moves", "moves");
        assertThat(GpuClients.of(route).finding("n").orElseThrow().message()).contains("pod ns/renamed-moves");
    }

    @Test
    void refusesToSplitAnNvSwitchBoard() {
        installStack();
        host.device("0000:c1:00.0", "10de:22a3", "068000", null, 40);
        assertThat(blocker(SPLIT)).extracting(StatusReason::reason).isEqualTo(Reason.UNSUPPORTED_PROFILE);
        assertThat(blocker(SPLIT).message()).contains("NVSwitch", SECOND);
    }
}
