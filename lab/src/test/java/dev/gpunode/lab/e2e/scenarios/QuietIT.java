package dev.gpunode.lab.e2e.scenarios;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.throughout;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.lab.e2e.controlplane.AuditLog;
import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.scenarios.harness.NodePool;
import dev.gpunode.lab.e2e.scenarios.harness.Scenario;
import dev.gpunode.lab.e2e.scenarios.harness.TestNode;
import dev.gpunode.lab.simulator.host.Preset;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** Runs alone, so that every write of the operator counts. */
@Scenario
@Isolated
class QuietIT {
    @Test
    void aConvergedAndABlockedNodeCauseNoWrite(NodePool pool) {
        var nodes = pool.nodes(Preset.CLEAN.hardware(), Preset.HOST_DRIVER.hardware());
        pool.policy("Passthrough").apply().await(Reason.HOST_DRIVER_PRESENT, "1 of 2");
        nodes.get(0).await(Reason.CONVERGED);
        assertThat(apiWrites(pool, nodes))
                .extracting(AuditLog.Request::user)
                .contains(Lab.OPERATOR_USER, nodes.get(0).machine().agentUser());
        var hostWrites = nodes.stream().map(TestNode::writes).toList();

        // Events follow the status that the test waited for, so the writes may stop a little later.
        eventually(() -> {
            var soFar = apiWrites(pool, nodes);
            var files = agentFiles(nodes);
            throughout(() -> assertThat(apiWrites(pool, nodes)).hasSameSizeAs(soFar));
            assertThat(agentFiles(nodes)).isNotEmpty().isEqualTo(files);
        });
        assertThat(nodes.stream().map(TestNode::writes)).isEqualTo(hostWrites);
    }

    private static List<AuditLog.Request> apiWrites(NodePool pool, List<TestNode> nodes) {
        return Stream.concat(
                        Stream.of(Lab.OPERATOR_USER),
                        nodes.stream().map(node -> node.machine().agentUser()))
                .flatMap(user -> pool.lab().audit().writes(user).stream())
                .toList();
    }

    /** When each file in the agents' own directories was last written. */
    private static Map<Path, Long> agentFiles(List<TestNode> nodes) throws IOException {
        var times = new HashMap<Path, Long>();
        for (var node : nodes) {
            for (var directory : List.of("var", "run")) {
                var root = node.host().root().resolve(directory);
                try (var files = Files.exists(root) ? Files.walk(root) : Stream.<Path>empty()) {
                    files.forEach(file -> times.put(file, file.toFile().lastModified()));
                }
            }
        }
        return times;
    }
}
