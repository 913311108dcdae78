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

/** The files of a support bundle. All content passes through the {@link Redactor} before it is returned or written. */
public final class SupportBundle {
    private final Redactor redactor = new Redactor();
    private final Map<String, JsonNode> objects = new TreeMap<>();
    private final Map<String, String> texts = new TreeMap<>();
    private final List<String> missing = new ArrayList<>();

    void add(String name, Object object) {
        objects.put(name, redactor.clean(object));
    }

    void addText(String name, String text) {
        texts.put(name, text);
    }

    /** Makes sure that the secrets of an object are redacted, although the object itself is not in the bundle. */
    void redactSecretsOf(Object object) {
        redactor.clean(object);
    }

    void addMissing(String name, String cause) {
        missing.add(name + ": " + cause);
    }

    /** The files that could not be collected, each with the cause. */
    public List<String> missing() {
        return missing.stream().map(redactor::scrub).toList();
    }

    Map<String, String> files() {
        var files = new TreeMap<String, String>();
        objects.forEach((name, object) -> files.put(name, Serializer.yaml(redactor.scrub(object))));
        texts.forEach((name, text) -> files.put(name, redactor.scrub(text)));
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
