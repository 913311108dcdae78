package dev.gpunode.core.input;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.cfg.JsonNodeFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;

/** Reads JSON into the same trees as {@link YamlDocuments}. YAML 1.1 rejects JSON that has tabs or an escaped slash. */
public final class JsonDocuments {
    private static final JsonMapper JSON = JsonMapper.builder()
            .enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION)
            .enable(DeserializationFeature.USE_LONG_FOR_INTS, DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
            .disable(JsonNodeFeature.STRIP_TRAILING_BIGDECIMAL_ZEROES)
            .build();

    private JsonDocuments() {}

    public static List<JsonNode> parse(String text) {
        try (var parser = JSON.createParser(text)) {
            return JSON.readerFor(JsonNode.class).<JsonNode>readValues(parser).readAll();
        } catch (JsonProcessingException e) {
            var at = e.getLocation();
            var position = at == null ? "" : "line " + at.getLineNr() + ", column " + at.getColumnNr() + " is ";
            // The end of the message names options of the parser, which mean nothing to the user.
            var problem = e.getOriginalMessage().replaceFirst("(?s) \\((start marker|for |not recog).*", "");
            throw new BadInputException(position + "not valid JSON: " + problem);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
