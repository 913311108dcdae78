package dev.gpunode.core.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.core.host.Containerd;
import dev.gpunode.core.host.Containerd.Distribution;
import dev.gpunode.core.host.ContainerdConfig;
import dev.gpunode.core.host.RuntimeSettings;
import dev.gpunode.core.host.Runtimes;
import dev.gpunode.core.host.TestHost;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** How GPUs get into containers: the toolkit, the runtime handler and CDI. */
class DeviceInjectionTest extends PlanFixture {
    private static final String CDI = "\ntoolkit: {cdi: Enabled}";
    private static final String CRIO = "cri-o://1.33.1";
    private static final String DOCKER = "docker://27.3.1";
    private static final Consumer<PlanFixture> HOST = n -> n.host.withHostStack();
    private static final RuntimeSettings AS_DEFAULT = new RuntimeSettings(Map.of("nvidia", ""), "nvidia", null);

    private static Consumer<PlanFixture> runtime(String reported) {
        return node -> node.runtime = reported;
    }

    private static Consumer<PlanFixture> containerd(Distribution distribution, String... imports) {
        return node -> node.host.containerd = TestHost.containerd(distribution, RuntimeSettings.NONE, imports);
    }

    private static Consumer<PlanFixture> plain(String unreadable, String doubt) {
        return node -> node.host.containerd = new Containerd(
                Distribution.PLAIN, "/c.toml", "/c.sock", ContainerdConfig.NONE, unreadable, doubt, false);
    }

    static Stream<Arguments> choice() {
        var specs = HOST.andThen(n -> n.host.cdiSpecs = true);
        var dropIns = "/var/lib/rancher/k3s/agent/etc/containerd/config-v3.toml.d/*.toml";
        return Stream.of(
                row("a managed toolkit", n -> {}, true, true, false),
                row("a managed toolkit before CDI", runtime("containerd://1.6.20"), false, true, true),
                row("k3s, which discards edits", containerd(Distribution.K3S), false, true, false),
                row("k3s with drop-in files", containerd(Distribution.K3S, dropIns), true, true, false),
                row("a host toolkit", HOST, false, true, false),
                row("CDI specs that containerd 1 ignores", specs, false, true, false),
                row("CDI specs with containerd 2", specs.andThen(runtime("containerd://2.1.0")), true, true, false),
                row(
                        "a default handler",
                        HOST.andThen(n -> n.host.containerd = TestHost.containerd(Distribution.PLAIN, AS_DEFAULT)),
                        false,
                        true,
                        true),
                row(
                        "a handler that only the Node reports",
                        HOST.andThen(containerd(Distribution.PLAIN))
                                .andThen(n -> n.reportedHandlers = List.of("nvidia")),
                        false,
                        true,
                        false),
                row(
                        "the hook of CRI-O",
                        HOST.andThen(runtime(CRIO))
                                .andThen(n -> n.host.crio =
                                        new Runtimes.Other(null, "/usr/bin/nvidia-container-runtime-hook", null)),
                        false,
                        false,
                        true),
                row(
                        "the default of Docker",
                        HOST.andThen(runtime(DOCKER))
                                .andThen(n -> n.host.docker = new Runtimes.Other(AS_DEFAULT, null, null)),
                        false,
                        false,
                        true));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource
    void choice(Consumer<PlanFixture> setUp, boolean cdi, boolean runtimeClass, boolean byDefault) {
        setUp.accept(this);
        var stack = target(MANAGED).stack();
        assertThat(List.of(stack.cdi(), stack.runtimeClass(), stack.defaultRuntime() != null))
                .containsExactly(cdi, runtimeClass, byDefault);
    }

    static Stream<Arguments> refusal() {
        var unconfigured = Reason.RUNTIME_NOT_CONFIGURED;
        var unsupported = Reason.UNSUPPORTED_RUNTIME;
        var template = new Containerd(
                Distribution.K3S, "/k3s/config.toml", "/k3s.sock", ContainerdConfig.NONE, null, null, true);
        return Stream.of(
                row(
                        "containerd",
                        HOST.andThen(containerd(Distribution.PLAIN)),
                        "",
                        unconfigured,
                        "--runtime=containerd"),
                row(
                        "an unloaded handler",
                        HOST.andThen(n -> n.reportedHandlers = List.of("runc")),
                        "",
                        unconfigured,
                        "has not loaded"),
                row("RKE2", HOST.andThen(containerd(Distribution.RKE2)), "", unconfigured, "Restart RKE2"),
                row("k0s", HOST.andThen(containerd(Distribution.K0S)), "", unconfigured, Containerd.K0S_DROP_INS),
                row(
                        "MicroK8s",
                        HOST.andThen(containerd(Distribution.MICROK8S)),
                        "",
                        unconfigured,
                        Containerd.MICROK8S_TEMPLATE),
                row("Talos", HOST.andThen(containerd(Distribution.TALOS)), "", unconfigured, "system extension"),
                row("CRI-O", HOST.andThen(runtime(CRIO)), "", unconfigured, "--runtime=crio"),
                row("Docker", HOST.andThen(runtime(DOCKER)), "", unconfigured, "--set-as-default"),
                row("a managed toolkit on Docker", runtime(DOCKER), "", unsupported, "uses Docker"),
                row("a managed toolkit on Talos", containerd(Distribution.TALOS), "", unsupported, "read-only"),
                row("a custom template", n -> n.host.containerd = template, "", unsupported, "template"),
                row(
                        "a custom toolkit root",
                        containerd(Distribution.K3S),
                        "\nhostPaths: {toolkitRoot: /opt/nvidia}",
                        unsupported,
                        "toolkitRoot"),
                row("another containerd", plain(null, "there are two"), "", unsupported, "there are two"),
                row("a broken file", plain("it is not TOML", null), "", Reason.HOST_UNREADABLE, "it is not TOML"),
                row(
                        "CDI on an old containerd",
                        runtime("containerd://1.6.20"),
                        CDI,
                        Reason.CDI_UNAVAILABLE,
                        "containerd://1.6.20"),
                row(
                        "CDI without a hook",
                        HOST.andThen(n -> n.host.cdiHook = null),
                        CDI,
                        Reason.CDI_UNAVAILABLE,
                        "nvidia-cdi-hook"),
                row("CDI that is disabled", HOST, CDI, Reason.CDI_UNAVAILABLE, "enable_cdi = true"));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource
    void refusal(Consumer<PlanFixture> setUp, String policy, Reason reason, String words) {
        setUp.accept(this);
        assertOnly(plan(MANAGED + policy).blockers(), reason, words, "Nothing was changed.");
    }

    @Test
    void aCopyOfAHostWithoutRuntimeFilesOnlyCausesAWarning() {
        HOST.andThen(plain(null, null)).andThen(runtime("")).accept(this);
        assertThat(plan("").blockers()).isEmpty();
        assertOnly(warnings(""), Reason.RUNTIME_NOT_CONFIGURED, "no configuration");
    }
}
