package dev.gpunode.core.health;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.gpunode.api.node.Fault;
import dev.gpunode.api.node.Fault.Origin;
import dev.gpunode.api.node.Purpose;
import dev.gpunode.api.node.RepairAttempt;
import dev.gpunode.api.node.RepairAttempt.State;
import dev.gpunode.api.policy.FaultClass;
import dev.gpunode.core.journal.Maintenance;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class RepairLogTest extends HealthFixture {
    @BeforeEach
    void fault() {
        xid(GPU, 48, FaultClass.RESET);
    }

    private RepairAttempt attempt() {
        assertThat(state.repairs()).hasSize(1);
        return state.repairs().get(0);
    }

    @Test
    void anAttemptCountsFromTheMomentItMayChangeTheHost() {
        open(resetOf(GPU), GPU);
        assertThat(update().repairs()).isEmpty();

        journal = journal.asActing();
        update();
        assertThat(attempt().state()).isEqualTo(State.RUNNING);
        perform();
        assertThat(attempt().state()).isEqualTo(State.VERIFYING);
        end(null);
        assertThat(attempt().state()).isEqualTo(State.SUCCEEDED);
    }

    @Test
    void aResetEndsOnlyTheFaultsOfItsGpusThatAResetRepairs() {
        xid(OTHER, 62, FaultClass.RESET);
        xid(GPU, 54, FaultClass.SERVICE);
        begin(resetOf(GPU));
        perform();

        assertThat(faults()).containsExactly("62", "54");
    }

    @Test
    void aFaultWhileTheRepairIsVerifiedFailsIt() {
        begin(resetOf(GPU));
        perform();
        xid(GPU, 48, FaultClass.RESET);
        end(null);

        assertThat(faults()).containsExactly("48");
        assertThat(attempt().state()).isEqualTo(State.FAILED);
        assertThat(attempt().cause()).contains(ADDRESS, "still had a fault");
    }

    @Test
    void aGpuThatDoesNotReturnToServiceAfterItsResetStaysFaulty() {
        begin(resetOf(GPU));
        perform();
        end("The validator failed.");

        assertThat(state.faults())
                .extracting(Fault::source, Fault::faultClass)
                .containsExactly(tuple(Origin.REPAIR, FaultClass.RESET));
        assertThat(attempt().cause()).isEqualTo("The validator failed.");
    }

    @Test
    void aGpuThatIsMissingAfterARebootNeedsService() {
        begin(rebootFor(GPU));
        host.unplug(ADDRESS);
        perform();
        end(null);

        assertThat(state.faults()).extracting(Fault::faultClass).containsExactly(FaultClass.SERVICE);
        assertThat(attempt().state()).isEqualTo(State.FAILED);
    }

    @Test
    void anAttemptWhoseJournalWasLostHasFailed() {
        begin(resetOf(GPU));
        journal = null;
        update();

        assertThat(attempt().state()).isEqualTo(State.FAILED);
        assertThat(faults()).containsExactly("48");
    }

    @Test
    void anAttemptIsForgottenAfterADayUnlessItsGpuHasAFault() {
        begin(resetOf(GPU));
        end("The reset failed.");
        now = now.plus(Duration.ofDays(3));
        assertThat(update().repairs()).hasSize(1);

        boot();
        assertThat(update().repairs()).isEmpty();
    }

    @Test
    void clearingTheFaultsForgetsOnlyTheAttemptsThatHaveEnded() {
        complete(resetOf(GPU));
        begin(resetOf(OTHER));
        clearRequest = "1";
        update();

        assertThat(attempt().devices()).containsExactly(OTHER);
    }

    @Test
    void requestedRebootsDoNotPushOutARepair() {
        complete(resetOf(GPU));
        IntStream.rangeClosed(1, 8)
                .forEach(i -> complete(Maintenance.reboot(Purpose.REBOOT_ON_REQUEST, List.of(), "r" + i)));

        assertThat(state.repairs())
                .extracting(RepairAttempt::request)
                .containsExactly(null, "r4", "r5", "r6", "r7", "r8");
    }
}
