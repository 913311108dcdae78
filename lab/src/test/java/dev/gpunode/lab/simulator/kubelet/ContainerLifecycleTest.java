package dev.gpunode.lab.simulator.kubelet;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class ContainerLifecycleTest {
    private final List<Long> delays = new ArrayList<>();
    private final List<String> calls = new ArrayList<>();
    private long now = 1500;
    private boolean imageExists = true;
    private boolean crashes;
    private final Fake fake = new Fake();
    private final ContainerLifecycle container = new ContainerLifecycle(fake, BackOff.KUBERNETES, fake);

    @Test
    void startsOnlyOnceItsImageIsPulledAndKeepsTheImage() {
        imageExists = false;
        container.advance();
        assertThat(calls).isEmpty();

        imageExists = true;
        container.advance();
        imageExists = false;

        assertThat(container.readySince()).isEqualTo(Instant.ofEpochSecond(1));
        assertThat(container.hasImages()).isTrue();
    }

    @Test
    void theBackOffDoublesUpToFiveMinutes() {
        for (int i = 0; i < 7; i++) {
            crashAndWait();
        }

        assertThat(delays).containsExactly(10_000L, 20_000L, 40_000L, 80_000L, 160_000L, 300_000L, 300_000L);
        assertThat(container.restarts()).isEqualTo(7);
    }

    @Test
    void becomingReadyResetsTheBackOff() {
        crashAndWait();
        crashAndWait();
        container.advance();
        crashAndWait();

        assertThat(delays).containsExactly(10_000L, 20_000L, 10_000L);
    }

    @Test
    void aKilledContainerStaysDownUntilItsBackOffEnds() {
        container.advance();
        container.kill();
        now += 9_999;
        container.advance();
        assertThat(container.isRunning()).isFalse();

        now++;
        container.advance();

        assertThat(calls).containsExactly("start", "SIGKILL", "start");
    }

    @Test
    void onlyAGracefulStopRunsTheShutdown() {
        container.advance();
        container.powerOff();
        container.advance();
        container.terminate();

        assertThat(calls).containsExactly("start", "exit", "start", "SIGTERM", "exit");
        assertThat(container.restarts()).isOne();
    }

    private void crashAndWait() {
        crashes = true;
        assertThat(container.advance()).contains("out of memory");
        crashes = false;
        now += delays.get(delays.size() - 1);
    }

    private final class Fake implements KubeletClock, ContainerLifecycle.Starter, Program {
        @Override
        public long millis() {
            return now;
        }

        @Override
        public void syncAfter(long delayMillis) {
            delays.add(delayMillis);
        }

        @Override
        public boolean pullImages() {
            return imageExists;
        }

        @Override
        public Optional<Program> start() {
            calls.add("start");
            return Optional.of(this);
        }

        @Override
        public boolean advance() {
            if (crashes) {
                throw new Crash("out of memory");
            }
            return true;
        }

        @Override
        public void shutDown() {
            calls.add("SIGTERM");
        }

        @Override
        public void killMainProcess() {
            calls.add("SIGKILL");
        }

        @Override
        public void exit() {
            calls.add("exit");
        }
    }
}
