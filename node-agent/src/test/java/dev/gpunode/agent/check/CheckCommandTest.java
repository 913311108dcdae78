package dev.gpunode.agent.check;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.agent.AgentCommand;
import dev.gpunode.agent.host.HostTree;
import dev.gpunode.runtime.Program;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class CheckCommandTest {
    private static final String GPU = "0000:41:00.0";
    private static final String DEVICE = "sys/bus/pci/devices/" + GPU + "/";
    private static final String POLICY = """
            apiVersion: gpunode.dev/v1alpha1
            kind: GpuNodePolicy
            metadata: {name: p}
            spec:
              nodeSelector: {allNodes: true}
              workload: Passthrough
            """;
    private static final String TAKE_OVER = POLICY + "  passthrough: {hostDriver: TakeOver}\n";

    @TempDir
    Path directory;

    private HostTree host;

    private record Run(int status, String out, String err) {
        JsonNode json() {
            try {
                return new ObjectMapper().readTree(out);
            } catch (JsonProcessingException e) {
                throw new AssertionError(out, e);
            }
        }

        List<String> steps() {
            assertThat(status).as(out + err).isZero();
            return json().path("steps")
                    .valueStream()
                    .map(step -> step.valueStream().map(JsonNode::asText).collect(Collectors.joining(" ")))
                    .toList();
        }

        void isBlockedBy(String reason, String... words) {
            assertThat(status).as(out + err).isEqualTo(3);
            assertThat(json().path("steps")).isEmpty();
            assertThat(json().at("/blockers/0/reason").asText()).isEqualTo(reason);
            assertThat(json().at("/blockers/0/message").asText()).contains(words);
        }

        void isRefused(int expected, String... words) {
            assertThat(status).as(out + err).isEqualTo(expected);
            assertThat(out).isEmpty();
            assertThat(err).hasLineCount(1).contains(words);
        }
    }

    @BeforeEach
    void oneCardOnNouveau() {
        host = new HostTree(directory.resolve("host"))
                .device(GPU, "10de:1eb1", "030000", "nouveau", 14)
                .device("0000:41:00.1", "10de:10f8", "040300", "snd_hda_intel", 14)
                .device("0000:40:01.1", "1022:1483", "060400", "pcieport", 14)
                .device("0000:01:00.0", "144d:a80a", "010802", "nvme", 5);
    }

    private void installDriver() {
        host.device(GPU, "10de:1eb1", "030000", "nvidia", 14)
                .file("sys/module/nvidia/version", "580.82.07")
                .file("proc/driver/nvidia/gpus/" + GPU + "/information", "Model: \t T4\nDevice Minor: \t 3")
                .process(90, "nvidia-persiste", "/system.slice/nvidia-persistenced.service")
                .link("proc/90/fd/3", "/dev/nvidia3");
    }

    private Run check(String policy) {
        return check(policy.getBytes(StandardCharsets.UTF_8));
    }

    private Run check(byte[] policy) {
        var out = new StringWriter();
        var err = new StringWriter();
        try {
            var file = Files.write(directory.resolve("policy.yaml"), policy);
            int status = Program.commandLine(new AgentCommand())
                    .setOut(new PrintWriter(out, true))
                    .setErr(new PrintWriter(err, true))
                    .execute(
                            "check",
                            "--policy",
                            file.toString(),
                            "--host-root",
                            host.root().toString(),
                            "-o",
                            "json");
            return new Run(status, out.toString(), err.toString());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Test
    void aWarningLeavesTheExitStatusAlone() {
        host.file("etc/os-release", "ID=debian\nVERSION_ID=13");
        var run = check(POLICY.replace("Passthrough", "Container") + "  driver: {version: 580.126.20}\n");
        assertThat(run.status()).isZero();
        assertThat(run.json().at("/warnings/0/reason").asText()).isEqualTo("NoDriverImage");
        assertThat(run.json().at("/warnings/0/message").asText()).contains("debian13", "spec.driver.image");
    }

    @Test
    void printsTheDocumentedJsonAndLeavesTheHostAlone() throws IOException {
        assertThat(check(POLICY).json()).isEqualTo(new ObjectMapper().readTree("""
                {"gpus": [{"address": "0000:41:00.0", "deviceId": "10de:1eb1", "driver": "nouveau", "iommuGroup": 14}],
                 "steps": [{"action": "Bind", "address": "0000:41:00.0", "driver": "vfio-pci"},
                           {"action": "Bind", "address": "0000:41:00.1", "driver": "vfio-pci"}],
                 "blockers": [], "warnings": []}"""));
        assertThat(host.root().toFile().list()).containsExactly("sys");
    }

    @Test
    void refusesAHostDriverWithBothRemediesAndTakesItOverOnRequest() {
        installDriver();
        check(POLICY).isBlockedBy("HostDriverPresent", GPU, "580.82.07", "TakeOver", "remove the driver");
        assertThat(check(TAKE_OVER).steps())
                .startsWith("StopService nvidia-persistenced.service", "Bind " + GPU + " vfio-pci");
    }

    @Test
    void stopsThePersistenceDaemonAndNotTheVgpuManagerToTurnVirtualFunctionsOn() {
        installDriver();
        host.file(DEVICE + "sriov_totalvfs", "8")
                .file("sys/module/nvidia_vgpu_vfio/refcnt", "0")
                .file("usr/bin/nvidia-smi", "")
                .file("usr/bin/nvidia-vgpu-mgr", "")
                .process(91, "nvidia-vgpu-mgr", "/system.slice/nvidia-vgpu-mgr.service")
                .link("proc/91/fd/3", "/dev/nvidiactl");

        assertThat(check(POLICY.replace("Passthrough", "Vgpu") + "  vgpu: {L40-8Q: 1}\n")
                        .steps())
                .map(step -> step.startsWith("St") ? step : step.split(" ")[0])
                .startsWith(
                        "StopService nvidia-persistenced.service",
                        "EnableVirtualFunctions",
                        "CreateVgpu",
                        "StartService nvidia-persistenced.service");
    }

    @Test
    void namesAHolderThatHasOnlyAMappingAndIgnoresAnotherGpus() {
        installDriver();
        host.process(7, "trainer", "/system.slice/train.service")
                .link("proc/7/fd/4", "/dev/nvidia1")
                .link("proc/7/fd/5", "/dev/nvidiactl");
        assertThat(check(TAKE_OVER).steps()).isNotEmpty();
        host.file("proc/7/maps", "7f00-7f10 rw-s 00000000 00:05 9     /dev/nvidia3 (deleted)");
        check(TAKE_OVER).isBlockedBy("DeviceInUse", "process 7", "trainer", "train.service");
    }

    @Test
    void takesNoVirtualFunctionForAGpuAndRefusesItsParent() {
        host.device("0000:41:00.4", "10de:1eb1", "030200", null, 90)
                .link("sys/bus/pci/devices/0000:41:00.4/physfn", "../" + GPU)
                .file(DEVICE + "sriov_numvfs", "1");
        var run = check(POLICY);
        assertThat(run.json().path("gpus")).hasSize(1);
        run.isBlockedBy("DeviceInUse", "sriov_numvfs");
    }

    @Test
    void findsTheVariantDriverThroughAnAbsoluteLinkInTheCopy() {
        host.file(DEVICE + "modalias", "pci:v000010DEd00002342sv000010DEsd00001809bc03sc02i00")
                .link("lib", "/system/lib")
                .file("proc/sys/kernel/osrelease", "6.8.0")
                .file("system/lib/modules/6.8.0/modules.alias", """
                        alias vfio_pci:v*d*sv*sd*bc*sc*i* vfio_pci
                        alias vfio_pci:v000015B3d0000101Esv*sd*bc*sc*i* mlx5_vfio_pci
                        alias vfio_pci:v000010DEd00002342sv*sd*bc*sc*i* nvgrace_gpu_vfio_pci""");
        assertThat(check(POLICY).steps())
                .containsExactly("Bind " + GPU + " nvgrace_gpu_vfio_pci", "Bind 0000:41:00.1 vfio-pci");
    }

    @Test
    void refusesAKernelWithoutVfio() {
        host.file("lib/modules/6.8.0/modules.dep", "kernel/drivers/net/igb.ko:")
                .file("lib/modules/6.8.0/modules.builtin", "kernel/fs/ext4.ko");
        check(POLICY).isBlockedBy("VfioUnavailable", "vfio-pci");
    }

    @Test
    void aBootGpuIsAConsoleOnlyWhileAFramebufferIsDrawnOn() {
        host.file(DEVICE + "boot_vga", "1");
        assertThat(check(POLICY).steps()).hasSize(2);
        host.link("sys/class/graphics/fb0/device", "../../../efi-framebuffer.0")
                .file("sys/class/vtconsole/vtcon1/name", "(M) frame buffer device")
                .file("sys/class/vtconsole/vtcon1/bind", "1");
        check(POLICY).isBlockedBy("ConsoleGpu", "consoleGpu: TakeOver");
        host.link("sys/class/graphics/fb0/device", "../../../0000:03:00.0");
        assertThat(check(POLICY).steps()).hasSize(2);
    }

    @Test
    void anotherDeviceInTheIommuGroupIsBoundOnlyWhenListed() {
        host.device("0000:42:00.0", "8086:1521", "020000", "igb", 14);
        check(POLICY).isBlockedBy("SharedIommuGroup", "0000:42:00.0", "igb", "groupNeighbours");
        assertThat(check(POLICY + "  passthrough: {groupNeighbours: [42:00.0, 01:00.0]}")
                        .steps())
                .contains("Bind 0000:42:00.0 vfio-pci")
                .noneMatch(step -> step.contains("01:00.0"));
    }

    @Test
    void anAddressOrIndexMustNameAGpuButADeviceIdMayBeElsewhere() {
        check(POLICY + "  gpus: [{match: {addresses: [41:00.1]}, workload: Unmanaged}]")
                .isBlockedBy("NoGpuMatched", "0000:41:00.1");
        check(POLICY + "  gpus: [{match: {indexes: [1]}, workload: Unmanaged}]").isBlockedBy("NoGpuMatched", "index 1");
        var elsewhere = check(POLICY + "  gpus: [{match: {deviceIds: [0x233010DE]}, workload: Unmanaged}]");
        assertThat(elsewhere.steps()).hasSize(2);
        assertThat(elsewhere.err()).contains("10de:2330");
    }

    @Test
    void anUnreadableAttributeIsNotAnAbsentGpu() {
        host.file(DEVICE + "class", "garbage");
        check(POLICY).isRefused(1, "class", "garbage");
    }

    @Test
    void namesANonBreakingSpaceFromAWebPage() {
        check(POLICY.replace("kind: ", "kind:\u00a0")).isRefused(2, "non-breaking spaces");
    }

    @Test
    void aDirectoryThatIsNoHostIsBadInput() {
        host = new HostTree(directory);
        check(POLICY).isRefused(2, "--host-root", "sys/bus/pci/devices");
    }

    static Stream<byte[]> sameFileAsEditorsSaveIt() {
        var text = "# Gr\u00fc\u00dfe\n" + POLICY;
        return Stream.of(
                ("\ufeff" + text.replace("\n", "\r\n")).getBytes(StandardCharsets.UTF_8),
                ("\ufeff" + text).getBytes(StandardCharsets.UTF_16LE),
                text.getBytes(StandardCharsets.UTF_16),
                ("---\nkind: Namespace\n---\n" + text.replace("\n", "  \n") + "---\n").getBytes(StandardCharsets.UTF_8),
                (text + "  rollout:\n").getBytes(StandardCharsets.UTF_8),
                """
                { "apiVersion": "gpunode.dev/v1alpha1", "kind": "GpuNodePolicy", "metadata": {"name": "p"},
                 "spec": {"nodeSelector": {"allNodes": true}, "workload": "Passthrough"}}""".getBytes(StandardCharsets.UTF_8));
    }

    @Test
    void aFileThatIsNotTextIsRefusedWithItsNameAndThePosition() {
        check(("# Gr\u00fc\u00dfe\n" + POLICY).getBytes(StandardCharsets.ISO_8859_1))
                .isRefused(2, "policy.yaml: line 1, column 5", "UTF-8");
    }

    @ParameterizedTest
    @MethodSource("sameFileAsEditorsSaveIt")
    void readsTheSameHoweverTheFileWasSaved(byte[] saved) {
        assertThat(check(saved).steps()).hasSize(2).isEqualTo(check(POLICY).steps());
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            passthrough: {hostdriver: TakeOver}   | spec.passthrough.hostdriver: unknown field; did you mean hostDriver?
            passthrough: {hostDriver: Takeover}   | is not one of Refuse, TakeOver
            rollout: {maxUnavailable: 0}          | spec.rollout.maxUnavailable: 0 must be a number of at least 1
            rollout: {drainTimeout: soon}         | spec.rollout.drainTimeout: 'soon' must be a duration
            gpus: [{match: {}, workload: Container}] | spec.gpus: each match needs
            gpus: [{match: {addresses: [x]}, workload: Container}] | spec.gpus[0].match.addresses[0]
            driver: {source: Managed}             | spec.driver.version: source Managed needs a version
            workload: Container                   | line 7 is not valid YAML: found duplicate key workload
            """)
    void namesTheFieldThatIsWrong(String line, String message) {
        check(POLICY + "  " + line).isRefused(2, "policy.yaml", message);
    }

    /** Opening a FIFO that has no writer blocks. */
    @Test
    @Timeout(value = 30, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
    void neverOpensTheKernelLog() throws Exception {

        var before = check(TAKE_OVER);
        host.fifo("dev/kmsg");
        assertThat(check(TAKE_OVER)).isEqualTo(before);
    }
}
