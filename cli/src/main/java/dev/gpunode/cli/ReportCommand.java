package dev.gpunode.cli;

import dev.gpunode.cli.cluster.PluginClient;
import dev.gpunode.cli.fleet.ClusterSnapshot;
import dev.gpunode.cli.support.BundleCollector;
import dev.gpunode.cli.support.SupportBundle;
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
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "report", description = "Write a support bundle: a zip file from which secrets are removed.")
final class ReportCommand extends ClusterCommand {
    @Parameters(paramLabel = "NODE", description = "Include only these nodes.")
    private List<String> names = List.of();

    @Option(
            names = {"-f", "--file"},
            paramLabel = "FILE",
            description = "The file to create, or - for standard output (default: gpunode-report-TIME.zip).")
    private @Nullable Path file;

    @Option(names = "--log-lines", paramLabel = "N", description = "Lines of each log, or 0 for none (default: 2000).")
    private int logLines = 2000;

    @Override
    int run(PluginClient client, ClusterSnapshot cluster) {
        if (logLines < 0) {
            throw new BadInputException("--log-lines must be 0 or more");
        }
        var now = Instant.now();
        var nodes = names.isEmpty()
                ? cluster.gpuNodes()
                : names.stream().map(cluster::requireNode).toList();
        var bundle = new BundleCollector(client, new SupportBundle(), logLines).collect(cluster, nodes, now);
        var time = DateTimeFormatter.ofPattern("yyyyMMdd-HHmmss").format(now.atZone(ZoneOffset.UTC));
        write(bundle, file == null ? Path.of("gpunode-report-" + time + ".zip") : file);
        bundle.missing().forEach(item -> command.commandLine().getErr().println("Could not collect " + item));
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
        } catch (FileAlreadyExistsException e) {
            throw new BadInputException(path + " already exists; choose another --file");
        } catch (NoSuchFileException | AccessDeniedException e) {
            throw new BadInputException(path + " cannot be created; choose another --file");
        } catch (IOException e) {
            throw new UncheckedIOException("cannot write " + path, e);
        }
    }
}
