package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Timeline.SECOND;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.HealthReport;
import dev.gpunode.lab.simulator.host.Cure;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/** A fleet for a scripted run. The sweep's checker watches every write. */
final class ScriptedFleet {
    final List<String> trace = new ArrayList<>();
    final World world;

    /** The first node. */
    final SimNode node;

    ScriptedFleet(Fleet fleet, int size, Target target, RolloutSettings pace, HealthPolicy health) {
        world = new RecordedStart(fleet, size, target, pace, false).world(1, false, trace);
        world.use(health);
        world.settle(20 * SECOND);
        node = world.nodes.get(0);
    }

    static ScriptedFleet oneNode(HealthPolicy health) {
        return new ScriptedFleet(Fleet.HOST_DRIVER, 1, Target.HOST_CONTAINERS, RolloutSettings.ONE_BY_ONE, health);
    }

    void xid(SimNode where, int gpu, int code, Cure cure) {
        GpuFaults.xid(world, where.gpus.get(gpu), code, cure);
    }

    /** Injects the fault before the first write after a trace line with these words. */
    void after(String words, Runnable fault) {
        trace.clear();
        world.strikes = (writer, written, place) -> {
            if (trace.stream().noneMatch(line -> line.contains(words))) {
                return WriteFault.NONE;
            }
            world.strikes = (anyone, anywhere, anyhow) -> WriteFault.NONE;
            return WriteFault.before(fault);
        };
    }

    void passUntil(String words) {
        for (int i = 0; i < 600 && trace.stream().noneMatch(line -> line.contains(words)); i++) {
            world.time.pass(SECOND);
        }
        assertThat(trace).anyMatch(line -> line.contains(words));
    }

    /** Runs until nothing is written, applies the sweep's verdict, and requires these reasons in the order of the nodes. */
    void requireRest(Reason... reasons) {
        world.busyFor(0);
        world.settle();
        var verdict = new Verdict(world);
        assertThat(world.nodes.stream().map(verdict::reason).toList()).containsExactly(reasons);
        verdict.check(each -> verdict.isReady(each) ? Set.of() : Set.of(verdict.reason(each)));
    }

    AgentReport report() {
        return world.cluster.gpuNodes.get(node.name).getStatus().report();
    }

    HealthReport health(SimNode of) {
        return FaultRules.healthOf(world.cluster.gpuNodes.get(of.name));
    }

    String message(SimNode of) {
        return Condition.find(world.cluster.gpuNodes.get(of.name).getStatus().conditions(), Condition.READY)
                .orElseThrow()
                .message();
    }

    List<String> evictions() {
        return trace.stream().filter(line -> line.contains(" evict ")).toList();
    }
}
