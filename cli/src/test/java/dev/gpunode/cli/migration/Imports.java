package dev.gpunode.cli.migration;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.cli.Fleets;
import dev.gpunode.core.fleet.PolicyMatch;
import dev.gpunode.core.input.PolicyFile;
import dev.gpunode.core.input.YamlDocuments;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Sample files of GPU Operator, and ways to import them and to read the result. */
final class Imports {
    static final PolicyImporter.Options USUAL =
            new PolicyImporter.Options("i", Map.of("nvidia.com/gpu.present", "true"), false, "gpus", null);
    static final String POLICY = file("cluster-policy.yaml");
    static final String VALUES = file("values.yaml");
    static final String MIG = file("mig.yaml");
    static final String VGPU = file("vgpu-config-map.yaml");

    private Imports() {}

    private static String file(String name) {
        try (var in = Imports.class.getResourceAsStream("/gpu-operator/" + name)) {
            return new String(in.readAllBytes(), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static ImportResult imported(String... files) {
        var inputs = new ImportInputs(null);
        Stream.of(files).forEach(text -> inputs.add(YamlDocuments.objects(text)));
        return PolicyImporter.run(inputs, USUAL);
    }

    /** Reads the policies from the printed YAML, so that its quoting is tested too. */
    static List<GpuNodePolicy> policies(ImportResult imported) {
        return PolicyFile.parseAll(YamlDocuments.objects(imported.yaml()), name -> Optional.empty());
    }

    static GpuNodePolicySpec specOf(String... files) {
        return policies(imported(files)).get(0).getSpec();
    }

    /** Returns the policy of a GPU node whose labels are given as key, value, key, value. Fails if two policies tie. */
    static Optional<GpuNodePolicy> winner(ImportResult imported, String... labels) {
        var node = new Fleets.Machine("gpu-1").label("nvidia.com/gpu.present", "true");
        IntStream.range(0, labels.length / 2).forEach(i -> node.label(labels[2 * i], labels[2 * i + 1]));
        var selection = PolicyMatch.of(node.view(), policies(imported));
        assertThat(selection.conflict("gpu-1")).isEmpty();
        return selection.policy();
    }

    static List<String> lost(ImportResult imported) {
        return imported.notes().stream()
                .filter(note -> note.kind() == Note.Kind.LOST)
                .map(Note::setting)
                .toList();
    }
}
