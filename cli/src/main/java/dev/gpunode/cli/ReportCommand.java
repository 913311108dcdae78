package dev.gpunode.cli;

import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.support.SupportBundle;
import dev.gpunode.cli.support.BundleCollector;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.runtime.Program;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(name = "report", description = "Writes a support bundle, as a zip file with no secret in it.")
final class ReportCommand extends ClusterCommand {
    private static final DateTimeFormatter STAMP =
            DateTimeFormatter.ofPattern("yyyyMMdd-HHmmss").withZone(ZoneOffset.UTC);

    @Spec
    private CommandSpec command;

    @Parameters(paramLabel = "NODE", description = "Only these nodes.")
    private List<String> nodes = List.of();

    @Option(
            names = {"-f", "--file"},
            paramLabel = "FILE",
            description = "A new file, or - for standard output (default: gpunode-report-TIME.zip).")
    private @Nullable Path file;

    @Option(
            names = "--log-lines",
            paramLabel = "N",
            defaultValue = "2000",
            description = "How much of each log to take; 0 for no logs (default: 2000).")
    private int logLines;

    @Override
    int run(PluginClient cluster) {
        if (logLines < 0) {
            throw new BadInputException("--log-lines must be 0 or more");
        }
        var now = Instant.now();
        var fleet = cluster.fleet();
        var members = nodes.isEmpty()
                ? fleet.gpuMembers()
                : nodes.stream().map(name -> node(fleet, name)).toList();
        var bundle = new BundleCollector(cluster, fleet, members, logLines).collect(now);
        var path = Objects.requireNonNullElse(file, Path.of("gpunode-report-" + STAMP.format(now) + ".zip"));
        write(bundle, path);
        bundle.missing().forEach(gap -> command.commandLine().getErr().println("Left out " + gap));
        return Program.OK;
    }

    private void write(SupportBundle bundle, Path path) {
        try {
            if (path.toString().equals("-")) {
                bundle.writeZip(System.out);
                return;
            }
            try (var out = Files.newOutputStream(path, StandardOpenOption.CREATE_NEW)) {
                bundle.writeZip(out);
            }
            command.commandLine().getOut().println(path);
        } catch (FileAlreadyExistsException | NoSuchFileException | AccessDeniedException e) {
            throw new BadInputException(
                    path + (e instanceof FileAlreadyExistsException ? " exists" : " cannot be created")
                            + "; choose another --file");
        } catch (IOException e) {
            throw new UncheckedIOException("cannot write " + path, e);
        }
    }
}
