package dev.gpunode.api.policy;

import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.policy.NodeSelector.Operator;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.regex.Pattern;

/** A validation rule that involves several fields. Each rule is written in CEL for the API server, and in Java for a policy file that is checked without a cluster. The end-to-end tests check that the two agree. */
public enum PolicyRule {
    SELECTOR_VALUES(
            ".nodeSelector.matchExpressions",
            "In and NotIn need values; Exists and DoesNotExist take none",
            "!has(self.nodeSelector.matchExpressions) || self.nodeSelector.matchExpressions.all(e,"
                    + " (e.operator in ['In', 'NotIn']) == (has(e.values) && size(e.values) > 0))"),
    EMPTY_SELECTOR(
            ".nodeSelector",
            "names no label, so it would select every node; name one, and check for an unset variable, or set allNodes: true",
            "(has(self.nodeSelector.allNodes) && self.nodeSelector.allNodes)"
                    + " || (has(self.nodeSelector.matchLabels) && size(self.nodeSelector.matchLabels) > 0)"
                    + " || (has(self.nodeSelector.matchExpressions) && size(self.nodeSelector.matchExpressions) > 0)",
            Applies.UNLESS_STORED_BROKEN),
    ALL_NODES_WITH_LABELS(
            ".nodeSelector.allNodes",
            "true excludes matchLabels and matchExpressions; remove either allNodes or those",
            "!(has(self.nodeSelector.allNodes) && self.nodeSelector.allNodes)"
                    + " || !((has(self.nodeSelector.matchLabels) && size(self.nodeSelector.matchLabels) > 0)"
                    + " || (has(self.nodeSelector.matchExpressions) && size(self.nodeSelector.matchExpressions) > 0))"),
    EMPTY_MATCH(
            ".gpus",
            "each match needs addresses, indexes or deviceIds; for every GPU, set spec.workload instead",
            "!has(self.gpus) || self.gpus.all(r, has(r.match.addresses) || has(r.match.indexes) || has(r.match.deviceIds))"),
    CONTAINER_WITH_VGPU(
            ".gpus",
            "workloads Container and Vgpu need different host drivers, so one node cannot have both; write a policy for each, on different nodes",
            "!has(self.gpus) || !((self.workload == 'Container' || self.gpus.exists(r, r.workload == 'Container'))"
                    + " && (self.workload == 'Vgpu' || self.gpus.exists(r, r.workload == 'Vgpu')))"),
    VGPU_TYPES(
            ".vgpu",
            "workload Vgpu needs the field vgpu, such as {L40-8Q: 6}, and no other workload allows that field",
            "(self.workload == 'Vgpu') == has(self.vgpu) && (!has(self.gpus) || self.gpus.all(r, (r.workload == 'Vgpu') == has(r.vgpu)))"),
    MIG_PROFILES(
            ".mig",
            "mig is allowed only with workload Container; for MIG-backed vGPUs, name their types in vgpu",
            "(!has(self.mig) || self.workload == 'Container') && (!has(self.gpus) || self.gpus.all(r, !has(r.mig) || r.workload == 'Container'))"),
    TOLERATION_VALUES(
            ".tolerations",
            "operator Exists takes no value, a toleration with no key needs operator Exists, and tolerationSeconds needs effect NoExecute",
            "!has(self.tolerations) || self.tolerations.all(t, (has(t.operator) && t.operator == 'Exists'"
                    + " ? !has(t.value) || t.value == '' : has(t.key) && t.key != '')"
                    + " && (!has(t.tolerationSeconds) || (has(t.effect) && t.effect == 'NoExecute')))"),
    WINDOW_ZONE(
            ".rollout.windows",
            "the timeZone of each of spec.rollout.windows must be an IANA time zone, such as Europe/Berlin",
            "!has(self.rollout.windows) || self.rollout.windows.all(w, timestamp('2000-01-01T00:00:00Z').getHours(w.timeZone) >= 0)"),
    STARTUP_TAINT_IS_OURS(
            ".startupTaint",
            "must be a taint of your own; gpunode would remove this taint while it is still needed",
            "!has(self.startupTaint) || !(self.startupTaint.startsWith('gpunode.dev/transition')"
                    + " || self.startupTaint == 'gpunode.dev/unhealthy'"
                    + " || self.startupTaint.startsWith('node.kubernetes.io/'))"),
    NEIGHBOURS_WITHOUT_PASSTHROUGH(
            ".passthrough.groupNeighbours",
            "no GPU has workload Passthrough, so no other device is bound to vfio-pci; remove groupNeighbours",
            "!has(self.passthrough.groupNeighbours) || size(self.passthrough.groupNeighbours) == 0"
                    + " || self.workload == 'Passthrough' || (has(self.gpus) && self.gpus.exists(r, r.workload == 'Passthrough'))"),
    /** TakeOver is allowed with workload Container, so that switching back takes only one edit. */
    TAKEOVER_WITHOUT_WORKLOAD(
            ".passthrough",
            "TakeOver contradicts workload Unmanaged, which rebinds no GPU; remove it or set workload Passthrough",
            "(self.passthrough.hostDriver == 'Refuse' && self.passthrough.consoleGpu == 'Refuse')"
                    + " || self.workload != 'Unmanaged' || (has(self.gpus) && self.gpus.exists(r, r.workload != 'Unmanaged'))"),
    MANAGED_DRIVER_VERSION(
            ".driver.version",
            "source Managed needs a version; set spec.driver.version, such as \"580.126.20\", or set source to Host to use the driver on the host",
            "self.driver.source != 'Managed' || has(self.driver.version)",
            Applies.UNLESS_STORED_BROKEN),
    MANAGED_VGPU_MANAGER_IMAGE(
            ".vgpuManager",
            "source Managed needs an image and a version; set spec.vgpuManager.image and version to an image that you built, or set source to Host to use the vGPU manager on the host",
            "!has(self.vgpuManager) || self.vgpuManager.source != 'Managed'"
                    + " || (has(self.vgpuManager.version) && self.vgpuManager.image != '')",
            Applies.UNLESS_STORED_BROKEN),
    SHARING_WITHOUT_CONTAINERS(
            ".sharing",
            "only GPUs with workload Container can be shared; for VMs, use workload Vgpu",
            "!has(self.sharing) || " + PolicyRule.HAS_CONTAINERS),
    SHARING_WITHOUT_PLUGIN(
            ".sharing",
            "gpunode configures sharing in its own device plugin; set spec.devicePlugin.source: Managed",
            "!has(self.sharing) || self.devicePlugin.source == 'Managed'"),
    SHARED_RESOURCES(
            ".sharing.resources",
            "each key must be nvidia.com/gpu or a MIG resource such as nvidia.com/mig-1g.10gb, and the strategy must be TimeSlicing",
            "!has(self.sharing) || !has(self.sharing.resources) || self.sharing.resources.all(k, self.sharing.strategy == 'TimeSlicing' && k.matches('"
                    + Sharing.RESOURCE_SYNTAX + "'))"),
    MPS_WITH_MIG(
            ".sharing.strategy",
            "Mps does not work on MIG instances; use TimeSlicing, or remove mig",
            "!has(self.sharing) || self.sharing.strategy != 'Mps' || ((!has(self.mig) || size(self.mig) == 0)"
                    + " && (!has(self.gpus) || self.gpus.all(r, !has(r.mig) || size(r.mig) == 0)))"),
    MPS_REPLICAS(
            ".sharing.replicas",
            "Mps serves at most " + Sharing.MAX_MPS_REPLICAS + " clients on a GPU; use fewer replicas, or TimeSlicing",
            "!has(self.sharing) || self.sharing.strategy != 'Mps' || self.sharing.replicas <= "
                    + Sharing.MAX_MPS_REPLICAS),
    VALIDATION_WITHOUT_CONTAINERS(
            ".validation",
            "no GPU has workload Container, so no container can test one; remove validation",
            "!has(self.validation) || " + PolicyRule.HAS_CONTAINERS),
    GPU_DIRECT_PRECOMPILED(
            ".driver.precompiled",
            "gds and gdrcopy build their modules from the driver's sources, which a precompiled image lacks; set precompiled to false, or disable them",
            "!self.driver.precompiled || !((has(self.driver.gds) && self.driver.gds.enabled)"
                    + " || (has(self.driver.gdrcopy) && self.driver.gdrcopy.enabled))"),
    GDS_PROPRIETARY(
            ".driver.kernelModuleType",
            "gds needs the open kernel modules; set kernelModuleType to Open or Auto, or disable gds",
            "self.driver.kernelModuleType != 'Proprietary' || !has(self.driver.gds) || !self.driver.gds.enabled"),
    DRA_WITHOUT_CONTAINERS(
            ".allocation",
            "Dra serves only GPUs with workload Container; for VMs, remove allocation",
            PolicyRule.UNLESS_DRA + PolicyRule.HAS_CONTAINERS),
    DRA_WITH_SHARING(
            ".sharing",
            "sharing is a feature of the device plugin, which does not run with allocation Dra; remove one of the two, or let several pods use one ResourceClaim",
            PolicyRule.UNLESS_DRA + "!has(self.sharing)"),
    DRA_WITH_OTHER_PROVIDER(
            ".allocation",
            "with Dra, gpunode must run the DRA driver and keep the device plugin off the node; set draDriver.source to Managed, and devicePlugin.source to Managed or None",
            PolicyRule.UNLESS_DRA
                    + "(self.devicePlugin.source != 'External' && (!has(self.draDriver) || self.draDriver.source == 'Managed'))"),
    DRA_FEATURE_GATES(
            ".draDriver.env",
            "FEATURE_GATES must be a plain value that enables none of DynamicMIG, PassthroughSupport, FabricManagerPartitioning and AllAlpha, because they would change the hardware that gpunode manages; use mig and workload Passthrough instead",
            "!has(self.draDriver) || !has(self.draDriver.env) || self.draDriver.env.all(e, e.name != 'FEATURE_GATES'"
                    + " || (!has(e.valueFrom) && (!has(e.value) || !e.value.matches('" + PolicyRule.CONTENDING_GATES
                    + "'))))");

    private static final String UNLESS_DRA = "!has(self.allocation) || self.allocation != 'Dra' || ";

    /** Go reads 1, t and true as true, in any case. The kubelet would replace $(NAME) with any text. The pattern is valid both in Java and in RE2. */
    private static final String CONTENDING_GATES =
            "(DynamicMIG|PassthroughSupport|FabricManagerPartitioning|AllAlpha)[^,=]*=[^,0fF]*[1tT]|[$]";

    private static final String HAS_CONTAINERS =
            "self.workload == 'Container' || (has(self.gpus) && self.gpus.exists(r, r.workload == 'Container'))";

    enum Applies {
        ALWAYS,
        /** The rule is newer than the CRD, so a stored policy that breaks it must stay writable. The API server's own ratcheting is not enough, because it ends with any edit of the spec. */
        UNLESS_STORED_BROKEN
    }

    final String field;
    final String message;
    final String cel;
    final Applies applies;

    PolicyRule(String field, String message, String cel) {
        this(field, message, cel, Applies.ALWAYS);
    }

    PolicyRule(String field, String message, String cel, Applies applies) {
        this.field = field;
        this.message = message;
        this.cel = applies == Applies.ALWAYS
                ? cel
                : cel + " || (oldSelf.hasValue() && !(" + cel.replace("self.", "oldSelf.value().") + "))";
        this.applies = applies;
    }

    /** Returns the first broken rule as "field: message". {@code stored} supplies the spec that this one replaces, if any. */
    public static Optional<String> firstBrokenBy(GpuNodePolicySpec spec, Supplier<Optional<GpuNodePolicySpec>> stored) {
        return Arrays.stream(values())
                .filter(rule -> !rule.holds(spec))
                .filter(rule -> rule.applies == Applies.ALWAYS
                        || stored.get().map(rule::holds).orElse(true))
                .map(rule -> "spec" + rule.field + ": " + rule.message)
                .findFirst();
    }

    private boolean holds(GpuNodePolicySpec spec) {
        var workloads = EnumSet.of(spec.workload());
        spec.gpus().forEach(rule -> workloads.add(rule.workload()));
        var selector = spec.nodeSelector();
        var settings = spec.passthrough();
        var taint = spec.startupTaint();
        var driver = spec.driver();
        var sharing = spec.sharing();
        boolean mps = sharing != null && sharing.usesMps();
        return switch (this) {
            case SELECTOR_VALUES ->
                selector.matchExpressions().stream()
                        .allMatch(e -> e.values().isEmpty()
                                == (e.operator() == Operator.EXISTS || e.operator() == Operator.DOES_NOT_EXIST));
            case EMPTY_SELECTOR -> selector.asksForAllNodes() || selector.namesLabels();
            case ALL_NODES_WITH_LABELS -> !(selector.asksForAllNodes() && selector.namesLabels());
            case EMPTY_MATCH ->
                spec.gpus().stream()
                        .noneMatch(rule -> rule.match().equals(new GpuRule.Match(List.of(), List.of(), List.of())));
            case CONTAINER_WITH_VGPU -> !workloads.containsAll(Set.of(Workload.CONTAINER, Workload.VGPU));
            case VGPU_TYPES ->
                spec.target().uses().stream()
                        .allMatch(use -> (use.workload() == Workload.VGPU) == (use.vgpu() != null));
            case MIG_PROFILES ->
                spec.target().uses().stream()
                        .allMatch(use -> use.mig() == null || use.workload() == Workload.CONTAINER);
            case TOLERATION_VALUES ->
                spec.tolerations().stream()
                        .allMatch(t -> ("Exists".equals(t.operator())
                                        ? t.value() == null || t.value().isEmpty()
                                        : t.key() != null && !t.key().isEmpty())
                                && (t.tolerationSeconds() == null || "NoExecute".equals(t.effect())));
            case WINDOW_ZONE -> spec.rollout().windows().stream().allMatch(Window::hasKnownZone);
            case STARTUP_TAINT_IS_OURS ->
                taint == null
                        || !(taint.startsWith(WellKnownKeys.TRANSITION_TAINT)
                                || taint.equals(WellKnownKeys.UNHEALTHY_TAINT)
                                || taint.startsWith("node.kubernetes.io/"));
            case NEIGHBOURS_WITHOUT_PASSTHROUGH ->
                settings.groupNeighbours().isEmpty() || workloads.contains(Workload.PASSTHROUGH);
            case TAKEOVER_WITHOUT_WORKLOAD ->
                (settings.hostDriver() == Consent.REFUSE && settings.consoleGpu() == Consent.REFUSE)
                        || !workloads.equals(Set.of(Workload.UNMANAGED));
            case SHARING_WITHOUT_CONTAINERS -> sharing == null || workloads.contains(Workload.CONTAINER);
            case SHARING_WITHOUT_PLUGIN ->
                sharing == null || spec.devicePlugin().source() == AddOnSettings.Provider.MANAGED;
            case SHARED_RESOURCES ->
                sharing == null
                        || sharing.resources() == null
                        || (!mps
                                && sharing.resources().keySet().stream()
                                        .allMatch(it -> it.matches(Sharing.RESOURCE_SYNTAX)));
            case MPS_WITH_MIG ->
                !mps
                        || spec.target().uses().stream()
                                .allMatch(use -> use.mig() == null || use.mig().isEmpty());
            case MPS_REPLICAS -> sharing == null || !mps || sharing.replicas() <= Sharing.MAX_MPS_REPLICAS;
            case VALIDATION_WITHOUT_CONTAINERS -> spec.validation() == null || workloads.contains(Workload.CONTAINER);
            case GPU_DIRECT_PRECOMPILED -> !driver.precompiled() || !(driver.loadsGds() || driver.loadsGdrcopy());
            case GDS_PROPRIETARY ->
                driver.kernelModuleType() != DriverSettings.ModuleType.PROPRIETARY || !driver.loadsGds();
            case DRA_WITHOUT_CONTAINERS, DRA_WITH_SHARING, DRA_WITH_OTHER_PROVIDER, DRA_FEATURE_GATES ->
                holdsForDra(spec, workloads);
            case MANAGED_DRIVER_VERSION -> driver.source() != Source.MANAGED || driver.version() != null;
            case MANAGED_VGPU_MANAGER_IMAGE -> {
                var manager = spec.vgpuManager();
                yield manager == null
                        || manager.source() != Source.MANAGED
                        || (manager.version() != null && !manager.image().isEmpty());
            }
        };
    }

    private boolean holdsForDra(GpuNodePolicySpec spec, Set<Workload> workloads) {
        var driver = spec.draDriver();
        if (this == DRA_FEATURE_GATES) {
            var contending = Pattern.compile(CONTENDING_GATES).asPredicate();
            return driver == null
                    || driver.env().stream()
                            .noneMatch(it -> it.name().equals("FEATURE_GATES")
                                    && (it.valueFrom() != null || contending.test(it.value())));
        }
        return spec.allocation() == null
                || switch (this) {
                    case DRA_WITHOUT_CONTAINERS -> workloads.contains(Workload.CONTAINER);
                    case DRA_WITH_SHARING -> spec.sharing() == null;
                    default ->
                        spec.devicePlugin().source() != AddOnSettings.Provider.EXTERNAL
                                && (driver == null || driver.source() == AddOnSettings.Provider.MANAGED);
                };
    }
}
