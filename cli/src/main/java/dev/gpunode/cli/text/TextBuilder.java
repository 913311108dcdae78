package dev.gpunode.cli.text;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Text for a person, which gets its colours only as it is printed. */
public final class TextBuilder {
    private static final int GAP = 3;

    private final List<List<StyledText>> lines = new ArrayList<>();

    public TextBuilder line(String text) {
        return line(StyledText.plain(text));
    }

    public TextBuilder line(StyledText... spans) {
        lines.add(List.of(spans));
        return this;
    }

    /** An empty line, unless the page is empty or ends with one. */
    public TextBuilder gap() {
        return lines.isEmpty() || lines.get(lines.size() - 1).isEmpty() ? this : line();
    }

    /** One sentence a line, which reads well at any width and keeps each phrase whole for grep. */
    public TextBuilder prose(String indent, String message) {
        Stream.of(message.split("(?<=\\.) (?=[A-Z])")).forEach(sentence -> line(indent + sentence));
        return this;
    }

    public TextBuilder table(List<String> header, List<List<StyledText>> rows) {
        var all = Stream.concat(Stream.of(header.stream().map(StyledText::plain).toList()), rows.stream())
                .toList();
        var widths = new int[header.size()];
        for (var row : all) {
            Arrays.setAll(widths, i -> Math.max(widths[i], row.get(i).text().length()));
        }
        for (var row : all) {
            var spans = new ArrayList<StyledText>();
            for (int i = 0; i < widths.length; i++) {
                spans.add(row.get(i));
                spans.add(StyledText.plain(
                        " ".repeat(widths[i] + GAP - row.get(i).text().length())));
            }
            lines.add(spans);
        }
        return this;
    }

    public String render(boolean colour) {
        return lines.stream()
                .map(line ->
                        line.stream()
                                        .map(span -> span.render(colour))
                                        .collect(Collectors.joining())
                                        .stripTrailing() + "\n")
                .collect(Collectors.joining());
    }
}
