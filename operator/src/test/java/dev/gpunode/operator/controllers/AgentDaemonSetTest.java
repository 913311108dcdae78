package dev.gpunode.operator.controllers;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.operator.MockApi;
import dev.gpunode.runtime.logs.LogSettings;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.EnvVar;
import io.fabric8.kubernetes.api.model.ResourceRequirements;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class AgentDaemonSetTest {
    @RegisterExtension
    final MockApi api = MockApi.scripted();

    private AgentDaemonSet under(Map<String, String> operatorsEnvironment) {
        var logs = LogSettings.of(operatorsEnvironment).environment();
        return new AgentDaemonSet(
                api.client,
                new AgentSettings("ns", "image", "Never", List.of(), new ResourceRequirements(), "/", logs));
    }

    private static Container agentOf(DaemonSet set) {
        return set.getSpec().getTemplate().getSpec().getContainers().get(0);
    }

    @Test
    void agentsAreReplacedToLogAsTheOperatorDoes() {
        var json = under(Map.of("GPUNODE_LOG_FORMAT", "json", "KUBECONFIG", "/secret"))
                .build();

        assertThat(agentOf(json).getEnv())
                .filteredOn(variable -> variable.getValue() != null)
                .containsExactly(new EnvVar("GPUNODE_LOG_FORMAT", "json", null));
        assertThat(under(Map.of()).hasDesiredFields(json)).isFalse();
    }

    @Test
    void defaultsAndAddedFieldsCauseNoWrite() {
        var agents = under(Map.of());
        var actual = agents.build();
        actual.getMetadata().setResourceVersion("7");
        actual.getSpec().setRevisionHistoryLimit(10);
        agentOf(actual).getEnv().add(0, new EnvVar("HTTPS_PROXY", "image", null));

        assertThat(agents.hasDesiredFields(actual)).isTrue();
    }

    @Test
    void aChangedOrRemovedFieldIsReverted() {
        var agents = under(Map.of());
        var changed = agents.build();
        agentOf(changed).setImage("other");
        var removed = agents.build();
        agentOf(removed).setLivenessProbe(null);

        assertThat(List.of(changed, removed)).noneMatch(agents::hasDesiredFields);
    }
}
