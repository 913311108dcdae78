package dev.gpunode.operator.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import dev.gpunode.operator.controllers.AgentDaemonSet;
import dev.gpunode.operator.controllers.AgentSettings;
import dev.gpunode.runtime.logs.LogSettings;
import io.fabric8.kubernetes.api.model.EnvVar;
import io.fabric8.kubernetes.api.model.ResourceRequirements;
import io.fabric8.kubernetes.api.model.apps.DaemonSet;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class AgentDaemonSetTest {
    private static DaemonSet under(Map<String, String> operatorsEnvironment) {
        var logs = LogSettings.of(operatorsEnvironment).environment();
        return AgentDaemonSet.build(
                new KubernetesSerialization(),
                new AgentSettings("ns", "image", "Never", List.of(), new ResourceRequirements(), "/", logs));
    }

    @Test
    void agentsAreReplacedToLogAsTheOperatorDoes() {
        var json = under(Map.of("GPUNODE_LOG_FORMAT", "json", "KUBECONFIG", "/secret"));

        assertThat(json.getSpec().getTemplate().getSpec().getContainers().get(0).getEnv())
                .filteredOn(variable -> variable.getValue() != null)
                .containsExactly(new EnvVar("GPUNODE_LOG_FORMAT", "json", null));
        assertThat(json.getMetadata().getAnnotations())
                .isNotEqualTo(under(Map.of()).getMetadata().getAnnotations());
    }
}
