package dev.gpunode.operator.cluster;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.core.kubevirt.AllowList;
import dev.gpunode.runtime.OnChange;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.dsl.base.ResourceDefinitionContext;
import io.fabric8.kubernetes.client.informers.SharedIndexInformer;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/** Watches one kind of KubeVirt resource while its CRD exists. It also watches the CRD, so waiting costs no request. */
final class OptionalResource {
    private static final ResourceDefinitionContext DEFINITION =
            contextOf("apiextensions.k8s.io", "v1", "CustomResourceDefinition", false);

    private final KubernetesClient client;
    private final List<AllowList.Form> forms;
    private final Runnable onChange;
    private final SharedIndexInformer<GenericKubernetesResource> definitions;
    private volatile @Nullable Followed followed;

    private record Followed(
            AllowList.Form form,
            SharedIndexInformer<GenericKubernetesResource> informer,
            CompletableFuture<?> listed) {}

    /** The forms are the versions of the kind that gpunode can read. */
    OptionalResource(KubernetesClient client, List<AllowList.Form> forms, Runnable onChange) {
        this.client = client;
        this.forms = forms;
        this.onChange = onChange;
        var context = contextOf(forms.get(0));
        definitions = client.genericKubernetesResources(DEFINITION)
                .withName(context.getPlural() + "." + context.getGroup())
                .runnableInformer(0);
    }

    static ResourceDefinitionContext contextOf(AllowList.Form form) {
        return contextOf(form.group(), form.version(), form.kind(), true);
    }

    private static ResourceDefinitionContext contextOf(String group, String version, String kind, boolean namespaced) {
        return new ResourceDefinitionContext.Builder()
                .withGroup(group)
                .withVersion(version)
                .withKind(kind)
                .withPlural(kind.toLowerCase(Locale.ROOT) + "s")
                .withNamespaced(namespaced)
                .build();
    }

    /** Returns when the resources have been listed. After an exception, it keeps trying in the background. */
    void start() throws InterruptedException, ExecutionException, TimeoutException {
        follow(definitions, this::onDefinition).get(10, TimeUnit.SECONDS);
        onDefinition();
        var current = followed;
        if (current != null) {
            current.listed().get(10, TimeUnit.SECONDS);
        }
    }

    <T> List<T> list(BiFunction<AllowList.Form, JsonNode, T> reader) {
        var current = followed;
        return current == null
                ? List.of()
                : current.informer().getStore().list().stream()
                        .map(resource -> reader.apply(current.form(), tree(resource)))
                        .toList();
    }

    /** Prefers the stored version, which needs no conversion webhook. */
    private synchronized void onDefinition() {
        var form = definitions.getStore().list().stream()
                .map(this::tree)
                .filter(OptionalResource::isEstablished)
                .flatMap(crd -> crd.at("/spec/versions").valueStream())
                .filter(version -> version.path("served").asBoolean())
                .sorted(Comparator.comparing(version -> !version.path("storage").asBoolean()))
                .map(version -> version.path("name").asText())
                .flatMap(name -> forms.stream().filter(known -> known.version().equals(name)))
                .findFirst()
                .orElse(null);
        var before = followed;
        if (form == (before == null ? null : before.form())) {
            return;
        }
        if (before != null) {
            before.informer().close();
            followed = null;
        }
        if (form != null) {
            var resources = client.genericKubernetesResources(contextOf(form));
            var informer = resources.inAnyNamespace().runnableInformer(0);
            followed = new Followed(form, informer, follow(informer, onChange));
        }
        onChange.run();
    }

    private static boolean isEstablished(JsonNode crd) {
        var conditions = crd.at("/status/conditions").valueStream();
        return conditions.anyMatch(it -> it.path("type").asText().equals("Established")
                && it.path("status").asText().equals("True"));
    }

    private JsonNode tree(GenericKubernetesResource resource) {
        return client.getKubernetesSerialization().convertValue(resource, JsonNode.class);
    }

    private static CompletableFuture<?> follow(
            SharedIndexInformer<GenericKubernetesResource> informer, Runnable onChange) {
        return informer.exceptionHandler((started, problem) -> true)
                .addEventHandler(new OnChange<>(onChange))
                .start()
                .toCompletableFuture();
    }
}
