package dev.gpunode.core.operand;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.node.GpuPartitioning;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.AddOnSettings;
import dev.gpunode.api.policy.EnvSource;
import dev.gpunode.api.policy.MigStrategy;
import dev.gpunode.api.policy.OperandsSpec;
import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.PodToleration;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One operand as one kind of host runs it. Its revision hashes these inputs, which all come from the applied target. So a new
 * release of gpunode restarts no operand. Pull secrets and tolerations are left out, because a running pod needs no new ones.
 *
 * @param parameters what its pod template needs to know of the policy and the host
 * @param alias the revision under which an earlier release started it
 */
public record Operand(
        OperandKind kind,
        String image,
        List<String> pullSecrets,
        List<PodSettings.Variable> env,
        @Nullable List<EnvSource> envFrom,
        PodSettings.@Nullable Resources resources,
        List<PodToleration> tolerations,
        Map<String, String> parameters,
        @Nullable String alias) {
    /** A parameter of the validator: true where another operator runs the toolkit. */
    public static final String EXTERNAL_TOOLKIT = "externalToolkit";

    private static final LoadingCache<Operand, String> REVISIONS =
            Caffeine.newBuilder().maximumSize(512).executor(Runnable::run).build(Operand::hash);
    private static final LoadingCache<ResolvedTarget, List<Operand>> OF_TARGETS =
            Caffeine.newBuilder().maximumSize(512).executor(Runnable::run).build(Operand::derive);

    /** The operands that gpunode runs for a target, in the order in which they start. */
    public static List<Operand> allOf(@Nullable ResolvedTarget target) {
        return target == null ? List.of() : OF_TARGETS.get(target);
    }

    private static List<Operand> derive(ResolvedTarget target) {
        var software = target.assignment().target().software();
        var operands = new ArrayList<Operand>();
        var stack = target.stack();
        boolean vgpus = target.uses(Workload.VGPU);
        if (stack != null && stack.driver() == Source.MANAGED) {
            var settings = software.driverFor(vgpus);
            var suffix =
                    (stack.kernel() == null ? "" : "-" + stack.kernel()) + (stack.os() == null ? "" : "-" + stack.os());
            var type = settings.kernelModuleType().name().toLowerCase(Locale.ROOT);
            var parameters = new TreeMap<>(Map.of("moduleType", type));
            if (stack.subscriptionFiles() != null) {
                parameters.put("subscriptionFiles", String.join(" ", stack.subscriptionFiles()));
            }
            operands.add(
                    of(vgpus ? OperandKind.VGPU_MANAGER : OperandKind.DRIVER, settings, suffix, software, parameters));
        }
        if (stack != null && !vgpus) {
            operands.addAll(forContainers(software, stack, migParameters(target)));
            OperandKind.VALIDATOR.templateIn(target).ifPresent(version -> operands.add(validator(software, stack)));
        }
        var sandbox = software.sandboxDevicePlugin();
        if (sandbox.source() == AddOnSettings.Provider.MANAGED && (vgpus || target.uses(Workload.PASSTHROUGH))) {
            var parameters = new TreeMap<>(shellless(software));
            parameters.putAll(vgpus ? Map.of("vgpu", "true") : Map.of());
            operands.add(of(OperandKind.SANDBOX_DEVICE_PLUGIN, sandbox, "", software, parameters));
        }
        operands.replaceAll(
                operand -> operand.withTemplate(operand.kind.templateIn(target).orElse(1)));
        var aliases = target.aliases();
        // The releases with stored format 1 hashed the whole operand.
        operands.replaceAll(operand ->
                operand.withAlias(aliases == null ? CanonicalJson.hash(operand, 8) : aliases.get(operand.revision())));
        operands.sort(Comparator.comparing(Operand::kind));
        return List.copyOf(operands);
    }

    public static Optional<Operand> find(List<Operand> operands, OperandKind kind) {
        for (var operand : operands) {
            if (operand.kind == kind) {
                return Optional.of(operand);
            }
        }
        return Optional.empty();
    }

    public static Optional<Operand> driverIn(List<Operand> operands) {
        for (var operand : operands) {
            if (operand.kind.loadsDriver()) {
                return Optional.of(operand);
            }
        }
        return Optional.empty();
    }

    public String revision() {
        return alias == null ? REVISIONS.get(this) : alias;
    }

    private String hash() {
        return CanonicalJson.hash(
                withAccess(List.of(), List.of())
                        .withEnv(env.stream()
                                .map(PodSettings.Variable::withoutValue)
                                .toList()),
                8);
    }

    /** The revision stays the same. */
    public Operand withAccess(List<String> newPullSecrets, List<PodToleration> newTolerations) {
        return new Operand(kind, image, newPullSecrets, env, envFrom, resources, newTolerations, parameters, alias);
    }

    /** The revision stays the same if only hashes are replaced by their values. */
    public Operand withEnv(List<PodSettings.Variable> variables) {
        return new Operand(kind, image, pullSecrets, variables, envFrom, resources, tolerations, parameters, alias);
    }

    private Operand withAlias(@Nullable String revision) {
        return new Operand(kind, image, pullSecrets, env, envFrom, resources, tolerations, parameters, revision);
    }

    public boolean isOn(String parameter) {
        return "true".equals(parameters.get(parameter));
    }

    public String parameter(String name) {
        return Objects.requireNonNull(parameters.get(name), name);
    }

    /** Version 1 is no part of the revision. */
    private Operand withTemplate(int version) {
        if (version == 1) {
            return this;
        }
        var versioned = new TreeMap<>(parameters);
        versioned.put("template", String.valueOf(version));
        return new Operand(kind, image, pullSecrets, env, envFrom, resources, tolerations, versioned, alias);
    }

    /**
     * It borrows the device plugin's image, which has a shell and no driver files of its own. It names no RuntimeClass where
     * the host's default runtime gives pods their GPUs, because users' pods name none there.
     */
    private static Operand validator(OperandsSpec software, ResolvedStack stack) {
        var plugin = software.devicePlugin();
        var imageOnly = new AddOnSettings(
                plugin.source(), plugin.image(), plugin.version(), plugin.imagePullSecrets(), List.of(), null, null);
        boolean byDefault = stack.toolkit() == Source.HOST && Boolean.TRUE.equals(stack.defaultRuntime());
        var parameters = Map.of(
                "runtimeClass",
                String.valueOf(stack.runtimeClass() && !byDefault),
                EXTERNAL_TOOLKIT,
                String.valueOf(stack.toolkit() == Source.EXTERNAL));
        return of(OperandKind.VALIDATOR, imageOnly, "", software, parameters);
    }

    /** With version 1 of the plugin's template, the strategy is part of the revision only where the policy divides a GPU. */
    private static Map<String, String> migParameters(ResolvedTarget target) {
        var strategy = Objects.requireNonNullElse(
                target.assignment().target().software().migStrategy(), MigStrategy.MIXED);
        boolean divided = target.cards().stream()
                .flatMap(card -> card.division().stream())
                .anyMatch(GpuPartitioning::hasPartitions);
        return divided
                        || OperandKind.DEVICE_PLUGIN
                                .templateIn(target)
                                .or(() -> OperandKind.FEATURE_DISCOVERY.templateIn(target))
                                .isPresent()
                ? Map.of("migStrategy", strategy.name().toLowerCase(Locale.ROOT))
                : Map.of();
    }

    private static List<Operand> forContainers(OperandsSpec software, ResolvedStack stack, Map<String, String> mig) {
        var operands = new ArrayList<Operand>();
        var cdi = String.valueOf(stack.cdi());
        var toolkitRoot = software.hostPaths().toolkitRoot();

        if (stack.toolkit() == Source.MANAGED) {
            var parameters = new TreeMap<>(Map.of(
                    "cdi",
                    cdi,
                    "toolkitRoot",
                    toolkitRoot,
                    "runtime",
                    stack.runtime(),
                    "runtimeConfig",
                    stack.runtimeConfig(),
                    "runtimeSocket",
                    stack.runtimeSocket()));
            putIfSet(parameters, "runtimeDropIn", stack.runtimeDropIn());
            putIfSet(parameters, "runtimeConfigSource", stack.runtimeConfigSource());
            operands.add(of(OperandKind.TOOLKIT, software.toolkit(), "", software, parameters));
        }
        var runtimeClass = Map.of("runtimeClass", String.valueOf(stack.runtimeClass()));
        var discovery = new TreeMap<>(runtimeClass);
        discovery.putAll(mig);
        var plugin = new TreeMap<>(discovery);
        plugin.putAll(Map.of("cdi", cdi, "kubeletRoot", software.hostPaths().kubeletRoot()));
        putIfSet(plugin, "hostCdiHook", stack.cdiHook());
        if (stack.toolkit() != Source.HOST) {
            plugin.put("toolkitRoot", toolkitRoot);
        }
        var exporter = new TreeMap<>(runtimeClass);
        exporter.putAll(shellless(software));
        addOn(OperandKind.DEVICE_PLUGIN, software.devicePlugin(), software, plugin)
                .ifPresent(operands::add);
        addOn(OperandKind.FEATURE_DISCOVERY, software.featureDiscovery(), software, discovery)
                .ifPresent(operands::add);
        addOn(OperandKind.METRICS_EXPORTER, software.metricsExporter(), software, exporter)
                .ifPresent(operands::add);
        return operands;
    }

    /** A parameter that is left out does not change the revision. */
    private static void putIfSet(Map<String, String> parameters, String name, @Nullable String value) {
        if (value != null) {
            parameters.put(name, value);
        }
    }

    /** These images have no shell to wait in, so their init container borrows the device plugin's. */
    private static Map<String, String> shellless(OperandsSpec software) {
        return Map.of(
                "waitImage",
                reference(software.devicePlugin(), ""),
                "kubeletRoot",
                software.hostPaths().kubeletRoot());
    }

    private static Optional<Operand> addOn(
            OperandKind kind, AddOnSettings settings, OperandsSpec software, Map<String, String> parameters) {
        return settings.source() == AddOnSettings.Provider.MANAGED
                ? Optional.of(of(kind, settings, "", software, parameters))
                : Optional.empty();
    }

    /** The driver tolerates every taint already. */
    private static Operand of(
            OperandKind kind,
            PodSettings settings,
            String tagSuffix,
            OperandsSpec software,
            Map<String, String> parameters) {
        var tolerations = Stream.concat(
                        software.tolerations().stream(),
                        Stream.ofNullable(software.startupTaint()).map(PodToleration::of))
                .filter(toleration -> !kind.loadsDriver())
                .toList();
        return new Operand(
                kind,
                reference(settings, tagSuffix),
                settings.imagePullSecrets(),
                settings.env(),
                settings.envFrom(),
                settings.resources(),
                tolerations,
                parameters,
                null);
    }

    private static String reference(PodSettings settings, String tagSuffix) {
        var version = String.valueOf(settings.version());
        return settings.image() + (version.startsWith("sha256:") ? "@" + version : ":" + version + tagSuffix);
    }
}
