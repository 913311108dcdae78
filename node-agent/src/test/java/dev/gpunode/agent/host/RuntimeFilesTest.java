package dev.gpunode.agent.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.policy.Source;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.core.policy.StackDescription;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The files of container runtimes, toolkits and CDI specs. */
class RuntimeFilesTest extends SoftwareFixture {
    private static final String CONFIG = "etc/containerd/config.toml";
    private static final String RANCHER = "var/lib/rancher/k3s/agent/etc/containerd/";
    private static final String CRI = "plugins.'io.containerd.grpc.v1.cri'";
    private static final String SPEC = "cdiVersion: 0.5.0\nkind: nvidia.com/gpu";
    private static final String ENABLED = "toolkit: {cdi: Enabled}";

    private static String handler(String name, String program) {
        return "version = 2\n[%s.containerd.runtimes.%s.options]\nBinaryName = '%s'\n".formatted(CRI, name, program);
    }

    private static String handler() {
        return handler("nvidia", "/usr/bin/nvidia-container-runtime");
    }

    private void installToolkit() {
        List.of("nvidia-smi", "nvidia-ctk", "nvidia-container-runtime")
                .forEach(name -> host.file("usr/bin/" + name, ""));
    }

    @Test
    void aHostToolkitWithNoHandlerIsRefusedEvenWithCdiSpecs() {
        installToolkit();
        runtime = "containerd://2.1.4";
        host.file(CONFIG, "version = 2")
                .file("etc/containerd/conf.d/99-nvidia.toml", handler())
                .file("etc/cdi/nvidia.yaml", SPEC);
        assertRefused("", Reason.RUNTIME_NOT_CONFIGURED, "/" + CONFIG, "nvidia-ctk runtime configure");

        host.file(CONFIG, "version = 2\nimports = ['conf.d/*.toml']");
        assertThat(stack(""))
                .extracting(ResolvedStack::runtimeClass, ResolvedStack::cdi)
                .containsExactly(true, true);
    }

    @Test
    void theHandlersThatTheNodeReportsOutrankTheFiles() {
        installToolkit();
        runtime = "containerd://2.1.4";
        reportedHandlers = List.of("", "nvidia", "runc");
        assertThat(stack("").runtimeClass()).isTrue();

        host.file(CONFIG, handler());
        reportedHandlers = List.of("", "runc");
        assertRefused("", Reason.RUNTIME_NOT_CONFIGURED, "has not loaded", "restart containerd");
    }

    @Test
    void theHandlerOfAManagedToolkitDoesNotCountForTheHosts() {
        installToolkit();
        reportedHandlers = List.of("nvidia");
        host.file(CONFIG, handler("nvidia", "/usr/local/nvidia/toolkit/nvidia-container-runtime"));
        assertRefused("", Reason.RUNTIME_NOT_CONFIGURED, "nvidia-ctk runtime configure");
    }

    @Test
    void theStatusSaysWhenPodsNeedTheRuntimeClass() {
        installToolkit();
        host.file(CONFIG, handler());
        assertThat(StackDescription.of(stack(""))).contains("runtimeClassName: nvidia");

        host.file(CONFIG, handler() + "[" + CRI + ".containerd]\ndefault_runtime_name = 'nvidia'");
        assertThat(stack("").defaultRuntime()).isTrue();
        assertThat(StackDescription.of(stack(""))).doesNotContain("runtimeClassName");
    }

    @Test
    void nvidiasRuntimeServesUnderAnotherNameIfItIsTheDefault() {
        host.file("opt/tools/nvidia-container-runtime", "")
                .file(CONFIG, handler("runc", "/opt/tools/nvidia-container-runtime"));
        assertThat(stack(MANAGED))
                .extracting(ResolvedStack::toolkit, ResolvedStack::runtimeClass, ResolvedStack::defaultRuntime)
                .containsExactly(Source.HOST, false, true);
    }

    @Test
    void aLoneNvidiaCtkIsNoToolkit() {
        host.file("usr/bin/nvidia-smi", "").file("usr/bin/nvidia-ctk", "");
        assertThat(stack("").toolkit()).isEqualTo(Source.MANAGED);
        assertRefused("toolkit: {source: Host}", Reason.HOST_TOOLKIT_MISSING, "nvidia-container-runtime");
    }

    @Test
    void cdiIsUsedOnlyWhereTheRuntimeReadsTheSpecs() {
        installToolkit();
        host.file(CONFIG, handler()).file("etc/cdi/nvidia.yaml", SPEC);
        assertThat(stack("").cdi()).isFalse();
        assertRefused(ENABLED, Reason.CDI_UNAVAILABLE, "enable_cdi = true");

        host.file(CONFIG, handler() + "[" + CRI + "]\nenable_cdi = true");
        assertThat(stack("").cdi()).isTrue();

        runtime = "containerd://1.6.20";
        assertThat(stack("").cdi()).isFalse();
        assertRefused(ENABLED, Reason.CDI_UNAVAILABLE, "containerd://1.6.20");
    }

    @Test
    void aCdiSpecThatTheRuntimeSkipsDoesNotCount() {
        installToolkit();
        runtime = "containerd://2.1.4";
        host.file(CONFIG, handler()).file("etc/cdi/nvidia.yaml.bak", SPEC).file("etc/cdi/nvidia.yml", SPEC);
        host.file("run/cdi/plugin.json", "{\"kind\":\"k8s.device-plugin.nvidia.com/gpu\"}");
        assertThat(stack("").cdi()).isFalse();
    }

    @Test
    void theDevicePluginIsToldWhereTheHostsCdiHookIs() {
        runtime = "containerd://2.1.4";
        List.of("nvidia-smi", "nvidia-cdi-hook", "nvidia-container-runtime")
                .forEach(name -> host.file("usr/local/bin/" + name, ""));
        host.file(CONFIG, "disabled_plugins = ['io.containerd.grpc.v1.cri']")
                .file("etc/cri/containerd.toml", "version = 2\nimports = ['/etc/cri/conf.d/cri.toml']")
                .file("etc/cri/conf.d/cri.toml", handler());
        assertThat(operand(OperandKind.DEVICE_PLUGIN, ENABLED).parameters())
                .containsEntry("hostCdiHook", "/usr/local/bin/nvidia-cdi-hook");

        installToolkit();
        assertThat(operand(OperandKind.DEVICE_PLUGIN, ENABLED).parameters()).doesNotContainKey("hostCdiHook");
    }

    @Test
    void crioGetsItsHandlerFromAnyDropInOrUsesTheHook() {
        installToolkit();
        runtime = "cri-o://1.33.1";
        host.file(CONFIG, handler());
        assertRefused("", Reason.RUNTIME_NOT_CONFIGURED, "--runtime=crio");

        host.file(
                "usr/share/containers/oci/hooks.d/oci-nvidia-hook.json",
                "{\"hook\": {\"path\": \"/usr/bin/nvidia-container-runtime-hook\"}}");
        assertThat(stack(""))
                .extracting(ResolvedStack::runtimeClass, ResolvedStack::defaultRuntime)
                .containsExactly(false, true);

        host.file("etc/crio/crio.conf.d/site/99-nvidia", "[crio.runtime]\nhooks_dir = []\nruntimes.nvidia = {}");
        assertThat(stack(""))
                .extracting(ResolvedStack::runtimeClass, ResolvedStack::defaultRuntime)
                .containsExactly(true, null);
    }

    @Test
    void dockerWorksOnlyWithAHostToolkitAsItsDefault() {
        runtime = "docker://27.3.1";
        assertRefused(MANAGED, Reason.UNSUPPORTED_RUNTIME, "Docker");
        installToolkit();
        assertRefused("", Reason.RUNTIME_NOT_CONFIGURED, "--set-as-default");
        host.file("etc/docker/daemon.json", "{\"default-runtime\": \"nvidia\", \"runtimes\": {\"nvidia\": {}}}");
        assertThat(stack("").defaultRuntime()).isTrue();
    }

    @ParameterizedTest
    @CsvSource({"'version = [', is not valid TOML", "'imports = [\"gone.toml\"]', /etc/containerd/gone.toml"})
    void anUnreadableConfigurationBlocksContainersButNotPassthrough(String text, String said) {
        host.file(CONFIG, text);
        assertRefused(MANAGED, Reason.HOST_UNREADABLE, "/" + CONFIG, said);
        workload = "Passthrough";
        assertThat(target("").stack()).isNull();
    }

    @Test
    void aCopyOfAHostWithNoRuntimeConfigurationIsOnlyWarnedAbout() {
        installToolkit();
        assertRefused("", Reason.RUNTIME_NOT_CONFIGURED, "spec.hostPaths.containerdConfig");
        runtime = "";
        assertWarned("", Reason.RUNTIME_NOT_CONFIGURED, "no configuration");
    }

    @Test
    void aNodeKeepsTheRevisionThatItHasReached() {
        installToolkit();
        host.file(CONFIG, handler());
        reach("");
        host.file(CONFIG, "version = 2");
        assertThat(stack("")).isEqualTo(past.applied().stack());
        assertWarned("", Reason.RUNTIME_NOT_CONFIGURED, "no GPU");

        assertThat(root.resolve("usr/bin/nvidia-container-runtime").toFile().delete())
                .isTrue();
        assertThat(stack("")).isEqualTo(past.applied().stack());
    }

    @ParameterizedTest
    @CsvSource({
        "/var/lib/rancher/k3s/agent/etc/containerd/config.toml, /run/k3s/containerd/containerd.sock",
        "/var/lib/rancher/rke2/agent/etc/containerd/config.toml, /run/k3s/containerd/containerd.sock",
        "/etc/k0s/containerd.toml, /run/k0s/containerd.sock",
        "/var/snap/microk8s/current/args/containerd.toml, /var/snap/microk8s/common/run/containerd.sock"
    })
    void aDistributionsContainerdIsFoundBesideDockersOnlyWhileItRuns(String config, String socket) {
        host.file(CONFIG, "version = 2")
                .file("run/containerd/containerd.sock", "")
                .file(config.substring(1), "version = 2");
        assertThat(stack(MANAGED))
                .extracting(ResolvedStack::runtimeSocket, ResolvedStack::runtimeConfigSource)
                .containsExactly("/run/containerd/containerd.sock", null);
        host.file(socket.substring(1), "");
        assertThat(stack(MANAGED))
                .extracting(ResolvedStack::runtimeSocket, ResolvedStack::runtimeConfigSource)
                .containsExactly(socket, config);
    }

    @ParameterizedTest
    @CsvSource({
        "etc/containerd/config.toml, 'disabled_plugins = [\"cri\"]', disables the CRI plugin",
        "run/k3s/containerd/containerd.sock, '', no configuration in its usual place",
        "var/lib/kubelet/config.yaml, 'containerRuntimeEndpoint: unix:///run/own.sock', /run/own.sock"
    })
    void aContainerdThatMayNotBeTheKubeletsIsLeftAlone(String file, String text, String said) {
        host.file(file, text);
        assertRefused(MANAGED, Reason.UNSUPPORTED_RUNTIME, said, "spec.hostPaths");
        assertThat(stack(MANAGED + "\nhostPaths: {containerdConfig: /opt/own.toml, containerdSocket: /run/own.sock}"))
                .extracting(
                        ResolvedStack::runtimeConfig, ResolvedStack::runtimeConfigSource, ResolvedStack::runtimeSocket)
                .containsExactly("/opt/own.toml", "/opt/own.toml", "/run/own.sock");
    }

    @Test
    void nothingDependsOnAnEditThatK3sDiscards() {
        host.file(RANCHER + "config.toml", "version = 2\nimports = ['conf.d/*.toml']")
                .file(RANCHER + "conf.d/99-nvidia.toml", "[" + CRI + "]\nenable_cdi = true");
        assertThat(stack(MANAGED))
                .extracting(ResolvedStack::cdi, ResolvedStack::runtimeClass, ResolvedStack::defaultRuntime)
                .containsExactly(false, true, null);
        assertRefused(MANAGED + "\n" + ENABLED, Reason.CDI_UNAVAILABLE, "enable_cdi");
        assertRefused(MANAGED + "\nhostPaths: {toolkitRoot: /opt/nvidia}", Reason.UNSUPPORTED_RUNTIME, "toolkitRoot");
        host.file(RANCHER + "config.toml.tmpl", "version = 2");
        assertRefused(MANAGED, Reason.UNSUPPORTED_RUNTIME, "template");
    }

    @Test
    void theDropInDirectoryOfK3sIsUsedWhereItHasOne() {
        runtime = "containerd://2.1.5-k3s1";
        host.file(RANCHER + "config.toml", "version = 3\nimports = ['/" + RANCHER + "config-v3.toml.d/*.toml']");
        assertThat(stack(MANAGED + "\nhostPaths: {containerdConfig: /" + RANCHER + "config.toml.tmpl}"))
                .extracting(ResolvedStack::runtimeDropIn, ResolvedStack::cdi)
                .containsExactly("/" + RANCHER + "config-v3.toml.d/99-nvidia.toml", true);
    }
}
