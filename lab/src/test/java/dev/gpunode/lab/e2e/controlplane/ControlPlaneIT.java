package dev.gpunode.lab.e2e.controlplane;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;
import static org.awaitility.Awaitility.await;

import dev.gpunode.lab.process.OwnProcesses;
import dev.gpunode.lab.programs.ProgramFinder;
import dev.gpunode.lab.programs.ServerPrograms;
import io.fabric8.kubernetes.api.model.ConfigMap;
import io.fabric8.kubernetes.api.model.ConfigMapBuilder;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("long")
class ControlPlaneIT {
    @TempDir
    static Path dir;

    static ServerPrograms programs;
    static ControlPlane plane;

    @BeforeAll
    static void start() {
        programs = new ProgramFinder(System.getenv(), System.err::println).servers();
        // Longer than a Unix socket's address may be.
        var state = dir.resolve("long path ".repeat(12)).resolve("state");
        plane = ControlPlane.start(new ControlPlane.Options(programs, state, dir.resolve("logs")));
    }

    @AfterAll
    static void stop() {
        plane.close();
    }

    @Test
    void writesAPrivateKubeconfigThatStandsAlone() throws IOException {
        var file = plane.superuser("reader").through("localhost").writeKubeconfig(dir.resolve("kubeconfig"));

        assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(file)))
                .isEqualTo("rw-------");
        var config = Config.fromKubeconfig(Files.readString(file));
        config.setNoProxy(new String[] {"localhost"});
        try (var client = new KubernetesClientBuilder().withConfig(config).build()) {
            assertThat(client.namespaces().withName("kube-system").get()).isNotNull();
        }
    }

    @Test
    void auditsEachUserApart() {
        var longName = "gpunode-agent:" + "n".repeat(63);
        try (var writer = clientOf(plane.superuser(longName));
                var stranger = clientOf(plane.user("stranger", List.of()))) {
            writer.resource(configMap("audited")).create();
            writer.configMaps().inform().close();
            assertThatThrownBy(() -> stranger.resource(configMap("refused")).create())
                    .hasMessageContaining("forbidden");
        }

        await().untilAsserted(() -> {
            assertThat(plane.audit().requests(longName))
                    .extracting(AuditLog.Request::verb)
                    .containsExactlyInAnyOrder("create", "list", "watch");
            assertThat(plane.audit().writes(longName))
                    .extracting(AuditLog.Request::resource, AuditLog.Request::name, AuditLog.Request::status)
                    .containsExactly(tuple("configmaps", "audited", 201));
            assertThat(plane.audit().writes("stranger"))
                    .extracting(AuditLog.Request::status)
                    .containsExactly(403);
        });
    }

    @Test
    void enforcesValidatingAdmissionPolicies() {
        plane.client().resourceList("""
                apiVersion: admissionregistration.k8s.io/v1
                kind: ValidatingAdmissionPolicy
                metadata: {name: no-suspect}
                spec:
                  matchConstraints:
                    resourceRules:
                    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}
                  validations:
                  - {expression: "request.userInfo.username != 'suspect'", message: not from you}
                ---
                apiVersion: admissionregistration.k8s.io/v1
                kind: ValidatingAdmissionPolicyBinding
                metadata: {name: no-suspect}
                spec: {policyName: no-suspect, validationActions: [Deny]}
                """).create();

        var attempt = new AtomicInteger();
        try (var suspect = clientOf(plane.superuser("suspect"))) {
            await().atMost(Duration.ofSeconds(30))
                    .untilAsserted(() -> assertThatThrownBy(
                                    () -> suspect.resource(configMap("try-" + attempt.incrementAndGet()))
                                            .create())
                            .hasMessageContaining("not from you"));
        }
        assertThat(plane.client().resource(configMap("allowed")).create()).isNotNull();
    }

    @Test
    void keepsObjectsWhileTheApiServerIsDown() {
        var kept = plane.client().resource(configMap("kept"));
        var uid = kept.create().getMetadata().getUid();

        plane.stopApiServer();
        assertThatThrownBy(kept::get).isInstanceOf(KubernetesClientException.class);
        plane.startApiServer();

        assertThat(kept.get().getMetadata().getUid()).isEqualTo(uid);
    }

    @Test
    void namesAProgramThatFailsAndLeavesNothingBehind() throws IOException {
        var broken = Files.writeString(dir.resolve("broken"), "#!/bin/sh\necho 'no such flag' >&2\nexit 7\n");
        Files.setPosixFilePermissions(broken, PosixFilePermissions.fromString("rwx------"));
        var withBroken =
                new ServerPrograms(programs.etcd(), broken, programs.controllerManager(), programs.scheduler());
        var options = new ControlPlane.Options(withBroken, dir.resolve("failed"), dir.resolve("failed-logs"));
        var before = OwnProcesses.under(dir);

        assertThatThrownBy(() -> ControlPlane.start(options))
                .hasMessageContainingAll("kube-apiserver exited with status 7", "kube-apiserver.log", "no such flag");

        await().untilAsserted(() -> assertThat(OwnProcesses.under(dir)).isSubsetOf(before));
        assertThat(options.state()).doesNotExist();
    }

    private static KubernetesClient clientOf(Account account) {
        return new KubernetesClientBuilder().withConfig(account.config()).build();
    }

    private static ConfigMap configMap(String name) {
        return new ConfigMapBuilder()
                .withNewMetadata()
                .withName(name)
                .endMetadata()
                .build();
    }
}
