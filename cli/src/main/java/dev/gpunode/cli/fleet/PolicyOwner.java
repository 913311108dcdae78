package dev.gpunode.cli.fleet;

import io.fabric8.kubernetes.api.model.ObjectMeta;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A tool that applies a policy from its own source, and therefore reverts an edit that is made in the cluster. */
public record PolicyOwner(String tool, @Nullable String name) {
    private static final String FLUX = "Flux";
    private static final String ARGO_CD = "Argo CD";
    private static final String HELM = "Helm";

    /** Flux and Argo CD are checked first, because what they install from a chart also has Helm's metadata. */
    static Optional<PolicyOwner> of(ObjectMeta metadata) {
        var labels = metadata.getLabels();
        var annotations = metadata.getAnnotations();
        return named(FLUX, labels.get("kustomize.toolkit.fluxcd.io/name"))
                .or(() -> named(FLUX, labels.get("helm.toolkit.fluxcd.io/name")))
                .or(() -> named(ARGO_CD, annotations.get("argocd.argoproj.io/tracking-id")))
                .or(() -> named(ARGO_CD, labels.get("argocd.argoproj.io/instance")))
                .or(() -> unnamed(ARGO_CD, hasFieldManager(metadata, "argocd.*")))
                .or(() -> unnamed(FLUX, hasFieldManager(metadata, "(kustomize|helm)-controller")))
                .or(() -> named(HELM, annotations.get("meta.helm.sh/release-name")))
                .or(() -> unnamed(HELM, HELM.equals(labels.get("app.kubernetes.io/managed-by"))));
    }

    private static boolean hasFieldManager(ObjectMeta metadata, String pattern) {
        return metadata.getManagedFields().stream()
                .anyMatch(entry -> String.valueOf(entry.getManager()).matches(pattern));
    }

    /** Argo CD's tracking id starts with the name of the application and a colon. */
    private static Optional<PolicyOwner> named(String tool, @Nullable String id) {
        return Optional.ofNullable(id).map(found -> new PolicyOwner(tool, found.split(":", -1)[0]));
    }

    private static Optional<PolicyOwner> unnamed(String tool, boolean found) {
        return found ? Optional.of(new PolicyOwner(tool, null)) : Optional.empty();
    }

    String warning() {
        var when = tool.equals(HELM)
                ? "at the next upgrade of the release. Make the same change in the chart or its values."
                : "when it next syncs. Make the same change in Git.";
        return tool + (name == null ? "" : " (" + name + ")") + " owns this policy, and will revert this edit " + when;
    }
}
