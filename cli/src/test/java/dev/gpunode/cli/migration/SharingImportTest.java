package dev.gpunode.cli.migration;

import static dev.gpunode.cli.migration.Imports.imported;
import static dev.gpunode.cli.migration.Imports.lost;
import static dev.gpunode.cli.migration.Imports.policies;
import static dev.gpunode.cli.migration.Imports.specOf;
import static dev.gpunode.cli.migration.Imports.winner;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.MigStrategy;
import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.Sharing;
import dev.gpunode.core.input.BadInputException;
import java.util.List;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SharingImportTest {
    private static final String LABEL = "nvidia.com/device-plugin.config";
    private static final String MIG_LABEL = "nvidia.com/mig.config";
    private static final String VALUES = """
            driver: {enabled: false}
            mig: {strategy: mixed}
            devicePlugin: {config: {name: plugin, default: four}}
            """;
    private static final String CONFIG_MAP = """
            kind: ConfigMap
            metadata: {name: plugin}
            data:
              four: |
                version: v1
                sharing:
                  timeSlicing:
                    resources: [{name: nvidia.com/gpu, replicas: 4}, {name: nvidia.com/mig-1g.10gb, replicas: 2}]
              mps: |
                sharing: {mps: {renameByDefault: true, resources: [{name: nvidia.com/gpu, replicas: 10}]}}
              whole: |
                version: v1
            """;
    private static final String MIG = """
            version: v1
            mig-configs:
              split: [{devices: all, mig-enabled: true, mig-devices: {1g.10gb: 2, 3g.40gb: 1}}]
            """;

    /** Returns values whose only configuration is the default. */
    private static String inline(String config) {
        return "driver: {enabled: false}\ndevicePlugin:\n  config: {create: true, name: plugin, default: any, data: {any: '%s'}}\n"
                .formatted(config);
    }

    private static String describe(@Nullable Sharing sharing) {
        if (sharing == null) {
            return "whole";
        }
        var resources = sharing.resources() == null ? "" : " " + new TreeMap<>(sharing.resources());
        return sharing.strategy() + " " + sharing.replicas() + resources.replace("nvidia.com/", "");
    }

    private static String sharingOf(ImportResult result, String... labels) {
        return winner(result, labels)
                .map(policy -> describe(policy.getSpec().sharing()))
                .orElse("no policy");
    }

    @Test
    void eachNodeGetsTheSharingThatItsLabelsAskFor() {
        var result = imported(VALUES, CONFIG_MAP, MIG);

        assertThat(List.of(
                        sharingOf(result),
                        sharingOf(result, LABEL, "four"),
                        sharingOf(result, LABEL, "mps"),
                        sharingOf(result, LABEL, "whole"),
                        sharingOf(result, MIG_LABEL, "split"),
                        sharingOf(result, MIG_LABEL, "split", LABEL, "whole"),
                        sharingOf(result, MIG_LABEL, "split", LABEL, "mps")))
                .containsExactly(
                        "TIME_SLICING 4 {mig-1g.10gb=2}",
                        "TIME_SLICING 4 {mig-1g.10gb=2}",
                        "MPS 10",
                        "whole",
                        "TIME_SLICING 4 {mig-1g.10gb=2, mig-3g.40gb=1}",
                        "whole",
                        "whole");
        assertThat(winner(result, MIG_LABEL, "split", LABEL, "whole")
                        .orElseThrow()
                        .getSpec()
                        .mig())
                .hasSize(2);
        assertThat(result.isComplete()).isTrue();
    }

    @Test
    void withoutADefaultOnlyLabelledNodesShare() {
        var result = imported(VALUES.replace(", default: four", ""), CONFIG_MAP);

        assertThat(sharingOf(result)).isEqualTo("whole");
        assertThat(sharingOf(result, LABEL, "four")).startsWith("TIME_SLICING 4");
        assertThat(result.notes()).anyMatch(note -> note.setting().equals("devicePlugin.config.default"));
        assertThat(lost(imported(VALUES.replace("four", "five"), CONFIG_MAP)))
                .containsExactly("devicePlugin.config.default");
    }

    @Test
    void theConfigMapAloneGivesPoliciesForLabelledNodes() {
        var result = imported(CONFIG_MAP);

        assertThat(sharingOf(result)).isEqualTo("no policy");
        assertThat(sharingOf(result, LABEL, "mps")).isEqualTo("MPS 10");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            single | timeSlicing: {resources: [{name: gpu, replicas: "3"}]}                                | TIME_SLICING 3
            single | timeslicing: {resources: [{name: nvidia.com/gpu, replicas: 3, devices: [0]}]}         | TIME_SLICING 3
            single | timeSlicing: {resources: [{name: nvidia.com/mig-1g.10gb, replicas: 3}]}               | whole
            mixed  | timeSlicing: {resources: [{name: nvidia.com/mig-1g.10gb, replicas: 3}]}               | TIME_SLICING 3 {gpu=1}
            mixed  | timeSlicing: {resources: [{name: nvidia.com/gpu, replicas: 1}]}                       | whole
            mixed  | timeSlicing: {resources: [{name: nvidia.com/a100, replicas: 2}]}                      | whole
            none   | mps: {resources: [{name: nvidia.com/gpu, replicas: 2}]}                               | MPS 2
            """)
    void onlyTheResourcesThatThePluginWouldShareAreShared(String strategy, String sharing, String expected) {
        var result = imported(inline("sharing: {" + sharing + "}") + "mig: {strategy: " + strategy + "}");

        assertThat(sharingOf(result)).isEqualTo(expected);
        assertThat(result.isComplete()).isTrue();
    }

    @Test
    void theOptionsOfSharingAreCarried() {
        var config = "sharing: {%s: {%s resources: [{name: nvidia.com/gpu, replicas: 2}]}}";

        assertThat(specOf(inline(config.formatted(
                                "timeSlicing", "renameByDefault: true, failRequestsGreaterThanOne: true,")))
                        .sharing())
                .isEqualTo(new Sharing(Sharing.Strategy.TIME_SLICING, 2, null, true, true));
        assertThat(specOf(inline(config.formatted("mps", ""))).sharing())
                .isEqualTo(new Sharing(Sharing.Strategy.MPS, 2, null, false, null));
        assertThat(lost(imported(inline(config.formatted("mps", "").replace("2", "49")))))
                .containsExactly("ConfigMap/plugin.any.sharing");
    }

    @Test
    void theMigStrategyHasThePrecedenceThatThePluginGivesIt() {
        var values = inline("flags: {migStrategy: mixed}");
        var clusterPolicy =
                "{apiVersion: nvidia.com/v1, kind: ClusterPolicy, spec: {devicePlugin: {config: {name: plugin, default: any}}}}";
        var configMap = "{kind: ConfigMap, metadata: {name: plugin}, data: {any: 'flags: {migStrategy: single}'}}";
        var withVariable = specOf(values + "  env: [{name: MIG_STRATEGY, value: mixed}]");

        assertThat(specOf(values).migStrategy()).isEqualTo(MigStrategy.SINGLE);
        assertThat(imported(values).notes())
                .anyMatch(
                        note -> note.kind() == Note.Kind.CHECK && note.setting().endsWith("flags.migStrategy"));
        assertThat(specOf(clusterPolicy, configMap).migStrategy()).isEqualTo(MigStrategy.SINGLE);
        assertThat(withVariable.migStrategy()).isEqualTo(MigStrategy.MIXED);
        assertThat(withVariable.devicePlugin().env()).isEmpty();
    }

    @Test
    void theStrategyNoneIsLostOnlyWithMigInstances() {
        var values = "driver: {enabled: false}\nmig: {strategy: none}";

        assertThat(lost(imported(values))).isEmpty();
        assertThat(lost(imported(values, MIG))).containsExactly("mig.strategy");
    }

    @Test
    void otherFlagsBecomeVariablesUnlessTheSettingsOverrideThem() {
        var config =
                "{flags: {gdsEnabled: true, mofedEnabled: true, plugin: {deviceIDStrategy: index}, gfd: {noTimestamp: true}}, imex: {channelIDs: [0, 1]}}";
        var spec = specOf(inline(config) + "  env: [{name: MOFED_ENABLED, value: 'false'}]");

        assertThat(spec.devicePlugin().env())
                .extracting(variable -> variable.name() + "=" + variable.value())
                .containsExactly("MOFED_ENABLED=false", "GDS_ENABLED=true", "IMEX_CHANNEL_IDS=0,1");
        assertThat(spec.featureDiscovery().env()).containsExactly(PodSettings.Variable.of("GFD_NO_TIMESTAMP", "true"));
    }

    @Test
    void aMissingConfigMapIsLostAndNamed() {
        assertThat(imported(VALUES, CONFIG_MAP.replace("name: plugin", "name: other"))
                        .notes())
                .filteredOn(note -> note.kind() == Note.Kind.LOST)
                .singleElement()
                .matches(note -> note.text().contains("kubectl get configmap plugin"));
    }

    @Test
    void theConfigurationCanBeAnExtraObjectOrAPlainFile() {
        var extra = "extraObjects:\n- |\n"
                + CONFIG_MAP
                        .replace("{name: plugin}", "\n  name: plugin\n  namespace: {{ .Release.Namespace }}")
                        .indent(2);
        var file = "sharing: {mps: {resources: [{name: nvidia.com/gpu, replicas: 5}]}}";

        assertThat(imported(VALUES + extra)).isEqualTo(imported(VALUES, CONFIG_MAP));
        assertThat(sharingOf(imported(VALUES, file))).isEqualTo("MPS 5");
        assertThat(imported("driver: {enabled: false}", file).isComplete()).isFalse();
        assertThat(lost(imported(
                        "driver: {enabled: false}\nextraObjects: [{kind: Secret, metadata: {name: a}}, '{{ x }}']")))
                .containsExactly("extraObjects", "extraObjects.Secret/a");
    }

    @Test
    void withNodesOnlyTheConfigurationsInUseAreKept() {
        var node = "{kind: Node, metadata: {name: %s, labels: {nvidia.com/gpu.present: 'true', " + LABEL + ": %<s}}}";
        var result = imported(VALUES, CONFIG_MAP, node.formatted("mps"), node.formatted("mistyped"));

        assertThat(policies(result)).extracting(GpuNodePolicy::name).containsExactly("i-container", "i-container-mps");
        assertThat(sharingOf(result, LABEL, "whole")).isEqualTo("no policy");
        assertThat(lost(result)).containsExactly(LABEL + "=mistyped");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            version: v2                                                          | version: must be v1
            flags: {migStrategy: both}                                           | must be none, single or mixed
            sharing: {timeSlicing: {replicas: 4}}                                | resources: must be a list
            sharing: {timeSlicing: {resources: [{name: gpu}]}}                   | needs a name and at least 2 replicas
            sharing: {timeSlicing: {resources: [{name: gpu, replicas: many}]}}   | replicas: must be a whole number
            sharing: [timeSlicing]                                               | must contain timeSlicing or mps
            just words                                                           | must be one configuration
            """)
    void aConfigurationThatThePluginRejectsIsBadInput(String config, String cause) {
        assertThatThrownBy(() -> imported(inline(config)))
                .isInstanceOf(BadInputException.class)
                .hasMessageContainingAll("ConfigMap/plugin.any", cause);
    }
}
