package dev.gpunode.api;

import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.PolicySchema;
import io.fabric8.crd.generator.annotation.AdditionalPrinterColumn;
import io.fabric8.crdv2.generator.CRDGenerator;
import io.fabric8.crdv2.generator.CRDPostProcessor;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.apiextensions.v1.CustomResourceDefinition;
import io.fabric8.kubernetes.api.model.apiextensions.v1.JSONSchemaProps;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;

/** Writes the CRDs into a directory. {@code make crds} runs it, and copies the result into the repository. */
final class CrdWriter {
    private CrdWriter() {}

    public static void main(String[] args) throws IOException {
        var directory = Files.createDirectories(Path.of(args[0]));
        for (Class<? extends HasMetadata> type : List.of(GpuNodePolicy.class, GpuNode.class)) {
            new CRDGenerator()
                    .inOutputDir(directory.toFile())
                    .withMinQuotes(true)
                    .withPostProcessor(postProcessor(type))
                    .customResourceClasses(type)
                    .generate();
        }
    }

    /** Completes the schema, and corrects the generator's output. The generator sorts columns by JSONPath, which puts Age first. It also writes zero priorities and null defaults. The API server drops those, so a GitOps tool would always see a difference. */
    private static CRDPostProcessor postProcessor(Class<?> type) {
        var order = Arrays.stream(type.getAnnotationsByType(AdditionalPrinterColumn.class))
                .map(AdditionalPrinterColumn::name)
                .toList();
        return new CRDPostProcessor() {
            @Override
            public HasMetadata process(HasMetadata crd, String crdVersion) {
                for (var version : ((CustomResourceDefinition) crd).getSpec().getVersions()) {
                    version.setAdditionalPrinterColumns(version.getAdditionalPrinterColumns().stream()
                            .sorted(Comparator.comparing(column -> order.indexOf(column.getName())))
                            .toList());
                    version.getAdditionalPrinterColumns().stream()
                            .filter(column -> Objects.equals(column.getPriority(), 0))
                            .forEach(column -> column.setPriority(null));
                    var schema = version.getSchema().getOpenAPIV3Schema();
                    if (type == GpuNodePolicy.class) {
                        PolicySchema.addTo(schema.getProperties().get("spec"));
                    }
                    dropNullDefaults(schema);
                }
                return crd;
            }
        };
    }

    private static void dropNullDefaults(JSONSchemaProps schema) {
        if (schema.getDefault() != null && schema.getDefault().isNull()) {
            schema.setDefault(null);
        }
        schema.getProperties().values().forEach(CrdWriter::dropNullDefaults);
        if (schema.getItems() != null) {
            dropNullDefaults(schema.getItems().getSchema());
        }
    }
}
