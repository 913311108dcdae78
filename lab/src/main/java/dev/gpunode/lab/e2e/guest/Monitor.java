package dev.gpunode.lab.e2e.guest;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Map;

/** QEMU's machine protocol, QMP, one command at a time. Events are skipped. */
final class Monitor {
    private final ObjectMapper json = new ObjectMapper();
    private final QemuSocket socket;
    private final BufferedReader replies;

    Monitor(QemuSocket socket) {
        this.socket = socket;
        replies = new BufferedReader(new InputStreamReader(socket.input(), UTF_8));
        execute("qmp_capabilities", Map.of());
    }

    boolean hasDevice(String id) {
        return execute("qom-list", Map.of("path", "/machine/peripheral"))
                .findValuesAsText("name")
                .contains(id);
    }

    synchronized JsonNode execute(String command, Map<String, Object> arguments) {
        try {
            socket.send(ByteBuffer.wrap(json.writeValueAsBytes(Map.of("execute", command, "arguments", arguments))));
            for (var line = replies.readLine(); line != null; line = replies.readLine()) {
                var reply = json.readTree(line);
                if (reply.has("error")) {
                    throw new IllegalStateException("QEMU refused %s: %s"
                            .formatted(command, reply.at("/error/desc").asText()));
                }
                if (reply.has("return")) {
                    return reply.path("return");
                }
            }
            throw new IOException("it has exited");
        } catch (IOException e) {
            throw new UncheckedIOException("QEMU did not answer " + command, e);
        }
    }
}
