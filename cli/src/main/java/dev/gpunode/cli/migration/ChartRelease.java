package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.TextNode;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * The Helm values that a Kubernetes object has for one chart.
 *
 * @param object the kind and name, such as HelmRelease/gpus
 * @param path where the values are in the object
 * @param chart empty for an object that only adds to another: a patch, a HelmChartConfig or a ConfigMap
 * @param customChart the chart comes from the user's repository or distribution, so its values.yaml is not NVIDIA's
 * @param references the values that are stored elsewhere, in the order in which they are merged
 * @param parameters the arguments of {@code helm --set}, which override all other values
 */
record ChartRelease(
        String object,
        String path,
        String chart,
        boolean customChart,
        List<Reference> references,
        JsonNode values,
        List<Map.Entry<String, JsonNode>> parameters) {

    /**
     * Values that are stored outside the object.
     *
     * @param source the {@link #name} of the ConfigMap entry that has them, or otherwise a description for the user
     * @param isValuesFile the user can give them to import as a values file
     */
    record Reference(String field, String source, boolean isValuesFile) {}

    /** Returns nothing for an object of another kind, or for one that installs no chart. */
    static List<ChartRelease> allIn(JsonNode object) {
        var kind = object.path("kind").asText();
        // A HelmChartConfig belongs to the HelmChart of the same name.
        var name = (kind.equals("HelmChartConfig") ? "HelmChart" : kind) + "/" + text(object, "/metadata/name");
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

    /** Returns the values after the release's parameters have overridden them. */
    JsonNode applyParameters(JsonNode base) {
        var result = base;
        for (var parameter : parameters) {
            result = HelmValues.set(result, parameter.getKey(), parameter.getValue());
        }
        return result;
    }

    /** Applies a patch or a HelmChartConfig to this release. */
    ChartRelease with(ChartRelease patch) {
        var referred =
                Stream.concat(references.stream(), patch.references.stream()).distinct();
        var arguments = Stream.concat(parameters.stream(), patch.parameters.stream());
        var merged = HelmValues.merge(values, patch.values);
        return new ChartRelease(object, path, chart, customChart, referred.toList(), merged, arguments.toList());
    }

    /** Flux's helm-controller merges valuesFrom in order, and then values. */
    private static ChartRelease flux(String name, JsonNode spec) {
        var references = new ArrayList<Reference>();
        for (var from : spec.path("valuesFrom")) {
            var key = from.path("valuesKey").asText("values.yaml");
            var source = text(from, "/kind") + "/" + text(from, "/name") + ".data." + key;
            var target = text(from, "/targetPath");
            boolean wholeFile = target.isEmpty();
            references.add(new Reference("spec.valuesFrom", wholeFile ? source : source + " for " + target, wholeFile));
        }
        if (!spec.path("postRenderers").valueStream().allMatch(ChartRelease::patchesOnlyDeployments)) {
            references.add(new Reference("spec.postRenderers", "its patches", false));
        }
        var chart = spec.at("/chart/spec/chart").asText(text(spec, "/chartRef/name"));
        boolean custom = text(spec, "/chart/spec/sourceRef/kind").matches("GitRepository|Bucket");
        var values = HelmValues.of(spec.path("values"), "spec.values");
        return new ChartRelease(name, "spec.values", chart, custom, references, values, List.of());
    }

    /** The chart's Deployments are the controllers of GPU Operator and of Node Feature Discovery. No operand is among them. */
    private static boolean patchesOnlyDeployments(JsonNode renderer) {
        var patches = renderer.at("/kustomize/patches");
        return renderer.path("kustomize").size() == 1
                && patches.isArray()
                && patches.valueStream()
                        .allMatch(patch -> text(patch, "/target/kind").equals("Deployment"));
    }

    /** The precedence in k3s's helm-controller, from lowest to highest: valuesContent, values, the HelmChartConfig, set. */
    private static ChartRelease k3s(String name, JsonNode spec) {
        var secrets = new ArrayList<Reference>();
        for (var secret : spec.path("valuesSecrets")) {
            secrets.add(new Reference("spec.valuesSecrets", "Secret/" + text(secret, "/name"), false));
        }
        var content = HelmValues.of(spec.path("valuesContent"), "spec.valuesContent");
        var values = HelmValues.merge(content, HelmValues.of(spec.path("values"), "spec.values"));
        var parameters = List.copyOf(spec.path("set").properties());
        return new ChartRelease(name, "spec.valuesContent", text(spec, "/chart"), false, secrets, values, parameters);
    }

    /** Argo CD ignores source if the Application has sources. */
    private static List<ChartRelease> argo(String name, JsonNode spec) {
        var releases = new ArrayList<ChartRelease>();
        for (var source : spec.path("sources")) {
            releases.add(argoSource(name, "spec.sources." + releases.size(), source));
        }
        if (releases.isEmpty()) {
            releases.add(argoSource(name, "spec.source", spec.path("source")));
        }
        // A Git directory with no Helm settings may contain plain manifests.
        releases.removeIf(release -> (release.chart.isEmpty() || release.customChart)
                && release.values.isEmpty()
                && release.references.isEmpty()
                && release.parameters.isEmpty());
        return releases;
    }

    /** valuesObject replaces all of values (see ValuesYAML in Argo CD's pkg/apis/application/v1alpha1/values.go). */
    private static ChartRelease argoSource(String name, String sourcePath, JsonNode source) {
        var helm = source.path("helm");
        var references = new ArrayList<Reference>();
        for (var file : helm.path("valueFiles")) {
            references.add(new Reference(sourcePath + ".helm.valueFiles", file.asText(), true));
        }
        for (var file : helm.path("fileParameters")) {
            references.add(new Reference(sourcePath + ".helm.fileParameters", text(file, "/path"), false));
        }
        var parameters = new ArrayList<Map.Entry<String, JsonNode>>();
        for (var parameter : helm.path("parameters")) {
            var value = parameter.hasNonNull("value") ? parameter.path("value") : TextNode.valueOf("");
            parameters.add(Map.entry(text(parameter, "/name"), value));
        }
        var key = helm.hasNonNull("valuesObject") ? "valuesObject" : "values";
        var path = sourcePath + ".helm." + key;
        var chart = source.path("chart").asText(text(source, "/path"));
        boolean custom = source.hasNonNull("path") && !source.hasNonNull("chart");
        return new ChartRelease(name, path, chart, custom, references, HelmValues.of(helm.path(key), path), parameters);
    }

    private static List<ChartRelease> cozystack(String name, JsonNode spec) {
        var releases = new ArrayList<ChartRelease>();
        spec.path("components").forEachEntry((chart, component) -> {
            var path = "spec.components." + chart + ".values";
            var values = HelmValues.of(component.path("values"), path);
            releases.add(new ChartRelease(name, path, chart, true, List.of(), values, List.of()));
        });
        return releases;
    }

    private static List<ChartRelease> configMap(String name, JsonNode data) {
        var releases = new ArrayList<ChartRelease>();
        data.forEachEntry((key, entry) -> {
            if (key.matches(ValuesSearch.TEXT_KEYS)
                    && HelmValues.documents(entry, key).stream().allMatch(JsonNode::isObject)) {
                var values = HelmValues.of(entry, key);
                releases.add(new ChartRelease(name, "data." + key, "", false, List.of(), values, List.of()));
            }
        });
        return releases;
    }

    private static String text(JsonNode node, String pointer) {
        return node.at(pointer).asText("");
    }
}
