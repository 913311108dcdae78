package dev.gpunode.cli.support;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.cli.text.Serializer;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;

/** The files of a support bundle. Nothing leaves it but through {@link Redactor}. */
public final class SupportBundle {
    private final Redactor redaction = new Redactor();
    private final Map<String, JsonNode> objects = new TreeMap<>();
    private final Map<String, String> texts = new TreeMap<>();
    private final List<String> missing = new ArrayList<>();

    void add(String name, Object object) {
        objects.put(name, redaction.clean(object));
    }

    void addText(String name, String text) {
        texts.put(name, text);
    }

    /** Notes the secrets of an object that stays out. */
    void beware(Object object) {
        redaction.clean(object);
    }

    void lacks(String name, String why) {
        missing.add(name + ": " + why);
    }

    /** What could not be collected, each with its cause. */
    public List<String> missing() {
        return missing.stream().map(redaction::scrub).toList();
    }

    public Map<String, String> files() {
        var files = new TreeMap<String, String>();
        objects.forEach((name, object) -> files.put(name, Serializer.yaml(redaction.scrub(object))));
        texts.forEach((name, text) -> files.put(name, redaction.scrub(text)));
        if (!missing.isEmpty()) {
            files.put("missing.txt", String.join("\n", missing()) + "\n");
        }
        return files;
    }

    public void writeZip(OutputStream out) throws IOException {
        var zip = new ZipOutputStream(out);
        for (var file : files().entrySet()) {
            zip.putNextEntry(new ZipEntry("gpunode-report/" + file.getKey()));
            zip.write(file.getValue().getBytes(StandardCharsets.UTF_8));
        }
        zip.finish();
        zip.flush();
    }
}
