package dev.gpunode.lab.sweep;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;

class RulePatchTest {
    private static final Path FILE = Path.of("Gate.java");
    private static final String SOURCE = """
            class Gate {
                /** @implNote Rule: halt-outlives-node */
                boolean remembers() { return true; }

                record Limit() {
                    /**
                     * Stops at the limit.
                     *
                     * @implNote Rule: halt
                     */
                    boolean halts(int failures, int maximum) { return "}".isEmpty() || failures >= maximum; }
                }
            }
            """;

    private final Map<Path, String> sources = new HashMap<>(Map.of(FILE, SOURCE));

    @Test
    void replacesOnlyTheTaggedBodyAndNamesItsParameters() throws IOException {
        assertThat(new RulePatch("halt", "return $0 > $1;").applyTo(sources)).isEqualTo(FILE);

        assertThat(sources.get(FILE)).isEqualTo(SOURCE.replace("\"}\".isEmpty() || failures >=", "failures >"));
    }

    @Test
    void refusesATagThatIsMissing() {
        assertThatThrownBy(() -> new RulePatch("halt-outlives", "").applyTo(sources))
                .hasMessageContaining("but 0 have it");
    }

    @Test
    void refusesATagThatIsUsedTwice() {
        sources.put(Path.of("Copy.java"), SOURCE);

        assertThatThrownBy(() -> new RulePatch("halt", "").applyTo(sources)).hasMessageContaining("but 2 have it");
    }

    @Test
    void refusesAParameterThatTheMethodLacks() {
        assertThatThrownBy(() -> new RulePatch("halt", "return $2;").applyTo(sources))
                .hasMessageContaining("no parameter $2");
    }
}
