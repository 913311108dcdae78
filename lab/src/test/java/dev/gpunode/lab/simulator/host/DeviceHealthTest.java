package dev.gpunode.lab.simulator.host;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Broken GPUs, the places where they show, and their repairs. */
class DeviceHealthTest extends HostFixture {
    @Test
    void theLogHasRecordsAsLinuxWritesThemAndStartsAgainInEachBoot() {
        boot(Preset.HOST_DRIVER);
        var atBoot = read("dev/kmsg");

        host.xid(GPU, 13);
        host.log(List.of(LogLine.ofProcess("one\nline \\ \u00e9")));

        assertThat(read("dev/kmsg").substring(atBoot.length()).lines())
                .containsExactly(
                        "4,2,2000,-;NVRM: Xid (PCI:0000:41:00): 13, pid=7194, name=python, Graphics Exception: ESR 0x404600=0x80000002",
                        "12,3,3000,-;one\\x0aline \\x5c \\xc3\\xa9");
        assertThat(host.show().broken()).isEmpty();
        host.reboot();
        assertThat(read("dev/kmsg")).isEqualTo(atBoot);
    }

    @ParameterizedTest
    @CsvSource({"RESET, 1, 0", "REBOOT, 2, 0", "SERVICE, 2, 1"})
    void aGpuReportsItsXidAgainUntilItGetsItsCure(Cure cure, int reportsAfterReset, int reportsAfterReboot) {
        boot(Preset.MIG);
        host.xid(GPU, 48, cure);
        assertThat(query("gpu_recovery_action,ecc.errors.uncorrected.volatile.total,remapped_rows.pending"))
                .containsExactly("Reset, 1, Yes", "None, 0, No");
        assertThat(smi("-r").status()).as("with a holder").isEqualTo(255);

        releaseGpu();
        assertSmiSucceeds("-r");

        assertThat(reports()).isEqualTo(reportsAfterReset);
        host.reboot();
        assertThat(reports()).isEqualTo(reportsAfterReboot);
        assertThat(host.show().resets()).isEqualTo(Map.of(GPU, 1, OTHER_GPU, 0));
        host.service(GPU);
        assertThat(query("gpu_recovery_action")).containsExactly("None", "None");
    }

    @Test
    void aGpuThatIsOffTheBusFailsTheQueryAndCannotBeReset() {
        boot(Preset.HOST_DRIVER);

        host.xid(GPU, 79);

        assertThat(read(device(GPU) + "/config")).startsWith("\u00ff\u00ff");
        assertThat(query("pci.bus_id"))
                .containsExactly(
                        "Unable to determine the device handle for GPU0: 0000:41:00.0: Unknown Error",
                        "00000000:81:00.0");
        assertThat(smi("-r").status()).isEqualTo(6);
        host.reboot();
        assertThat(query("pci.bus_id")).containsExactly("00000000:41:00.0", "00000000:81:00.0");
    }

    @Test
    void anOlderDriverNeitherListsNorAcceptsANewerField() {
        boot(Preset.CLEAN);
        host.privileged().insertDriver("550.163.01");
        host.privileged().mountDriverRoot();

        var help = host.request(new Request.Smi(true, List.of("--help-query-gpu")));
        var answer = host.request(
                new Request.Smi(true, List.of("--query-gpu=pci.bus_id,gpu_recovery_action", "--format=csv,noheader")));

        assertThat(help.details()).contains("\"remapped_rows.failure\"").doesNotContain("\"gpu_recovery_action\"");
        assertThat(answer.status()).isEqualTo(2);
        assertThat(host.show().writes()).isZero();
    }

    @Test
    void persistenceModeHoldsTheGpuAgain() {
        boot(Preset.HOST_DRIVER);
        releaseGpu();
        assertThat(query("persistence_mode")).containsExactly("Disabled", "Enabled");

        assertSmiSucceeds("-pm 1");

        assertThat(smi("-r").details()).last().asString().endsWith("In use by another client");
    }

    @Test
    void linkedGpusThatAreOlderThanAmpereAreResetOnlyTogether() {
        boot(Preset.HOST_DRIVER.hardware().with(Hardware.Trait.NVLINK));
        host.request(new Request.StopUnit("nvidia-persistenced"));
        releaseGpu();

        assertThat(smi("-r").status()).isNotZero();
        host.request(new Request.Smi(false, List.of("-r", "-i", GPU + "," + OTHER_GPU)));

        assertThat(host.show().resets()).isEqualTo(Map.of(GPU, 1, OTHER_GPU, 1));
    }

    @Test
    void pcieErrorsStayUnderVfioAndEndWithTheDevice() throws Exception {
        boot(Preset.CLEAN);
        host.addPcieErrors(GPU, PcieError.FATAL, 2);
        host.setLinkWidth(GPU, 4);

        moveToVfio(GPU);

        assertThat(read(device(GPU) + "/aer_dev_fatal")).endsWith("\nTOTAL_ERR_FATAL 2\n");
        assertThat(read(device(GPU) + "/current_link_width")).isEqualTo("4\n");
        host.detach(GPU);
        host.attach(GPU);
        assertThat(read(device(GPU) + "/aer_dev_fatal")).endsWith("\nTOTAL_ERR_FATAL 0\n");
    }

    @Test
    void aQueryCanHang() throws Exception {
        boot(Preset.HOST_DRIVER);
        var hang = host.hangQueries(request -> true);

        var answer = CompletableFuture.supplyAsync(() -> query("index"));

        await().until(hang::reached);
        assertThat(answer).isNotDone();
        hang.release();
        assertThat(answer.get()).containsExactly("0", "1");
    }

    @Test
    void theScriptThatAsksForARebootReachesOnlyTheSimulatedInit() throws Exception {
        boot(Preset.CLEAN);
        var trace = dir.resolve("ran");
        var script = "touch " + trace;
        var otherNamespace = Files.createFile(dir.resolve("mnt"));

        var refused = finish(
                start("nsenter", "--mount=" + otherNamespace, "/bin/busybox", "sh", "-c", script, "gpunode-reboot"));
        assertThat(refused.error()).contains("is outside the simulated host");
        assertThat(host.shutdown()).isEmpty();

        var accepted = finish(start(
                "nsenter", "--mount=" + path("proc/1/ns/mnt"), "/bin/busybox", "sh", "-c", script, "gpunode-reboot"));
        assertThat(accepted).isEqualTo(OK);
        assertThat(host.shutdown()).contains(RebootOutcome.RETURNS);
        assertThat(trace).doesNotExist();
        host.reboot();
        assertThat(host.shutdown()).isEmpty();
    }

    @Test
    void onlyAGpuCanHaveAnXid() {
        boot(Preset.CLEAN);

        assertThatThrownBy(() -> host.xid(Hardware.DISK, 48)).hasMessageContaining("Use one of: " + GPU);
    }

    private void releaseGpu() {
        assertSmiSucceeds("-pm 0");
        host.request(new Request.UnloadModule("nvidia_drm"));
    }

    private long reports() {
        return read("dev/kmsg")
                .lines()
                .filter(line -> line.contains("NVRM: Xid"))
                .count();
    }

    private List<String> query(String fields) {
        return host.request(new Request.Smi(false, List.of("--query-gpu=" + fields, "--format=csv,noheader,nounits")))
                .details();
    }
}
