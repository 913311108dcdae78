package dev.gpunode.runtime.kubernetes;

import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.KubernetesResourceList;
import io.fabric8.kubernetes.api.model.ListOptionsBuilder;
import io.fabric8.kubernetes.client.dsl.Listable;
import java.util.function.Consumer;

/** Reads long lists in pages, so that only one page is in memory at a time. */
public final class Pages {

    public static final long SIZE = 200;

    private Pages() {}

    public static <T extends HasMetadata> void forEach(
            Listable<? extends KubernetesResourceList<T>> source, Consumer<T> action) {
        var options = new ListOptionsBuilder().withLimit(SIZE).build();
        do {
            var page = source.list(options);
            page.getItems().forEach(action);
            options.setContinue(
                    page.getMetadata() == null ? null : page.getMetadata().getContinue());
        } while (options.getContinue() != null && !options.getContinue().isEmpty());
    }
}
