package dev.gpunode.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.runtime.Program;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The last line of an answer is a directive for kubectl: ":0" lets the shell complete file names, and ":4" does not. */
class CompleterTest {
    private final List<List<String>> reads = new ArrayList<>();

    private List<String> complete(String typed) {
        var fleet = Fleets.fleet(
                List.of(Fleets.policy("vms", "workload: Passthrough")),
                new Fleets.Machine("gpu-1"),
                new Fleets.Machine("other"));
        return Completer.complete(
                Program.commandLine(new PluginCommand()).getCommandSpec(), List.of(typed.split(" ", -1)), options -> {
                    reads.add(options);
                    return fleet;
                });
    }

    @Test
    void commandsOptionsAndFormatsNeedNoCluster() {
        assertThat(complete("rep")).containsExactly("repair", "report", ":4");
        assertThat(complete("status --w")).containsExactly("--watch", ":4");
        assertThat(complete("why -o j")).containsExactly("json", ":4");
        assertThat(complete("import -f ")).containsExactly(":0");
        assertThat(reads).isEmpty();
    }

    @Test
    void namesComeFromTheClusterThatTheLineChooses() {
        assertThat(complete("--context why why -o json g")).containsExactly("gpu-1", ":4");
        assertThat(complete("approve --kubeconfig=k ")).containsExactly("vms", ":4");
        assertThat(reads).containsExactly(List.of("--context", "why"), List.of("--kubeconfig=k"));
    }

    @Test
    void profilesTakesANode() {
        assertThat(complete("pro")).containsExactly("profiles", ":4");
        assertThat(complete("profiles g")).containsExactly("gpu-1", ":4");
    }

    @Test
    void healthAndRebootTakeNodes() {
        assertThat(complete("health --clear g")).containsExactly("gpu-1", ":4");
        assertThat(complete("reboot gpu-1 o")).containsExactly("other", ":4");
    }
}
