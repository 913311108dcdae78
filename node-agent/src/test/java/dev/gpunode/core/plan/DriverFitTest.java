package dev.gpunode.core.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.core.operand.OperandKind;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Whether a driver, managed or the host's, can work on a host. */
class DriverFitTest extends SoftwareFixture {
    private static final String INDEX = "lib/modules/" + KERNEL + "/modules.dep";
    private static final String PRECOMPILED = "driver: {version: '580', precompiled: true}";

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            version: 580.126.20-ubuntu24.04                              | :580.126.20-ubuntu24.04
            version: '580', precompiled: true                            | :580-6.8.0-60-generic-ubuntu24.04
            version: 580-6.8.0-60-generic-ubuntu24.04, precompiled: true | :580-6.8.0-60-generic-ubuntu24.04
            version: 580.1.2, precompiled: true, image: example.com/d    | :580.1.2-6.8.0-60-generic-ubuntu24.04
            """)
    void theTagHasTheOsOnce(String settings, String tag) {
        var driver = "driver: {" + settings + "}";
        assertThat(operand(OperandKind.DRIVER, driver).image()).endsWith(tag);
        reach(driver);
        assertThat(operand(OperandKind.DRIVER, driver).image()).endsWith(tag);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            version: 580.126.20, precompiled: true      | Set it to "580"
            version: '580'                              | full version
            version: 580.126.20-ubuntu22.04             | runs ubuntu24.04
            version: 580.126.20-rhel9.6                 | runs ubuntu24.04
            version: 580-ubuntu24.04, precompiled: true | kernel 6.8.0-60-generic
            """)
    void aVersionThatMakesNoTagIsRefusedWithTheFormThatIsNeeded(String settings, String said) {
        assertRefused("driver: {" + settings + "}", Reason.INVALID_DRIVER_VERSION, "spec.driver.version", said);
    }

    @Test
    void anOsWithNoImageIsWarnedAbout() {
        host.file("etc/os-release", "ID=rocky\nVERSION_ID=9.5");
        assertThat(warnings(MANAGED)).isEmpty();
        assertWarned(PRECOMPILED, Reason.NO_DRIVER_IMAGE, "rocky9", "unset spec.driver.precompiled");
        host.file("etc/os-release", "ID=ubuntu\nVERSION_ID=25.10");
        assertWarned(MANAGED, Reason.NO_DRIVER_IMAGE, "ubuntu25.10");
        assertThat(warnings("driver: {version: 580.126.20, image: example.com/d}"))
                .isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "sys/kernel/security/lockdown, none [integrity] confidentiality, lockdown",
        "sys/module/module/parameters/sig_enforce, Y, sig_enforce"
    })
    void aKernelThatWantsSignaturesIsWarnedAboutUnlessTheDriverIsPrecompiled(String file, String text, String said) {
        host.file(file, text);
        assertWarned(MANAGED, Reason.SIGNED_MODULES_ONLY, said, "precompiled");
        assertThat(warnings(PRECOMPILED)).isEmpty();
    }

    @Test
    void secureBootCountsOnlyWhereLockdownDoesNotSayOtherwise() {
        host.file("sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c", "\6\0\0\0\1");
        assertWarned(MANAGED, Reason.SIGNED_MODULES_ONLY, "Secure Boot");
        host.file("sys/kernel/security/lockdown", "[none] integrity confidentiality");
        assertThat(warnings(MANAGED)).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "10de:1db4, 595.91.07, Auto, after branch 580",
        "10de:13f2, 595.91.07, Auto, after branch 580",
        "10de:102d, 580.126.20, Auto, after branch 470",
        "10de:15f8, 580.126.20, Open, open kernel modules do not",
        "10de:2901, 580.126.20, Proprietary, only the open",
        "10de:1db4, 580.126.20, Auto,",
        "10de:1eb8, 595.91.07, Open,"
    })
    void aCardThatTheDriverIgnoresIsWarnedAbout(String id, String version, String type, String said) {
        host.device(GPU, id, "030200", null, 14);
        var driver = "driver: {version: %s, kernelModuleType: %s}".formatted(version, type);
        if (said == null) {
            assertThat(warnings(driver)).isEmpty();
        } else {
            assertWarned(driver, Reason.GPU_NOT_SUPPORTED, GPU, id, said);
        }
    }

    @Test
    void theDriverGetsTheSubscriptionFilesThatExist() {
        host.file("etc/os-release", "ID=rhel\nVERSION_ID=9.6")
                .file("etc/rhsm/rhsm.conf", "")
                .file("etc/pki/entitlement/1.pem", "")
                .file("etc/SUSEConnect", "");
        assertThat(stack(MANAGED).subscriptionFiles()).containsExactly("/etc/pki/entitlement", "/etc/rhsm");
        assertThat(stack(PRECOMPILED).subscriptionFiles()).isNull();
        runtime = "cri-o://1.33.1";
        assertThat(stack(MANAGED).subscriptionFiles()).isNull();
        host.file("etc/os-release", "ID=sles\nVERSION_ID=15.6");
        assertThat(stack(MANAGED).subscriptionFiles()).containsExactly("/etc/SUSEConnect");
    }

    @ParameterizedTest
    @ValueSource(strings = {"nvidia", "nvidia-current", "nvidia-current-open", "nvidia-tesla-470"})
    void aHostDriverNeedsAModuleForTheRunningKernel(String module) {
        host.file("usr/bin/nvidia-smi", "").file(INDEX, "kernel/i2c-nvidia-gpu.ko:\nkernel/nvidiafb.ko:");
        assertRefused("", Reason.DRIVER_MODULE_MISSING, KERNEL);
        host.file(INDEX, "updates/dkms/" + module + ".ko.xz:");
        assertThat(plan("")).isInstanceOf(Plan.Change.class);
    }

    @Test
    void librariesOfAnotherVersionThanTheLoadedModuleNeedAReboot() {
        var directory = "usr/lib/x86_64-linux-gnu/";
        host.device(GPU, "10de:2330", "030200", "nvidia", 14)
                .file("usr/bin/nvidia-smi", "")
                .file("sys/module/nvidia/version", "570.172.08")
                .file(directory + "libnvidia-ml.so.570.172.08", "")
                .file(directory + "libnvidia-ml.so.570.195.03", "")
                .link(directory + "libnvidia-ml.so.1", "/etc/alternatives/nvml")
                .link("etc/alternatives/nvml", "/" + directory + "libnvidia-ml.so.570.172.08");
        assertThat(plan("")).isInstanceOf(Plan.Change.class);
        host.link("etc/alternatives/nvml", "/" + directory + "libnvidia-ml.so.570.195.03");
        assertRefused("", Reason.DRIVER_VERSION_MISMATCH, "570.172.08", "570.195.03", "Reboot");
    }
}
