package dev.gpunode.operator.operands;

import com.fasterxml.jackson.core.JsonProcessingException;
import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.policy.PodToleration;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.operand.PodOptions;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The pull secrets, tolerations and options of an operand's pods. They are not part of a revision, so a DaemonSet has all that any of its nodes needs. */
public record Access(
        List<String> pullSecrets,
        List<PodToleration> tolerations,
        @Nullable PodOptions podOptions) {
    /** The DaemonSet annotation that records these values. They cannot be read from the pod template, because admission webhooks add to it. */
    public static final String ANNOTATION = "gpunode.dev/access";

    public static final Access NONE = new Access(List.of(), List.of(), null);

    public static Access of(Operand operand) {
        return new Access(
                operand.pullSecrets(), operand.tolerations(), operand.options().explicit());
    }

    /** The result is empty if the annotation is missing or damaged. The operator then writes it again. */
    public static Optional<Access> read(@Nullable String annotation) {
        try {
            return annotation == null
                    ? Optional.empty()
                    : Optional.of(CanonicalJson.parse(CanonicalJson.readTree(annotation), Access.class));
        } catch (JsonProcessingException | IllegalArgumentException e) {
            return Optional.empty();
        }
    }

    String write() {
        return CanonicalJson.tree(this).toString();
    }

    public boolean covers(Access other) {
        return pullSecrets.containsAll(other.pullSecrets)
                && tolerations.containsAll(other.tolerations)
                && options().and(other.options()).equals(options());
    }

    public PodOptions options() {
        return Objects.requireNonNullElse(podOptions, PodOptions.NONE);
    }

    public Access and(Access other) {
        var options = options().and(other.options()).orNull();
        return new Access(union(pullSecrets, other.pullSecrets), union(tolerations, other.tolerations), options);
    }

    static <T> List<T> union(List<T> first, List<T> second) {
        return Stream.concat(first.stream(), second.stream()).distinct().toList();
    }

    public Operand givenTo(Operand operand) {
        return operand.withAccess(pullSecrets, tolerations, options());
    }
}
