package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.cli.text.TextBuilder;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** The policies that {@code import} generated, and the settings that they leave out. */
public record ImportResult(List<ObjectNode> policies, List<Note> notes) {
    /** True if there are policies, and they leave out nothing that changes capacity or function. */
    public boolean isComplete() {
        return !policies.isEmpty() && notes.stream().noneMatch(note -> note.kind() == Note.Kind.LOST);
    }

    public String yaml() {
        return policies.stream().map(Serializer::yaml).collect(Collectors.joining("---\n"));
    }

    public String json() {
        return Serializer.json(new TreeMap<>(Map.of("apiVersion", "v1", "kind", "List", "items", policies)));
    }

    /** Lists the notes by kind. Settings with the same cause are listed together, above that cause. */
    public TextBuilder notesText() {
        var text = new TextBuilder();
        var settingsOf = Collectors.mapping(Note::setting, Collectors.toList());
        for (var kind : Note.Kind.values()) {
            var byCause = notes.stream()
                    .filter(note -> note.kind() == kind)
                    .collect(Collectors.groupingBy(Note::text, LinkedHashMap::new, settingsOf));
            if (!byCause.isEmpty()) {
                text.gap().line(kind.heading);
            }
            byCause.forEach((cause, settings) -> text.commaList("  ", settings).line("      " + cause));
        }
        return text;
    }
}
