package dev.gpunode.cli;

import dev.gpunode.runtime.Program;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
        name = "completion",
        description = {
            "Print a shell script that completes commands, options, nodes and policies for kubectl-gpunode.",
            "'kubectl gpunode' needs no script, because kubectl finds kubectl_complete-gpunode on the PATH."
        })
final class CompletionCommand implements Callable<Integer> {
    enum Shell {
        BASH("""
                _kubectl_gpunode() {
                  local IFS=$'\\n'
                  COMPREPLY=($(kubectl-gpunode __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | grep -v '^:'))
                }
                complete -o default -F _kubectl_gpunode kubectl-gpunode
                """),
        ZSH("""
                _kubectl_gpunode() {
                  local -a found
                  found=(${(f)"$(kubectl-gpunode __complete "${(@)words[2,CURRENT]}" 2>/dev/null | grep -v '^:')"})
                  compadd -a found || _files
                }
                compdef _kubectl_gpunode kubectl-gpunode
                """);

        private final String script;

        Shell(String script) {
            this.script = script;
        }
    }

    @Spec
    private CommandSpec command;

    @Parameters(paramLabel = "SHELL", description = "bash or zsh.")
    private Shell shell;

    @Override
    public Integer call() {
        command.commandLine().getOut().append(shell.script).flush();
        return Program.OK;
    }
}
