package dev.gpunode.cli.migration;

import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.UnaryOperator;

/** Collects the notes of one import, in the order in which they are printed and without duplicates. */
final class Notes {
    private final Set<Note> notes;
    private final UnaryOperator<String> naming;

    Notes() {
        this(
                new TreeSet<>(Comparator.comparing(Note::kind)
                        .thenComparing(Note::setting)
                        .thenComparing(Note::text)),
                UnaryOperator.identity());
    }

    private Notes(Set<Note> notes, UnaryOperator<String> naming) {
        this.notes = notes;
        this.naming = naming;
    }

    /** Returns a view that adds to the same notes, and gives each setting another name. */
    Notes renaming(UnaryOperator<String> naming) {
        return new Notes(notes, naming);
    }

    void add(Note.Kind kind, String setting, String text) {
        notes.add(new Note(kind, naming.apply(setting), text));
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
