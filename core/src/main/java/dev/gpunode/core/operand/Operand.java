package dev.gpunode.core.operand;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.EnvSource;
import dev.gpunode.api.policy.OperandsSpec;
import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.PodToleration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One operand, with the settings that it has on one kind of host.
 *
 * <p>Its revision is a hash of these components, which all come from the node's target. A new release of gpunode therefore restarts no operand. The hash leaves out pull secrets and tolerations, because a running pod does not need new ones. It leaves out the pod options if a new pod would need a drain.
 *
 * @param parameters what the pod template needs to know about the policy and the host
 * @param alias the revision under which an earlier release started the operand
 */
public record Operand(
        OperandKind kind,
        String image,
        List<String> pullSecrets,
        List<PodSettings.Variable> env,
        @Nullable List<EnvSource> envFrom,
        PodSettings.@Nullable Resources resources,
        List<PodToleration> tolerations,
        @Nullable PodOptions podOptions,
        Map<String, String> parameters,
        @Nullable String alias) {

    /** A parameter of the validator. It is true if another operator runs the toolkit. */
    public static final String EXTERNAL_TOOLKIT = "externalToolkit";

    /** A parameter of any operand. If it is true, the pod runs under the RuntimeClass {@link #NVIDIA_RUNTIME}. */
    static final String RUNTIME_CLASS = "runtimeClass";

    static final String NVIDIA_RUNTIME = "nvidia";

    private static final LoadingCache<Operand, String> REVISIONS =
            Caffeine.newBuilder().maximumSize(512).executor(Runnable::run).build(Operand::hash);
    private static final LoadingCache<ResolvedTarget, List<Operand>> OF_TARGETS =
            Caffeine.newBuilder().maximumSize(512).executor(Runnable::run).build(Operand::deriveAll);

    /** Returns the operands that gpunode runs for a target, in the order in which they start. */
    public static List<Operand> allOf(@Nullable ResolvedTarget target) {
        return target == null ? List.of() : OF_TARGETS.get(target);
    }

    /** Returns the operands that stay on the node after a transition. */
    public static List<Operand> lastingIn(@Nullable ResolvedTarget target) {
        return allOf(target).stream()
                .filter(operand -> operand.kind.role() != OperandRole.PROBE)
                .toList();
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

    public boolean isOn(String parameter) {
        return "true".equals(parameters.get(parameter));
    }

    /** Returns the RuntimeClass that the operand's pod runs under, if it names one. */
    public Optional<String> runtimeClass() {
        return isOn(RUNTIME_CLASS) ? Optional.of(NVIDIA_RUNTIME) : Optional.empty();
    }

    /** Returns the RuntimeClasses that the operand runs under, or whose handlers it provides. */
    public List<String> runtimeClasses() {
        return kind.definition.runtimeClasses(this);
    }

    /** Returns every value that the operand's {@link PodTemplate} may refer to. */
    public Map<String, String> templateValues() {
        return OperandContext.merge(
                parameters, kind.definition.derivedValues(this), Map.of("image", image, "revision", revision()));
    }

    public List<OperandFile> files() {
        return kind.definition.files(this);
    }

    public PodOptions options() {
        return Objects.requireNonNullElse(podOptions, PodOptions.NONE);
    }

    /** Returns a copy that has the same revision. Options that are part of the revision stay as they are. */
    public Operand withAccess(List<String> secrets, List<PodToleration> tolerated, PodOptions newOptions) {
        var options = kind.needsDrain() ? newOptions.orNull() : podOptions;
        return new Operand(kind, image, secrets, env, envFrom, resources, tolerated, options, parameters, alias);
    }

    /** The copy has the same revision if it only replaces hashes with their values. */
    public Operand withEnv(List<PodSettings.Variable> variables) {
        return new Operand(
                kind, image, pullSecrets, variables, envFrom, resources, tolerations, podOptions, parameters, alias);
    }

    /** Returns the policy's tolerations, followed by one for its startup taint. */
    public static List<PodToleration> tolerationsOf(OperandsSpec software) {
        var startup = Stream.ofNullable(software.startupTaint()).map(PodToleration::of);
        return Stream.concat(software.tolerations().stream(), startup).toList();
    }

    String parameter(String name) {
        return Objects.requireNonNull(parameters.get(name), name);
    }

    static String imageOf(PodSettings settings, String tagSuffix) {
        return imageOf(settings.image(), String.valueOf(settings.version()), tagSuffix);
    }

    static String imageOf(String repository, String version, String tagSuffix) {
        return repository + (version.startsWith("sha256:") ? "@" + version : ":" + version + tagSuffix);
    }

    private static List<Operand> deriveAll(ResolvedTarget target) {
        var node = new OperandContext(target);
        return Stream.of(OperandKind.values())
                .filter(kind -> kind.workloads().stream().anyMatch(node::has))
                .flatMap(kind -> kind.definition.settings(node).map(settings -> derive(kind, settings, node)).stream())
                .map(operand -> operand.withAliasFrom(target))
                .toList();
    }

    private static Operand derive(OperandKind kind, PodSettings settings, OperandContext node) {
        var parameters = new TreeMap<>(kind.definition.parameters(node));
        // Version 1 of a template is not part of the revision.
        kind.templateIn(node.target())
                .filter(version -> version != 1)
                .ifPresent(version -> parameters.put("template", version.toString()));
        // The template of a driver already tolerates every taint.
        var tolerations = kind.loadsDriver() ? List.<PodToleration>of() : tolerationsOf(node.software());
        var image = imageOf(settings, kind.definition.tagSuffix(node));
        var secrets = settings.imagePullSecrets();
        var env = settings.env();
        return new Operand(
                kind,
                image,
                secrets,
                env,
                settings.envFrom(),
                settings.resources(),
                tolerations,
                PodOptions.of(settings).orNull(),
                parameters,
                null);
    }

    /** A target of stored format 1 has no aliases. The releases that wrote that format hashed the whole operand. */
    private Operand withAliasFrom(ResolvedTarget target) {
        var aliases = target.aliases();
        var earlier = aliases == null ? CanonicalJson.hash(this, 8) : aliases.get(revision());
        return new Operand(
                kind, image, pullSecrets, env, envFrom, resources, tolerations, podOptions, parameters, earlier);
    }

    private String hash() {
        var hashedEnv = env.stream().map(PodSettings.Variable::withoutValue).toList();
        return CanonicalJson.hash(
                withAccess(List.of(), List.of(), PodOptions.NONE).withEnv(hashedEnv), 8);
    }
}
