package dev.gpunode.lab.e2e.local;

import dev.gpunode.core.input.BadInputException;
import dev.gpunode.lab.process.PrivateFiles;
import dev.gpunode.lab.process.ProcessId;
import dev.gpunode.runtime.Program;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Optional;

/**
 * The protocol between a command and a lab's background process. It uses loopback, because a Unix socket would limit the
 * length of the lab's path, and a token that only the lab's user can read.
 *
 * <p>A request is the token, an {@link Action}, a node and an argument, such as an address. The response is an exit
 * status and a text.
 */
final class Control {
    enum Action {
        HOST_SHOW,
        HOST_REBOOT,
        HOST_DETACH,
        HOST_ATTACH,
        HOST_XID,
        HOST_SERVICE,
        AGENT_KILL,
        AGENT_STOP,
        AGENT_START,
        OPERATOR_KILL,
        UPGRADE
    }

    /** Longer than the lab waits for an upgrade, so that the lab's own error message arrives. */
    private static final int ANSWER_MILLIS = 600_000;

    private Control() {}

    static void recordOwner(LabDirectory directory) {
        PrivateFiles.write(
                ownerFile(directory),
                ProcessId.of(ProcessHandle.current().pid()).orElseThrow().line());
    }

    /** The lab's background process, if it has one that is alive. */
    static Optional<ProcessId> owner(LabDirectory directory) {
        return read(ownerFile(directory)).flatMap(ProcessId::parse).filter(ProcessId::isAlive);
    }

    static void publish(LabDirectory directory, int port, String token) {
        PrivateFiles.write(addressFile(directory), port + " " + token);
    }

    /** Returns the answer's text, or throws it. {@code node} and {@code argument} are empty where they do not apply. */
    static String send(LabDirectory directory, Action action, String node, String argument) {
        directory.requireLab();
        // Once the owner is dead, another process may have its port.
        if (owner(directory).isEmpty()) {
            throw new BadInputException(
                    "The lab in " + directory.path() + " is not up. Start it with 'gpunode-lab up'");
        }
        var endpoint = read(addressFile(directory))
                .orElseThrow(() -> new IllegalStateException(
                        "The lab in " + directory.path() + " is still starting. Wait for 'gpunode-lab up' to return"))
                .split(" ", 2);
        try (var socket = new Socket(InetAddress.getLoopbackAddress(), Integer.parseInt(endpoint[0]))) {
            socket.setSoTimeout(ANSWER_MILLIS);
            var out = new DataOutputStream(socket.getOutputStream());
            out.writeUTF(endpoint[1]);
            out.writeUTF(action.name());
            out.writeUTF(node);
            out.writeUTF(argument);
            var in = new DataInputStream(socket.getInputStream());
            int status = in.readInt();
            var text = new String(in.readAllBytes(), StandardCharsets.UTF_8);
            if (status != Program.OK) {
                throw status == Program.BAD_INPUT ? new BadInputException(text) : new IllegalStateException(text);
            }
            return text;
        } catch (IOException e) {
            throw new UncheckedIOException(
                    "The lab does not answer; see " + directory.logs().resolve("lab.log"), e);
        }
    }

    private static Optional<String> read(Path file) {
        try {
            return Optional.of(Files.readString(file).strip());
        } catch (NoSuchFileException absent) {
            return Optional.empty();
        } catch (IOException e) {
            throw new BadInputException("Cannot read " + file + ". Run this as the user who started the lab");
        }
    }

    private static Path ownerFile(LabDirectory directory) {
        return directory.run().resolve("owner");
    }

    private static Path addressFile(LabDirectory directory) {
        return directory.run().resolve("control");
    }
}
