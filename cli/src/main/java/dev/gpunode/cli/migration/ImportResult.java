package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.cli.text.Serializer;
import dev.gpunode.cli.text.TextBuilder;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The policies that {@code import} generated, and the settings that they leave out.
 *
 * @param configMaps the ConfigMaps that GPU Operator's chart created, and that the policies need
 * @param chartValues the settings that are values of gpunode's chart, and not fields of a policy
 */
public record ImportResult(
        List<ObjectNode> policies, List<ObjectNode> configMaps, ObjectNode chartValues, List<Note> notes) {
    /** True if there are policies, and they leave out nothing that changes capacity or function. */
    public boolean isComplete() {
        return !policies.isEmpty() && notes.stream().noneMatch(note -> note.kind() == Note.Kind.LOST);
    }

    public String yaml() {
        return objects().stream().map(Serializer::yaml).collect(Collectors.joining("---\n"));
    }

    public String json() {
        return Serializer.json(new TreeMap<>(Map.of("apiVersion", "v1", "kind", "List", "items", objects())));
    }

    /** The ConfigMaps are first, so that kubectl creates them before the policies that name them. */
    private List<ObjectNode> objects() {
        return Stream.concat(configMaps.stream(), policies.stream()).toList();
    }

    /** Lists the notes by kind. Settings with the same cause are listed together, above that cause. The chart's values follow. */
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
        var values = chartValues.isEmpty()
                ? List.<String>of()
                : Serializer.yaml(chartValues).lines().toList();
        return text.list("Add these to the Helm values of gpunode's chart:", values);
    }
}
