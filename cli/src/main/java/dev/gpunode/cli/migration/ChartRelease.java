package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.TextNode;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The Helm values that a Kubernetes object holds for one chart.
 *
 * @param object its kind and name, such as HelmRelease/gpus
 * @param path where in the object the values are
 * @param chart empty for an object that only adds to another: a patch, a HelmChartConfig or a ConfigMap
 * @param ownChart the chart comes from the user's repository or distribution, so its values.yaml is not NVIDIA's
 * @param references values that are kept elsewhere, in the order in which they are merged
 * @param parameters what {@code helm --set} gets; they win over all other values
 */
record ChartRelease(
        String object,
        String path,
        String chart,
        boolean ownChart,
        List<Reference> references,
        JsonNode values,
        List<Map.Entry<String, JsonNode>> parameters) {

    /**
     * Values outside the object.
     *
     * @param source the {@link #name} of the ConfigMap entry that holds them, or else words for the user
     * @param isValuesFile a file of values can stand in for it
     */
    record Reference(String field, String source, boolean isValuesFile) {}

    /** Empty for an object of another kind, or one that installs no chart. */
    static List<ChartRelease> allIn(JsonNode object) {
        var kind = object.path("kind").asText();
        // A HelmChartConfig belongs to the HelmChart of its name.
        var name = (kind.equals("HelmChartConfig") ? "HelmChart" : kind) + "/"
                + object.at("/metadata/name").asText();
        var spec = object.path("spec");
        return switch (kind) {
            case "HelmRelease" -> List.of(flux(name, spec));
            case "HelmChart", "HelmChartConfig" -> List.of(k3s(name, spec));
            case "Application" -> argo(name, spec);
            case "Package" -> cozystack(name, spec);
            case "ConfigMap" -> configMap(name, object.path("data"));
            default -> List.of();
        };
    }

    String name() {
        return object + "." + path;
    }

    /** This release with a patch or a HelmChartConfig on top. */
    ChartRelease with(ChartRelease patch) {
        return new ChartRelease(
                object,
                path,
                chart,
                ownChart,
                Stream.concat(references.stream(), patch.references.stream())
                        .distinct()
                        .toList(),
                HelmValues.merge(values, patch.values),
                Stream.concat(parameters.stream(), patch.parameters.stream()).toList());
    }

    /** Flux's helm-controller merges valuesFrom in order, and then values. */
    private static ChartRelease flux(String name, JsonNode spec) {
        var from = spec.path("valuesFrom").valueStream().map(reference -> {
            var source = reference.path("kind").asText() + "/"
                    + reference.path("name").asText() + ".data."
                    + reference.path("valuesKey").asText("values.yaml");
            var target = reference.path("targetPath").asText("");
            return target.isEmpty()
                    ? new Reference("spec.valuesFrom", source, true)
                    : new Reference("spec.valuesFrom", source + " for " + target, false);
        });
        var patches = spec.path("postRenderers").isEmpty()
                ? Stream.<Reference>empty()
                : Stream.of(new Reference("spec.postRenderers", "its patches", false));
        return new ChartRelease(
                name,
                "spec.values",
                spec.at("/chart/spec/chart").asText(spec.at("/chartRef/name").asText("")),
                spec.at("/chart/spec/sourceRef/kind").asText().matches("GitRepository|Bucket"),
                Stream.concat(from, patches).toList(),
                HelmValues.of(spec.path("values"), "spec.values"),
                List.of());
    }

    /** From lowest to highest in k3s's helm-controller: valuesContent, values, the HelmChartConfig, and set. */
    private static ChartRelease k3s(String name, JsonNode spec) {
        return new ChartRelease(
                name,
                "spec.valuesContent",
                spec.path("chart").asText(""),
                false,
                spec.path("valuesSecrets")
                        .valueStream()
                        .map(secret -> new Reference(
                                "spec.valuesSecrets",
                                "Secret/" + secret.path("name").asText(),
                                false))
                        .toList(),
                HelmValues.merge(
                        HelmValues.of(spec.path("valuesContent"), "spec.valuesContent"),
                        HelmValues.of(spec.path("values"), "spec.values")),
                List.copyOf(spec.path("set").properties()));
    }

    /** Argo CD ignores source where there are sources. */
    private static List<ChartRelease> argo(String name, JsonNode spec) {
        var sources = spec.path("sources");
        var all = sources.isEmpty()
                ? List.of(argoSource(name, "spec.source", spec.path("source")))
                : IntStream.range(0, sources.size())
                        .mapToObj(i -> argoSource(name, "spec.sources." + i, sources.path(i)))
                        .toList();
        // A directory in Git of which nothing more is said may hold plain manifests.
        return all.stream()
                .filter(release -> (!release.chart.isEmpty() && !release.ownChart)
                        || !release.values.isEmpty()
                        || !release.references.isEmpty()
                        || !release.parameters.isEmpty())
                .toList();
    }

    /** valuesObject replaces values whole (ValuesYAML in Argo CD's pkg/apis/application/v1alpha1/values.go). */
    private static ChartRelease argoSource(String name, String path, JsonNode source) {
        var helm = source.path("helm");
        var key = helm.hasNonNull("valuesObject") ? "valuesObject" : "values";
        var files = helm.path("valueFiles")
                .valueStream()
                .map(file -> new Reference(path + ".helm.valueFiles", file.asText(), true));
        var fileParameters = helm.path("fileParameters")
                .valueStream()
                .map(file -> new Reference(
                        path + ".helm.fileParameters", file.path("path").asText(), false));
        return new ChartRelease(
                name,
                path + ".helm." + key,
                source.path("chart").asText(source.path("path").asText("")),
                source.hasNonNull("path") && !source.hasNonNull("chart"),
                Stream.concat(files, fileParameters).toList(),
                HelmValues.of(helm.path(key), path + ".helm." + key),
                helm.path("parameters")
                        .valueStream()
                        .map(parameter -> Map.entry(
                                parameter.path("name").asText(),
                                parameter.hasNonNull("value") ? parameter.path("value") : TextNode.valueOf("")))
                        .toList());
    }

    private static List<ChartRelease> cozystack(String name, JsonNode spec) {
        return spec.path("components")
                .propertyStream()
                .map(component -> {
                    var path = "spec.components." + component.getKey() + ".values";
                    var values = HelmValues.of(component.getValue().path("values"), path);
                    return new ChartRelease(name, path, component.getKey(), true, List.of(), values, List.of());
                })
                .toList();
    }

    private static List<ChartRelease> configMap(String name, JsonNode data) {
        return data.propertyStream()
                .filter(entry -> ValuesSearch.AS_TEXT.matcher(entry.getKey()).matches())
                .filter(entry -> entry.getValue().isObject()
                        || HelmValues.embedded(entry.getValue(), entry.getKey()).stream()
                                .allMatch(JsonNode::isObject))
                .map(entry -> new ChartRelease(
                        name,
                        "data." + entry.getKey(),
                        "",
                        false,
                        List.of(),
                        HelmValues.of(entry.getValue(), entry.getKey()),
                        List.of()))
                .toList();
    }
}
