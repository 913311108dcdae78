package dev.gpunode.lab.e2e.kubelet;

import io.fabric8.kubernetes.api.model.Pod;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The pod that looks for GPUs on a new node. Its own script runs in a real shell, with its two paths moved to the simulated host. */
final class DiscoveryContainer implements Container {
    private static final List<String> PATHS = List.of("/sys", "/dev/termination-log");

    private final Path root;
    private final Path messageFile;
    private @Nullable Process script;
    private @Nullable State result;

    DiscoveryContainer(Path root, String uid) {
        this.root = root;
        messageFile = root.resolveSibling("termination-log-" + uid);
    }

    static boolean runs(Pod pod) {
        return "gpunode-discovery".equals(pod.getMetadata().getLabels().get("app.kubernetes.io/name"));
    }

    @Override
    public State run(Pod pod) {
        var command = pod.getSpec().getContainers().get(0).getCommand();
        int paths = command.size() - PATHS.size();
        if (paths < 0 || !command.subList(paths, command.size()).equals(PATHS)) {
            return new Waiting("RunContainerError", "The lab runs only a script whose last arguments are " + PATHS, 0);
        }
        try {
            if (script == null) {
                script = start(command.subList(0, paths));
            }
            if (result == null && !script.isAlive()) {
                result = new Finished(script.exitValue(), Files.readString(messageFile), 0);
                Files.delete(messageFile);
            }
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot run pod " + pod.getMetadata().getName(), e);
        }
        return result == null ? new Running(true, 0) : result;
    }

    @Override
    public State end(Pod pod) {
        kill();
        return new Exited(0);
    }

    @Override
    public void kill() {
        if (script != null) {
            script.destroyForcibly();
        }
    }

    /** A kubelet reads two dollar signs as one. */
    private Process start(List<String> program) throws IOException {
        var line = new ArrayList<String>();
        program.forEach(word -> line.add(word.replace("$$", "$")));
        line.add(root.resolve("sys").toString());
        line.add(Files.writeString(messageFile, "").toString());
        return new ProcessBuilder(line)
                .redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                .start();
    }
}
