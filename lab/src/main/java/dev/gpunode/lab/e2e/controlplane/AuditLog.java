package dev.gpunode.lab.e2e.controlplane;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/** The API server's record of each user's requests. A request appears shortly after its response. */
public final class AuditLog {
    /** Leaves out the control plane's own traffic. */
    static final String POLICY = """
            apiVersion: audit.k8s.io/v1
            kind: Policy
            omitStages: [RequestReceived]
            rules:
            - level: None
              users: ["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler"]
            - level: Metadata
            """;

    /** One request, accepted or not. Parts that it does not have are empty. */
    public record Request(
            Instant time,
            String user,
            String verb,
            String resource,
            String subresource,
            String namespace,
            String name,
            int status,
            boolean dryRun) {
        private static final Set<String> WRITES = Set.of("create", "update", "patch", "delete", "deletecollection");

        public boolean isWrite() {
            return WRITES.contains(verb);
        }
    }

    private final ObjectMapper json = new ObjectMapper();
    private final Path file;
    private final List<Request> requests = new ArrayList<>();
    private long offset;

    AuditLog(Path file) {
        this.file = file;
    }

    /** Every request of {@code user} so far, oldest first. A watch counts once, when it starts. */
    public synchronized List<Request> requests(String user) {
        catchUp();
        return requests.stream().filter(request -> request.user().equals(user)).toList();
    }

    /** The writes of {@code user} so far, other than to leases. */
    public List<Request> writes(String user) {
        return requests(user).stream()
                .filter(request -> request.isWrite() && !request.resource().equals("leases"))
                .toList();
    }

    private void catchUp() {
        try (var in = Files.newInputStream(file)) {
            in.skipNBytes(offset);
            var bytes = in.readAllBytes();
            int start = 0;
            // A last line without its newline is still being written.
            for (int end = 0; end < bytes.length; end++) {
                if (bytes[end] == '\n') {
                    add(json.readTree(bytes, start, end - start));
                    offset += end + 1 - start;
                    start = end + 1;
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot read the audit log " + file, e);
        }
    }

    private void add(JsonNode event) {
        var verb = event.path("verb").asText();
        if (verb.equals("watch") != event.path("stage").asText().equals("ResponseStarted")) {
            return;
        }
        var object = event.path("objectRef");
        requests.add(new Request(
                Instant.parse(event.path("requestReceivedTimestamp").asText()),
                event.at("/user/username").asText(),
                verb,
                object.path("resource").asText(),
                object.path("subresource").asText(),
                object.path("namespace").asText(),
                object.path("name").asText(),
                event.at("/responseStatus/code").asInt(),
                event.path("requestURI").asText().contains("dryRun=")));
    }
}
