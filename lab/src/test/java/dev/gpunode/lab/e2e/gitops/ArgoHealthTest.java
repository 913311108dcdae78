package dev.gpunode.lab.e2e.gitops;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
import dev.gpunode.core.status.Conditions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.yaml.snakeyaml.Yaml;

class ArgoHealthTest {
    static Stream<Arguments> fixtures() throws IOException {
        var text = Files.readString(Path.of("src/test/resources/gitops/health-fixtures.yaml"));
        return new Yaml()
                .<List<Map<String, Object>>>load(text).stream()
                        .map(fixture -> arguments(fixture.get("name"), fixture.get("health"), fixture.get("object")));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("fixtures")
    void judgesEachFixture(String name, String health, Object object) {
        assertThat(ArgoCd.health(object).status()).isEqualTo(health);
    }

    @ParameterizedTest
    @EnumSource
    void judgesTheConditionsOfEveryReason(Reason reason) {
        var conditions = new Conditions(List.of(), 7, Instant.EPOCH).from(StatusReason.of(reason, "The remedy."));
        var expected = switch (reason) {
            case CONVERGED, NO_POLICY -> "Healthy";
            case AWAITING_APPROVAL, OUTSIDE_WINDOW, SUSPENDED -> "Suspended";
            default -> reason.needsAdmin() ? "Degraded" : "Progressing";
        };

        assertThat(ArgoCd.health(Map.of(
                        "metadata", Map.of("generation", 7),
                        "status", Map.of("observedGeneration", 7, "conditions", conditions))))
                .isEqualTo(new ArgoCd.Health(expected, reason + ": The remedy."));
    }
}
