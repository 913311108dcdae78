package dev.gpunode.operator.operands;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.policy.PodToleration;
import dev.gpunode.core.operand.Operand;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What policies give an operand's pods to reach their nodes and their images. It is no part of a revision, so a DaemonSet has
 * what any of its nodes asks for.
 */
public record Access(List<String> pullSecrets, List<PodToleration> tolerations) {
    /** On a DaemonSet. Its template cannot say this, because admission webhooks add to both lists. */
    public static final String ANNOTATION = "gpunode.dev/access";

    public static final Access NONE = new Access(List.of(), List.of());

    private static final ObjectMapper JSON = new ObjectMapper();

    public static Access of(Operand operand) {
        return new Access(operand.pullSecrets(), operand.tolerations());
    }

    /** Empty for a missing or damaged annotation, which is then written anew. */
    public static Optional<Access> read(@Nullable String annotation) {
        try {
            return annotation == null
                    ? Optional.empty()
                    : Optional.of(CanonicalJson.parse(JSON.readTree(annotation), Access.class));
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
        return new Access(
                Stream.concat(pullSecrets.stream(), other.pullSecrets.stream())
                        .distinct()
                        .toList(),
                Stream.concat(tolerations.stream(), other.tolerations.stream())
                        .distinct()
                        .toList());
    }

    public Operand givenTo(Operand operand) {
        return operand.withAccess(pullSecrets, tolerations);
    }
}
