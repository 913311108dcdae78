package dev.gpunode.core.policy;

import static dev.gpunode.core.TestTargets.stack;
import static dev.gpunode.core.TestTargets.target;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import java.util.Optional;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class StackDescriptionTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            CONTAINER   | HOST    | driver Host, toolkit Host, CDI off, containerd; GPU pods need runtimeClassName: nvidia
            VGPU        | MANAGED | vGPU manager Managed
            PASSTHROUGH |         |
            """)
    void namesTheProviders(Workload workload, Source source, String expected) {
        assertThat(StackDescription.of(target("priority: 0", source == null ? null : stack(source), workload)))
                .isEqualTo(Optional.ofNullable(expected));
    }
}
