package dev.gpunode.lab.e2e.realcluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.lab.e2e.controlplane.AuditLog;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolver;

/**
 * Puts a test class in the cluster tier, and passes it the run's one {@link HelmRelease}. After each test the policies and
 * the nodes that it added are removed, and it fails if the API server forbade a request of the operator or an agent.
 */
@Target(ElementType.TYPE)
@Retention(RetentionPolicy.RUNTIME)
@Tag("cluster")
@ExtendWith(OnRealCluster.Extension.class)
@interface OnRealCluster {
    /** For a test that makes the API server forbid such requests. */
    @Target({ElementType.TYPE, ElementType.METHOD})
    @Retention(RetentionPolicy.RUNTIME)
    @interface ExpectsRefusals {}

    final class Extension implements ParameterResolver, BeforeEachCallback, AfterEachCallback {
        private static final int FORBIDDEN = 403;

        /** Starts early enough to cover the installation. */
        private static Instant checkedUntil = Instant.EPOCH;

        @Override
        public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
            return parameter.getParameter().getType() == HelmRelease.class;
        }

        @Override
        public HelmRelease resolveParameter(ParameterContext parameter, ExtensionContext context) {
            var release = release(context);
            release.ensureInstalled();
            return release;
        }

        @Override
        public void beforeEach(ExtensionContext context) {
            release(context).ensureInstalled();
            assertThat(newRefusals(release(context))).as("forbidden requests").isEmpty();
        }

        @Override
        public void afterEach(ExtensionContext context) {
            var release = release(context);
            var refusals = newRefusals(release);
            release.cluster().nodes().stream()
                    .filter(node -> node != release.base())
                    .forEach(RealNode::close);
            release.kubectl().run("delete", "gpunodepolicies", "--all", HelmRelease.TIMEOUT);
            if (!context.getRequiredTestMethod().isAnnotationPresent(ExpectsRefusals.class)
                    && !context.getRequiredTestClass().isAnnotationPresent(ExpectsRefusals.class)) {
                assertThat(refusals).as("forbidden requests").isEmpty();
            }
        }

        private static List<AuditLog.Request> newRefusals(HelmRelease release) {
            var since = checkedUntil;
            checkedUntil = Instant.now();
            return Stream.of("gpunode-operator", "gpunode-agent")
                    .flatMap(account -> release.cluster().audit().requests(HelmRelease.user(account)).stream())
                    .filter(request ->
                            request.status() == FORBIDDEN && request.time().isAfter(since))
                    .toList();
        }

        private static HelmRelease release(ExtensionContext context) {
            return context.getRoot()
                    .getStore(ExtensionContext.Namespace.GLOBAL)
                    .getOrComputeIfAbsent(HelmRelease.class, key -> HelmRelease.start(), HelmRelease.class);
        }
    }
}
