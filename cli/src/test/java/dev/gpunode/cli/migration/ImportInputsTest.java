package dev.gpunode.cli.migration;

import static dev.gpunode.cli.migration.Imports.MIG;
import static dev.gpunode.cli.migration.Imports.POLICY;
import static dev.gpunode.cli.migration.Imports.USUAL;
import static dev.gpunode.cli.migration.Imports.VALUES;
import static dev.gpunode.cli.migration.Imports.VGPU;
import static dev.gpunode.cli.migration.Imports.imported;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.cli.text.Serializer;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.runtime.InputFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.yaml.snakeyaml.Yaml;

class ImportInputsTest {
    @Test
    void aFileGivesTheSameResultHoweverItWasSaved(@TempDir Path directory) throws IOException {
        for (var text : List.of(POLICY, VALUES, MIG, VGPU)) {
            var json = Serializer.json(backwards(new Yaml().load(text)));
            var forms = Map.of(
                    "marked.yaml", ("\ufeff" + text).getBytes(UTF_8),
                    "big-endian.yaml", text.getBytes(UTF_16),
                    "windows.yaml", ("\ufeff" + text.replace("\n", "\r\n")).getBytes(UTF_16LE),
                    "by-hand.yaml", ("# saved by hand\n---\n" + text + "---\n").getBytes(UTF_8),
                    "tabs.json", json.replace("\n  ", "\n\t").getBytes(UTF_8),
                    "list.yaml", ("{\"kind\": \"List\", \"items\": [" + json + "]}").getBytes(UTF_8));
            var expected = imported(text);
            for (var form : forms.entrySet()) {
                var file = Files.write(directory.resolve(form.getKey()), form.getValue());
                var result = PolicyImporter.run(InputFile.read(file, 1, new ImportInputs(null)::add), USUAL);
                assertThat(result.yaml()).isEqualTo(expected.yaml());
                assertThat(result.notes()).isEqualTo(expected.notes());
            }
        }
    }

    private static Object backwards(Object value) {
        if (value instanceof Map<?, ?> map) {
            var reversed = new TreeMap<String, Object>(Comparator.reverseOrder());
            map.forEach((key, item) -> reversed.put(key.toString(), backwards(item)));
            return reversed;
        }
        return value instanceof List<?> list
                ? list.stream().map(ImportInputsTest::backwards).toList()
                : value;
    }

    @Test
    void theResultIsTheSameHoweverTheFilesAreWrappedOrSplit() {
        assertThat(imported(MIG.replace(": 7", ": 7.0"))).isEqualTo(imported(MIG));
        assertThat(imported(VGPU + "---\n" + MIG + "---\n" + POLICY)).isEqualTo(imported(POLICY, MIG, VGPU));
        assertThat(imported("kind: ConfigMap\ndata:\n  config.yaml: |\n" + MIG.indent(4)))
                .isEqualTo(imported(MIG));
        assertThat(imported(VALUES + "migManager:\n  config:\n    create: true\n    data:\n      config.yaml: |\n"
                        + MIG.indent(8)))
                .isEqualTo(imported(VALUES, MIG));
        assertThat(List.of(
                        imported("USER-SUPPLIED VALUES:\n" + VALUES),
                        imported("driver: {csi: true}\ngpu-operator:\n" + VALUES.indent(2)),
                        imported("platform:\n  gpus:\n" + VALUES.indent(4)),
                        imported("kind: HelmRelease\nspec:\n  values:\n" + VALUES.indent(4)),
                        imported("kind: Application\nspec:\n  sources:\n  - helm:\n      values: |\n"
                                + VALUES.indent(8)),
                        imported("driver: {enabled: true}\ngfd: {version: v0.1.0}", VALUES),
                        imported(VALUES.replace("driver:\n", "driver: &off\n")
                                .replace("toolkit:\n  enabled: false", "toolkit: {<<: *off}"))))
                .containsOnly(imported(VALUES));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            {apiVersion: kyverno.io/v1, kind: ClusterPolicy, spec: {}}                  | contains ClusterPolicy; expected
            {a: {driver: {version: x}}, b: {driver: {version: y}}}                      | name one with --key
            {driver: {enabled: maybe}}                                                  | driver.enabled: must be true or false
            {driver: true, toolkit: {enabled: true}}                                    | driver: must contain settings
            {version: v2, mig-configs: {a: [{devices: all, mig-enabled: false}]}}       | version: must be v1
            {version: v1, mig-configs: {a: [{devices: all}]}}                           | mig-configs.a[0].mig-enabled
            {version: v1, vgpu-configs: {a: [{device: all, vgpu-devices: {X: 1}}]}}     | unknown field device;
            {version: v1, vgpu-configs: {a: [{devices: all, vgpu-devices: {X: -1}}]}}   | vgpu-devices.X: must be a whole number
            """)
    void badInputNamesItsCause(String file, String cause) {
        assertThatThrownBy(() -> imported(file))
                .isInstanceOf(BadInputException.class)
                .hasMessageContaining(cause);
    }

    @Test
    void aValueThatKubectlWouldTakeForANumberOrABooleanIsQuoted() {
        assertThat(Serializer.yaml(List.of("y", "N", "1e3", "0o17", "0000:41:00.0", "on"))
                        .lines())
                .allMatch(line -> line.matches(" *- [\"'].*"));
    }
}
