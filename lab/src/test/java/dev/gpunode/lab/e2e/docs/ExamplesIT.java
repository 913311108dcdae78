package dev.gpunode.lab.e2e.docs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.lab.e2e.docs.Examples.Example;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.tools.Tools;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.client.dsl.FieldValidateable.Validation;
import java.io.IOException;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Every example in the manual passes the API server, or the chart's schema. */
@Scenario
class ExamplesIT {
    static Stream<Example> resources() throws IOException {
        return Examples.all().stream().filter(Example::isResource);
    }

    static Stream<Example> values() throws IOException {
        return Examples.all().stream().filter(example -> !example.isResource());
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("resources")
    void theApiServerAccepts(Example example, NodePool pool) {
        assertThat(dryRun(example, pool).getMetadata().getUid()).isNotEmpty();
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("values")
    void theChartAccepts(Example example) {
        assertThat(render(example)).contains("kind: Deployment");
    }

    @ParameterizedTest
    @MethodSource("dev.gpunode.lab.e2e.docs.Examples#settings")
    void theChartAcceptsTheSetting(String setting) {
        assertThat(Tools.helm().run("template", Tools.CHART, "--set", setting)).contains("kind: Deployment");
    }

    @Test
    void aMistakeInAnExampleIsFound(NodePool pool) {
        var examples = Examples.in("page.md", """
                ```yaml
                spec:
                  rollout: {maxUnavailible: 2}
                ```
                ```yaml foreign
                dcgmExporter: {enabled: true}
                ```
                ```yaml
                operator: {replica: 2}
                ```
                """);

        assertThat(examples).map(Example::origin).containsExactly("page.md:1", "page.md:8");
        assertThatThrownBy(() -> dryRun(examples.get(0), pool)).hasMessageContaining("maxUnavailible");
        assertThatThrownBy(() -> render(examples.get(1))).hasMessageContaining("'replica'");
    }

    private static HasMetadata dryRun(Example example, NodePool pool) {
        var object = example.content().deepCopy();
        if (!object.has("kind")) {
            object.put("apiVersion", "gpunode.dev/v1alpha1").put("kind", "GpuNodePolicy");
            object.withObjectProperty("metadata").put("name", "example");
            var spec = object.withObjectProperty("spec");
            spec.putIfAbsent("nodeSelector", spec.objectNode().put("allNodes", true));
            spec.putIfAbsent("workload", spec.textNode("Container"));
        }
        var resource = pool.client().getKubernetesSerialization().convertValue(object, GenericKubernetesResource.class);
        return pool.client()
                .resource(resource)
                .dryRun()
                .fieldValidation(Validation.STRICT)
                .create();
    }

    private static String render(Example example) {
        return Tools.helm().reading(example.content().toString()).run("template", Tools.CHART, "--values=-");
    }
}
