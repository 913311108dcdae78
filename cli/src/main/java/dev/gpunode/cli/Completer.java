package dev.gpunode.cli;

import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.input.BadInputException;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import picocli.CommandLine;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;

/** Answers {@code __complete WORD...} as kubectl expects of a plugin: one candidate a line, then a directive. */
final class Completer {
    static final String NAME = "__complete";

    private static final String FILES = ":0";
    private static final String NO_FILES = ":4";
    private static final List<String> CLUSTER_OPTIONS = List.of("--kubeconfig", "--context", "--as", "--as-group");

    private Completer() {}

    /**
     * The last word is the one being typed.
     *
     * @param fleet reads the cluster that some options choose, if it can
     */
    static List<String> complete(CommandSpec root, List<String> words, Function<List<String>, Optional<ClusterSnapshot>> fleet) {
        var typed = words.isEmpty() ? "" : words.get(words.size() - 1);
        var command = root;
        var connection = new ArrayList<String>();
        OptionSpec awaited = null;
        for (var word : words.subList(0, Math.max(0, words.size() - 1))) {
            if (awaited != null
                    ? CLUSTER_OPTIONS.contains(awaited.longestName())
                    : CLUSTER_OPTIONS.contains(word.replaceFirst("=.*", ""))) {
                connection.add(word);
            }
            var subcommand = awaited == null ? command.subcommands().get(word) : null;
            command = subcommand == null ? command : subcommand.getCommandSpec();
            awaited = awaited != null
                    ? null
                    : Optional.ofNullable(command.optionsMap().get(word))
                            .filter(option -> option.arity().min() > 0)
                            .orElse(null);
        }
        Optional<ArgSpec> value = awaited != null
                ? Optional.of(awaited)
                : command.positionalParameters().stream().findFirst().map(ArgSpec.class::cast);
        Stream<String> candidates;
        if (awaited == null && typed.startsWith("-")) {
            candidates = command.options().stream().map(OptionSpec::longestName);
        } else {
            candidates = value.isEmpty()
                    ? command.subcommands().keySet().stream()
                    : values(value.get(), () -> fleet.apply(connection));
        }
        boolean file = awaited != null && awaited.paramLabel().equals("FILE");
        return Stream.concat(candidates.filter(word -> word.startsWith(typed)), Stream.of(file ? FILES : NO_FILES))
                .toList();
    }

    private static Stream<String> values(ArgSpec argument, Supplier<Optional<ClusterSnapshot>> fleet) {
        if (argument.type().isEnum()) {
            return Stream.of(argument.type().getEnumConstants())
                    .map(value -> value.toString().toLowerCase(Locale.ROOT));
        }
        return switch (argument.paramLabel()) {
            case "NODE" ->
                fleet.get().stream().flatMap(all -> all.gpuMembers().stream()).map(ManagedNode::name);
            case "POLICY" ->
                fleet.get().stream().flatMap(all -> all.policies().stream()).map(GpuNodePolicy::name);
            default -> Stream.empty();
        };
    }

    /** A shell has no place for an error, so a cluster that does not answer at once offers no names. */
    static Optional<ClusterSnapshot> read(List<String> options) {
        var plugin = new PluginCommand();
        try {
            new CommandLine(plugin)
                    .parseArgs(Stream.concat(options.stream(), Stream.of("--request-timeout=3s"))
                            .toArray(String[]::new));
            try (var cluster = plugin.connection().open()) {
                return Optional.of(cluster.fleet());
            }
        } catch (BadInputException | KubernetesClientException | CommandLine.ParameterException e) {
            return Optional.empty();
        }
    }
}
