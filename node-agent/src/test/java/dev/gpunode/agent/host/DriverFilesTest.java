package dev.gpunode.agent.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.policy.Source;
import dev.gpunode.core.plan.Plan;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The files that show whether a driver can work on a host. */
class DriverFilesTest extends SoftwareFixture {
    private static final String INDEX = "lib/modules/" + KERNEL + "/modules.dep";
    private static final String PRECOMPILED = "driver: {version: '580', precompiled: true}";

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

    @Test
    void aHostDriverIsFoundByItsModuleAlone() {
        host.file(INDEX, "extra/nvidia.ko.xz: kernel/drm.ko");
        assertThat(stack(MANAGED).driver()).isEqualTo(Source.HOST);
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
