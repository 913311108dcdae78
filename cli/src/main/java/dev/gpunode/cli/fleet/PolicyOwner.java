package dev.gpunode.cli.fleet;

import io.fabric8.kubernetes.api.model.ObjectMeta;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A tool that applies a policy from a source of its own, and so undoes an edit that is made in the cluster. */
public record PolicyOwner(String tool, @Nullable String name) {

    private static final String FLUX = "Flux";
    private static final String ARGO_CD = "Argo CD";
    private static final String HELM = "Helm";

    /** Flux and Argo CD come first: what they install from a chart also has Helm's marks. */
    static Optional<PolicyOwner> of(ObjectMeta metadata) {
        var labels = metadata.getLabels();
        var annotations = metadata.getAnnotations();
        var managers = metadata.getManagedFields().stream()
                .map(entry -> String.valueOf(entry.getManager()))
                .toList();
        return named(FLUX, labels.get("kustomize.toolkit.fluxcd.io/name"))
                .or(() -> named(FLUX, labels.get("helm.toolkit.fluxcd.io/name")))
                .or(() -> named(ARGO_CD, annotations.get("argocd.argoproj.io/tracking-id")))
                .or(() -> named(ARGO_CD, labels.get("argocd.argoproj.io/instance")))
                .or(() -> unnamed(ARGO_CD, managers.stream().anyMatch(manager -> manager.startsWith("argocd"))))
                .or(() -> unnamed(
                        FLUX, managers.contains("kustomize-controller") || managers.contains("helm-controller")))
                .or(() -> named(HELM, annotations.get("meta.helm.sh/release-name")))
                .or(() -> unnamed(HELM, HELM.equals(labels.get("app.kubernetes.io/managed-by"))));
    }

    /** Argo CD's tracking id begins with the application's name and a colon. */
    private static Optional<PolicyOwner> named(String tool, @Nullable String mark) {
        return Optional.ofNullable(mark).map(found -> new PolicyOwner(tool, found.split(":", -1)[0]));
    }

    private static Optional<PolicyOwner> unnamed(String tool, boolean found) {
        return found ? Optional.of(new PolicyOwner(tool, null)) : Optional.empty();
    }

    String warning() {
        return tool + (name == null ? "" : " (" + name + ")") + " owns this policy, and will revert this edit "
                + (tool.equals(HELM)
                        ? "at the next upgrade of the release. Make the same change in the chart or its values."
                        : "when it next syncs. Make the same change in Git.");
    }
}
