package dev.gpunode.core.agent;
import java.util.stream.Stream;
import java.util.List;
import dev.gpunode.core.operand.DeployLabels;
import dev.gpunode.core.cluster.LabelPause;
import dev.gpunode.core.cluster.DraPool;

/** The ResourceSlices go while the DRA driver is paused. The last report then tells which GPU the device of a claim is on. */
final class LastDraDevices {
private LastDraDevices() {}

/** The pool that takes their place is incomplete, so it never counts as published. */
static Observation adjust(Observation observed) {
var node = observed.node();
var report = observed.published();
if (report == null || !(node.dra() instanceof DraPool.Published pool) || !pool.devices().isEmpty() || !LabelPause.PAUSED.equals(node.labels().get(DeployLabels.DRA_PLUGIN))) { return observed; }
var devices = report.gpus().stream().flatMap(gpu -> Stream.ofNullable(gpu.draDevices()).flatMap(List::stream).map(name -> new DraPool.Device(name, false, "", "", gpu.address(), "")));
return new Observation(observed.now(), observed.freshId(), node.with(new DraPool.Published(false, devices.toList())), observed.spec(), observed.unknownInSpec(), report, observed.pods(), observed.stored(), observed.host(), observed.usage(), observed.writes(), observed.health());
}
}
