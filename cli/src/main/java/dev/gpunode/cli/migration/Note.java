package dev.gpunode.cli.migration;

/** A setting that the policies do not carry over exactly. A note never quotes the value of an environment variable. */
public record Note(Kind kind, String setting, String text) {
    public enum Kind {
        /** A note of this kind makes import exit with 3. */
        LOST("Not carried over, and this changes capacity or function:"),
        CHECK("Check these before you apply the policies:"),
        DROPPED("Not carried over:"),
        NOT_NEEDED("Not carried over, because gpunode has no such component:");

        final String heading;

        Kind(String heading) {
            this.heading = heading;
        }
    }
}
