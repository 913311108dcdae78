package dev.gpunode.core;

import dev.gpunode.api.Condition;
import dev.gpunode.api.StatusReason;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.Deferral;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.GpuFeatures;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.GpuNodeSpec;
import dev.gpunode.api.node.GpuNodeStatus;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.Source;
import java.time.Instant;
import java.util.List;

/** Builds API records for tests. Each method leaves unset the components that few tests care about. */
public final class TestApi {
    private TestApi() {}

    /** Starts the report of a node that serves, has not converged, and has no GPU. Its boot ID is "boot". */
    public static ReportBuilder report() {
        return new ReportBuilder();
    }

    public static Grant grant(String id, String policy, DisruptionRequest scope, Instant deadline, boolean cleared) {
        return new Grant(id, policy, scope, deadline, cleared, null, null);
    }

    public static DisruptionRequest request(String revision, List<PciAddress> gpus, List<String> spared) {
        return new DisruptionRequest(revision, gpus, spared, null, null, null);
    }

    public static GpuInfo gpu(PciAddress address, DeviceId id, String driver, Integer iommuGroup) {
        return new GpuInfo(address, id, driver, iommuGroup, null, null, null, null);
    }

    public static GpuNodeSpec spec(String policy, Assignment assignment, Grant grant, Deferral deferral) {
        return new GpuNodeSpec(policy, assignment, grant, deferral, null, null);
    }

    public static GpuNodeStatus status(long generation, List<Condition> conditions, Instant since, AgentReport report) {
        return new GpuNodeStatus(generation, conditions, since, report, null);
    }

    public static ResolvedStack stack(
            Source driver,
            String driverRoot,
            Source toolkit,
            boolean cdi,
            boolean runtimeClass,
            String runtime,
            String runtimeConfig,
            String runtimeSocket,
            String os,
            String kernel) {
        return new ResolvedStack(
                driver,
                driverRoot,
                toolkit,
                cdi,
                runtimeClass,
                runtime,
                runtimeConfig,
                runtimeSocket,
                os,
                kernel,
                null,
                null,
                null,
                null,
                null);
    }

    public static final class ReportBuilder {
        private String revision;
        private String bootId = "boot";
        private boolean converged;
        private boolean halfChanged;
        private boolean serving = true;
        private List<String> failed = List.of();
        private String summary = "";
        private String driverVersion;
        private List<GpuInfo> gpus = List.of();
        private ResolvedTarget applied;
        private DisruptionRequest request;
        private List<StatusReason> blockers = List.of();
        private List<PastTransition> history = List.of();
        private List<StatusReason> warnings = List.of();
        private ResolvedTarget next;
        private GpuFeatures features;
        private HealthReport health;
        private Boolean ignoresUnknownFields = true;

        private ReportBuilder() {}

        public ReportBuilder revision(String value) {
            revision = value;
            return this;
        }

        public ReportBuilder bootId(String value) {
            bootId = value;
            return this;
        }

        public ReportBuilder converged(boolean value) {
            converged = value;
            return this;
        }

        public ReportBuilder halfChanged(boolean value) {
            halfChanged = value;
            return this;
        }

        public ReportBuilder serving(boolean value) {
            serving = value;
            return this;
        }

        public ReportBuilder failed(List<String> value) {
            failed = value;
            return this;
        }

        public ReportBuilder summary(String value) {
            summary = value;
            return this;
        }

        public ReportBuilder driverVersion(String value) {
            driverVersion = value;
            return this;
        }

        public ReportBuilder gpus(List<GpuInfo> value) {
            gpus = value;
            return this;
        }

        public ReportBuilder applied(ResolvedTarget value) {
            applied = value;
            return this;
        }

        public ReportBuilder request(DisruptionRequest value) {
            request = value;
            return this;
        }

        public ReportBuilder blockers(List<StatusReason> value) {
            blockers = value;
            return this;
        }

        public ReportBuilder history(List<PastTransition> value) {
            history = value;
            return this;
        }

        public ReportBuilder warnings(List<StatusReason> value) {
            warnings = value;
            return this;
        }

        public ReportBuilder next(ResolvedTarget value) {
            next = value;
            return this;
        }

        public ReportBuilder fromEarlierRelease() {
            ignoresUnknownFields = null;
            return this;
        }

        public ReportBuilder features(GpuFeatures value) {
            features = value;
            return this;
        }

        public ReportBuilder health(HealthReport value) {
            health = value;
            return this;
        }

        public AgentReport build() {
            return new AgentReport(
                    revision,
                    bootId,
                    converged,
                    halfChanged,
                    serving,
                    failed,
                    summary,
                    driverVersion,
                    gpus,
                    applied,
                    request,
                    List.of(),
                    blockers,
                    history,
                    null,
                    warnings,
                    next,
                    ignoresUnknownFields,
                    features,
                    health);
        }
    }
}
