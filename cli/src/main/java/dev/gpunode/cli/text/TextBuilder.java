package dev.gpunode.cli.text;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Builds text for a person to read. Colors are applied only when the text is rendered. */
public final class TextBuilder {
    private static final int COLUMN_GAP = 3;
    private static final int MAX_WIDTH = 110;

    private final List<List<StyledText>> lines = new ArrayList<>();

    /** Adds a line. A part that is not a {@link StyledText} is printed as plain text. */
    public TextBuilder line(Object... parts) {
        lines.add(Stream.of(parts).map(StyledText::from).toList());
        return this;
    }

    /** Adds an empty line, unless the text is empty or already ends with one. */
    public TextBuilder gap() {
        return lines.isEmpty() || lines.get(lines.size() - 1).isEmpty() ? this : line();
    }

    /** Prints one sentence a line. This reads well at any width, and keeps each phrase whole for grep. */
    public TextBuilder sentences(String indent, String message) {
        Stream.of(message.split("(?<=\\.) (?=[A-Z])")).forEach(sentence -> line(indent + sentence));
        return this;
    }

    /** Adds a heading with indented items below it, or nothing if there are no items. */
    public TextBuilder list(String heading, List<String> items) {
        if (!items.isEmpty()) {
            gap().line(heading);
            items.forEach(item -> line("  " + item));
        }
        return this;
    }

    /** Adds items that are separated by commas, on as many lines as they need. */
    public TextBuilder commaList(String indent, List<String> items) {
        var line = items.get(0);
        for (var item : items.subList(1, items.size())) {
            if (indent.length() + line.length() + item.length() > MAX_WIDTH) {
                line(indent + line + ",");
                line = item;
            } else {
                line += ", " + item;
            }
        }
        return line(indent + line);
    }

    /** Adds a table. The header names the columns, separated by spaces. */
    public TextBuilder table(String header, List<Row> rows) {
        var all = new ArrayList<>(rows);
        all.add(0, Row.of((Object[]) header.split(" ", -1)));
        var widths = new int[all.get(0).cells.size()];
        all.forEach(row -> Arrays.setAll(widths, i -> Math.max(widths[i], row.width(i))));
        for (var row : all) {
            var parts = new ArrayList<StyledText>();
            for (int i = 0; i < widths.length; i++) {
                parts.add(row.cells.get(i));
                parts.add(StyledText.from(" ".repeat(widths[i] + COLUMN_GAP - row.width(i))));
            }
            lines.add(parts);
        }
        return this;
    }

    public record Row(List<StyledText> cells) {
        /** A null cell is printed as a hyphen. */
        public static Row of(@Nullable Object... cells) {
            return new Row(Stream.of(cells).map(StyledText::from).toList());
        }

        private int width(int column) {
            return cells.get(column).text().length();
        }
    }

    /** Joins consecutive steps with the same action while the line stays short: "UnloadModule nvidia_uvm, nvidia". */
    public static List<String> condenseSteps(List<String> steps) {
        var lines = new ArrayList<String>();
        for (var step : steps) {
            var action = step.substring(0, step.indexOf(' ') + 1);
            var last = lines.isEmpty() ? "" : lines.get(lines.size() - 1);
            var joined = last + ", " + step.substring(action.length());
            if (!action.isEmpty() && last.startsWith(action) && joined.length() <= MAX_WIDTH) {
                lines.set(lines.size() - 1, joined);
            } else {
                lines.add(step);
            }
        }
        return lines;
    }

    public String render(boolean color) {
        var text = new StringBuilder();
        for (var line : lines) {
            var rendered = line.stream().map(part -> part.render(color)).collect(Collectors.joining());
            text.append(rendered.stripTrailing()).append('\n');
        }
        return text.toString();
    }
}
