package dev.gpunode.core.agent;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Reason;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.core.journal.Cause;
import dev.gpunode.core.journal.FailureKind;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.stored.Stored;
import java.io.IOException;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Stored format 1 kept causes as text. The sample has each form in which it wrote them. */
class Format1CausesTest {
    private static AgentCheckpoint migrated() throws IOException {
        return AgentCheckpoint.read(StoredFormatsTest.sample("mirror-1-causes.json"))
                .readable()
                .orElseThrow();
    }

    @ParameterizedTest
    @CsvSource({
        "reboots, REBOOTS, , ROLLED_BACK, TRANSITION_FAILED",
        "profile, UNSUPPORTED_PROFILE, , ROLLED_BACK, UNSUPPORTED_PROFILE",
        "timeout, UNCLASSIFIED, , ROLLED_BACK, TRANSITION_FAILED",
        "half, UNSUPPORTED_PROFILE, UNCLASSIFIED, HALF_CHANGED, TRANSITION_FAILED",
        "half-reboots, UNCLASSIFIED, REBOOTS, HALF_CHANGED, TRANSITION_FAILED",
        "enabled, LABEL_REENABLED, , UNCHANGED, TRANSITION_FAILED"
    })
    void aFailureGetsItsKindAndKeepsItsReason(
            String revision, FailureKind kind, FailureKind rollbackKind, Failure.HostState hostState, Reason reason)
            throws IOException {
        var failure = migrated().failureOf(revision).orElseThrow();

        assertThat(failure.cause().kind()).isEqualTo(kind);
        assertThat(Optional.ofNullable(failure.rollbackError()).map(Cause::kind))
                .isEqualTo(Optional.ofNullable(rollbackKind));
        assertThat(failure.hostState()).isEqualTo(hostState);
        assertThat(failure.retry()).isNull();
        assertThat(failure.blocker("gpu-1", AgentFixture.START).reason()).isEqualTo(reason);
        assertThat(failure.blocker("gpu-1", AgentFixture.START).message())
                .containsOnlyOnce("The change to revision")
                .containsOnlyOnce("The host ")
                .doesNotContain("..");
    }

    @Test
    void theHistoryBecomesSentences() throws IOException {
        var causes = migrated().history().stream().map(PastTransition::cause).toList();

        assertThat(causes.get(4))
                .isEqualTo("The change could not bind 0000:41:00.0 to vfio-pci: Input/output error."
                        + " The rollback was interrupted by 2 reboots, so its steps are not repeated.");
        assertThat(causes.get(5)).startsWith("Someone set");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "was interrupted by 2 reboots, so its steps are not repeated | REBOOTS",
                "does not fit the hardware: GPU 0000:41:00.0 (10de:20b0) has no MIG | UNSUPPORTED_PROFILE",
                "could not start nvcr.io/nvidia/driver:580: ImagePullBackOff | UNCLASSIFIED"
            })
    void aJournalThatIsRollingBackGetsItsKind(String text, FailureKind kind) throws IOException {
        var stored =
                StoredFormatsTest.sample("journal-1.json").replace("could not bind 0000:81:00.0 to vfio-pci", text);

        assertThat(Journal.read(stored).readable().orElseThrow().progress().cause())
                .isEqualTo(Cause.of(kind, "The change " + text + "."));
    }

    @Test
    void aFailureWithNoMessageIsCorrupt() throws IOException {
        var stored = StoredFormatsTest.sample("mirror-1.json").replace("\"message\":\"The change failed.\",", "");

        assertThat(AgentCheckpoint.read(stored)).isInstanceOf(Stored.Unreadable.class);
    }
}
