package dev.gpunode.operator.operands;

import com.fasterxml.jackson.core.JsonProcessingException;
import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.policy.PodToleration;
import dev.gpunode.core.operand.Operand;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The pull secrets and tolerations of an operand's pods. They are not part of a revision, so a DaemonSet has all that any of its nodes needs. */
public record Access(List<String> pullSecrets, List<PodToleration> tolerations) {
    /** The DaemonSet annotation that records this. The pod template cannot serve, because admission webhooks add to both lists. */
    public static final String ANNOTATION = "gpunode.dev/access";

    public static final Access NONE = new Access(List.of(), List.of());

    public static Access of(Operand operand) {
        return new Access(operand.pullSecrets(), operand.tolerations());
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
        return pullSecrets.containsAll(other.pullSecrets) && tolerations.containsAll(other.tolerations);
    }

    public Access and(Access other) {
        return new Access(union(pullSecrets, other.pullSecrets), union(tolerations, other.tolerations));
    }

    static <T> List<T> union(List<T> first, List<T> second) {
        return Stream.concat(first.stream(), second.stream()).distinct().toList();
    }

    public Operand givenTo(Operand operand) {
        return operand.withAccess(pullSecrets, tolerations);
    }
}
