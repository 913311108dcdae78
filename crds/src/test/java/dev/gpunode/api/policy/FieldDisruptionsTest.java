package dev.gpunode.api.policy;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class FieldDisruptionsTest {
    private static List<String> fields() throws IOException {
        var crd = new KubernetesSerialization()
                .unmarshal(Files.readString(Path.of("gpunodepolicies.yaml")), JsonNode.class);
        return leaves("", crd.at("/spec/versions/0/schema/openAPIV3Schema/properties/spec"))
                .toList();
    }

    private static Stream<String> leaves(String path, JsonNode schema) {
        return schema.has("properties")
                ? schema.path("properties")
                        .propertyStream()
                        .flatMap(field -> leaves((path.isEmpty() ? "" : path + ".") + field.getKey(), field.getValue()))
                : Stream.of(path);
    }

    @Test
    void everyFieldOfAPolicyIsClassified() throws IOException {
        var missing = fields().stream()
                .filter(field -> FieldDisruptions.of(field).isEmpty())
                .toList();

        assertThat(missing)
                .withFailMessage(
                        "Nothing says what a change to %s disrupts. In FieldDisruptions.classify(), add each to the row of one of %s. Then run 'make crds'.",
                        missing, List.of(Disruption.values()))
                .isEmpty();
    }

    @Test
    void everyRowNamesAField() throws IOException {
        var fields = fields();

        assertThat(FieldDisruptions.table().keySet())
                .allMatch(row -> fields.stream().anyMatch(field -> (field + ".").startsWith(row + ".")));
    }

    @Test
    void aNewSettingOfAnOperandIsNotClassifiedByItsNeighbours() {
        assertThat(FieldDisruptions.of("driver.later")).isEmpty();
        assertThat(FieldDisruptions.of("later")).isEmpty();
    }
}
