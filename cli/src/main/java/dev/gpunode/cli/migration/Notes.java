package dev.gpunode.cli.migration;

import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/** Collects the notes of one import, in the order in which they are printed and without duplicates. */
final class Notes {
    private final Set<Note> notes = new TreeSet<>(
            Comparator.comparing(Note::kind).thenComparing(Note::setting).thenComparing(Note::text));

    void add(Note.Kind kind, String setting, String text) {
        notes.add(new Note(kind, setting, text));
    }

    void lost(String setting, String text) {
        add(Note.Kind.LOST, setting, text);
    }

    void check(String setting, String text) {
        add(Note.Kind.CHECK, setting, text);
    }

    void dropped(String setting, String text) {
        add(Note.Kind.DROPPED, setting, text);
    }

    List<Note> toList() {
        return List.copyOf(notes);
    }
}
