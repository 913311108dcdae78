package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.cli.text.TextBuilder;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** The policies that {@code import} made, and what they leave out. */
public record ImportResult(List<ObjectNode> policies, List<Note> notes) {
    private static final int WIDTH = 110;

    /** Whether there are policies, and they leave out nothing that changes capacity or function. */
    public boolean isComplete() {
        return !policies.isEmpty() && notes.stream().noneMatch(note -> note.kind() == Note.Kind.LOST);
    }

    public String yaml() {
        return policies.stream().map(Serializer::yaml).collect(Collectors.joining("---\n"));
    }

    public String json() {
        return Serializer.json(new TreeMap<>(Map.of("apiVersion", "v1", "kind", "List", "items", policies)));
    }

    /** Settings that share a cause are listed together, above it. */
    public TextBuilder remarks() {
        var page = new TextBuilder();
        for (var kind : Note.Kind.values()) {
            var byCause = notes.stream()
                    .filter(note -> note.kind() == kind)
                    .collect(Collectors.groupingBy(
                            Note::text, LinkedHashMap::new, Collectors.mapping(Note::setting, Collectors.toList())));
            if (!byCause.isEmpty()) {
                page.gap().line(kind.heading);
            }
            byCause.forEach((cause, settings) -> {
                var line = new StringBuilder(" ");
                for (var setting : settings) {
                    if (line.length() > 1 && line.length() + setting.length() > WIDTH) {
                        page.line(line.toString());
                        line.setLength(1);
                    }
                    line.append(' ').append(setting).append(',');
                }
                page.line(line.substring(0, line.length() - 1)).line("      " + cause);
            });
        }
        return page;
    }
}
