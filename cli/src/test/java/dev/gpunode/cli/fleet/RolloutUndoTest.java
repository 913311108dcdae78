package dev.gpunode.cli.fleet;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.api.policy.ConfigMapCopy;
import dev.gpunode.api.policy.ConfigMapReferences;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.Fleets;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.core.history.Revision;
import dev.gpunode.core.history.RevisionHistory;
import dev.gpunode.core.history.RevisionOutcome;
import dev.gpunode.core.input.BadInputException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RolloutUndoTest {

    private final List<Revision> stored = new ArrayList<>();
    private final GpuNodePolicy good =
            store("driver: {version: 580.1.1, env: [{name: PROXY, value: old-secret}]}", true);
    private final GpuNodePolicy bad =
            store("driver: {version: 580.2.2, env: [{name: PROXY, value: new-secret}]}", false, "gpu-1");
    private final GpuNodePolicy current =
            store("driver: {version: 580.3.3}, startupTaint: t, rollout: {approval: Manual}", false);

    private GpuNodePolicy store(String spec, boolean completed, String... failed) {
        var policy = Fleets.policy("p", "workload: Container, " + spec);
        stored.add(history()
                .next(policy, Fleets.NOW)
                .orElseThrow()
                .with(new RevisionOutcome(
                        completed,
                        completed,
                        Stream.of(failed)
                                .map(node -> new RevisionOutcome.Failure(node, null, null))
                                .toList(),
                        null,
                        null,
                        null)));
        return policy;
    }

    private RevisionHistory history() {
        return RevisionHistory.of("p", stored);
    }

    @Test
    void theHistoryNamesFieldsAndOutcomesButNoValue() {
        var history = RolloutHistory.of(Fleets.fleet(List.of(current)), current, history());
        var text = history.render(Fleets.NOW, false);

        assertThat(text)
                .contains("Complete, last good", "Pending, current", "driver.env, driver.version", "failed on gpu-1")
                .doesNotContain("rollout");
        assertThat(text + Serializer.json(history)).doesNotContain("secret");
    }

    @Test
    void passesOverAFailedRevisionUnlessItIsNamed() {
        assertThat(RolloutUndo.choose(current, history(), null).id()).isEqualTo(good.revision());
        assertThat(RolloutUndo.choose(current, history(), "2"))
                .isEqualTo(RolloutUndo.choose(current, history(), bad.revision()));
        assertThat(RolloutUndo.of(current, stored.get(1)).render(Fleets.NOW, false))
                .contains("failed on gpu-1", "approve p --revision " + bad.revision());
        assertThatThrownBy(() -> RolloutUndo.choose(current, history(), "9"))
                .isInstanceOf(BadInputException.class)
                .hasMessageContaining("rollout history p");
    }

    @Test
    void namesTheCopyOfAConfigMapWhoseContentsHaveChanged() {
        var policy = Fleets.policy("p", "workload: Container, driver: {certificates: {configMap: own}}");
        var reference =
                ConfigMapReferences.in(policy.getSpec().target().software()).get(0);
        policy.setStatus(policy.getStatus()
                .with(null, List.of(new ConfigMapCopy(reference, "gpunode-config-old", List.of("ca"), null))));
        var earlier = history().next(policy, Fleets.NOW).orElseThrow();
        policy.setStatus(policy.getStatus()
                .with(null, List.of(new ConfigMapCopy(reference, "gpunode-config-new", List.of("ca"), null))));

        assertThat(RolloutUndo.patch(policy, earlier)).contains("gpunode-config-old");
        assertThat(RolloutUndo.of(policy, earlier).render(Fleets.NOW, false))
                .contains("driver.certificates", "ConfigMap gpunode-config-old");
    }

    @Test
    void restoresTheFieldsOfTheRevisionButNotTheRolloutSettings() {
        assertThat(RolloutUndo.patch(current, stored.get(0)))
                .contains("/metadata/generation", "/spec/driver", "old-secret", "/spec/startupTaint")
                .doesNotContain("rollout");
    }

    @ParameterizedTest
    @CsvSource({
        "true, kustomize.toolkit.fluxcd.io/name, gpus, Flux (gpus)",
        "true, helm.toolkit.fluxcd.io/name, gpus, Flux (gpus)",
        "false, argocd.argoproj.io/tracking-id, gpus:gpunode.dev/GpuNodePolicy:/p, Argo CD (gpus)",
        "false, meta.helm.sh/release-name, gpus, Helm (gpus)"
    })
    void namesTheToolThatWillRevertTheUndo(boolean label, String key, String value, String owner) {
        assertThat(RolloutUndo.of(current, stored.get(0)).owner()).isNull();
        current.getMetadata().setLabels(label ? Map.of(key, value, "app.kubernetes.io/managed-by", "Helm") : Map.of());
        current.getMetadata().setAnnotations(label ? Map.of() : Map.of(key, value));
        assertThat(RolloutUndo.of(current, stored.get(0)).render(Fleets.NOW, false))
                .contains(owner + " owns this policy, and will revert");
    }
}
