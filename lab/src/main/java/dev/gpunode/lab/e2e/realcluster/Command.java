package dev.gpunode.lab.e2e.realcluster;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** A program and its first arguments. It inherits no setting that could send it to another cluster. */
public record Command(List<String> line, Map<String, String> environment, String input) {
    private static final int LIMIT_MINUTES = 20;

    /** How a program ended. Both texts are stripped. */
    public record Result(int status, String output, String errors) {}

    public static Command of(Object... line) {
        return new Command(List.of(), Map.of(), "").with(line);
    }

    public Command with(Object... arguments) {
        var longer = new ArrayList<>(line);
        for (var argument : arguments) {
            longer.add(argument.toString());
        }
        return new Command(longer, environment, input);
    }

    public Command setting(String name, Object value) {
        var more = new HashMap<>(environment);
        more.put(name, value.toString());
        return new Command(line, more, input);
    }

    public Command reading(String text) {
        return new Command(line, environment, text);
    }

    /** Returns the standard output, and throws unless the program succeeds. */
    public String run(Object... arguments) {
        var result = attempt(arguments);
        if (result.status() != 0) {
            throw new IllegalStateException("%s exited with status %d: %s%n%s"
                    .formatted(with(arguments), result.status(), result.errors(), result.output()));
        }
        return result.output();
    }

    /** Returns the standard error, and throws if the program succeeds. */
    public String refusal(Object... arguments) {
        var result = attempt(arguments);
        if (result.status() == 0) {
            throw new IllegalStateException(with(arguments) + " was expected to fail, and printed: " + result.output());
        }
        return result.errors();
    }

    public Result attempt(Object... arguments) {
        try {
            var directory = Files.createTempDirectory("gpunode-command-");
            var files = List.of(directory.resolve("in"), directory.resolve("out"), directory.resolve("err"));
            try {
                return with(arguments).execute(Files.writeString(files.get(0), input), files.get(1), files.get(2));
            } finally {
                for (var file : files) {
                    Files.deleteIfExists(file);
                }
                Files.delete(directory);
            }
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot run " + with(arguments), e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException("Interrupted while running " + with(arguments), e);
        }
    }

    private Result execute(Path in, Path out, Path err) throws IOException, InterruptedException {
        var builder = new ProcessBuilder(line)
                .redirectInput(in.toFile())
                .redirectOutput(out.toFile())
                .redirectError(err.toFile());
        builder.environment().keySet().removeIf(name -> name.matches("(KUBE|HELM_|CONTAINERD_).*"));
        builder.environment().putAll(environment);
        var process = builder.start();
        try {
            if (!process.waitFor(LIMIT_MINUTES, TimeUnit.MINUTES)) {
                throw new IOException("it has not ended after " + LIMIT_MINUTES + " minutes");
            }
        } finally {
            process.destroyForcibly();
        }
        return new Result(
                process.exitValue(),
                Files.readString(out).strip(),
                Files.readString(err).strip());
    }

    @Override
    public String toString() {
        return String.join(" ", line);
    }
}
