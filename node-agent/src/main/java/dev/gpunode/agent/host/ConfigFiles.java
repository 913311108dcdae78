package dev.gpunode.agent.host;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.dataformat.toml.TomlMapper;
import dev.gpunode.api.Messages;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** Parses the configuration files of other programs. A syntax error is thrown like any other failure to read. */
record ConfigFiles(HostFiles files) {
    private static final ObjectMapper TOML = new TomlMapper();
    private static final ObjectMapper JSON = new ObjectMapper();

    Optional<JsonNode> toml(String path) {
        return parse(path, TOML, "TOML");
    }

    Optional<JsonNode> json(String path) {
        return parse(path, JSON, "JSON");
    }

    /** Returns, for each entry of a table, the text at a JSON pointer, or an empty string if there is none. */
    static Map<String, String> column(JsonNode table, String pointer) {
        var column = new TreeMap<String, String>();
        table.forEachEntry((name, entry) -> column.put(name, entry.at(pointer).asText("")));
        return column;
    }

    static List<String> texts(JsonNode array) {
        return array.valueStream().map(JsonNode::asText).toList();
    }

    private Optional<JsonNode> parse(String path, ObjectMapper mapper, String format) {
        return files.text(path).map(text -> {
            try {
                return mapper.readTree(text);
            } catch (JsonProcessingException e) {
                var location = e.getLocation();
                var line = location == null ? "" : " near line " + location.getLineNr();
                throw HostFiles.unreadable(path + " is not valid " + format + line + " ("
                        + Messages.clip(e.getOriginalMessage(), 120) + ")");
            }
        });
    }
}
