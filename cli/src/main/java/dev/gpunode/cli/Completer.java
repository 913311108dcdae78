package dev.gpunode.cli;

import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.cluster.ConnectionOptions;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.input.BadInputException;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import picocli.CommandLine;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;

/** Answers {@code __complete WORD...} in the form that kubectl expects: one candidate a line, and then a directive. */
final class Completer {
    static final String NAME = "__complete";

    private static final String COMPLETE_FILES = ":0";
    private static final String NO_FILES = ":4";
    private static final Set<String> CLUSTER_OPTIONS = Set.of("--kubeconfig", "--context", "--as", "--as-group");

    private Completer() {}

    /** Completes the last word. The reader gets the options that choose a cluster, and is called only for names. */
    static List<String> complete(CommandSpec root, List<String> words, Function<List<String>, ClusterSnapshot> reader) {
        var typed = words.isEmpty() ? "" : words.get(words.size() - 1);
        var command = root;
        var clusterOptions = new ArrayList<String>();
        // The option whose value is the next word.
        OptionSpec pending = null;
        for (var word : words.subList(0, Math.max(0, words.size() - 1))) {
            if (CLUSTER_OPTIONS.contains(pending == null ? word.replaceFirst("=.*", "") : pending.longestName())) {
                clusterOptions.add(word);
            }
            var subcommand = pending == null ? command.subcommands().get(word) : null;
            command = subcommand == null ? command : subcommand.getCommandSpec();
            var option = pending == null ? command.optionsMap().get(word) : null;
            pending = option != null && option.arity().min() > 0 ? option : null;
        }
        Stream<String> candidates;
        if (pending == null && typed.startsWith("-")) {
            candidates = command.options().stream().map(OptionSpec::longestName);
        } else if (pending == null && command.positionalParameters().isEmpty()) {
            candidates = command.subcommands().keySet().stream();
        } else {
            var argument = pending == null ? command.positionalParameters().get(0) : pending;
            candidates = valuesOf(argument, () -> reader.apply(clusterOptions));
        }
        var directive = pending != null && pending.paramLabel().equals("FILE") ? COMPLETE_FILES : NO_FILES;
        return Stream.concat(candidates.filter(word -> word.startsWith(typed)), Stream.of(directive))
                .toList();
    }

    private static Stream<String> valuesOf(ArgSpec argument, Supplier<ClusterSnapshot> cluster) {
        if (argument.type().isEnum()) {
            var constants = Stream.of(argument.type().getEnumConstants());
            return constants.map(value -> value.toString().toLowerCase(Locale.ROOT));
        }
        return switch (argument.paramLabel()) {
            case "NODE" -> cluster.get().gpuNodes().stream().map(ManagedNode::name);
            case "POLICY" -> cluster.get().policies().stream().map(GpuNodePolicy::name);
            default -> Stream.empty();
        };
    }

    /** A shell cannot show an error, so a cluster that does not answer quickly counts as empty. */
    static ClusterSnapshot readCluster(List<String> options) {
        var args = Stream.concat(options.stream(), Stream.of("--request-timeout=3s"))
                .toArray(String[]::new);
        try (var client =
                CommandLine.populateCommand(new ConnectionOptions(), args).connect()) {
            return client.snapshot();
        } catch (BadInputException | KubernetesClientException | CommandLine.ParameterException e) {
            return new ClusterSnapshot(List.of(), List.of());
        }
    }
}
