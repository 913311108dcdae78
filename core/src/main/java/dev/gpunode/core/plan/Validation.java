package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.cluster.OperandPod;
import dev.gpunode.core.cluster.PodView;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.Operand;
import java.util.List;
import java.util.Optional;

/** What the validator's pod has shown about the GPUs of a host, in the current boot. */
public sealed interface Validation {
    /** The kubelet runs a failed check again. It has failed for good after this many restarts. */
    int RESTARTS = 3;

    /** The check has not run yet, or may still pass. */
    record Pending() implements Validation {}

    /** A container saw GPUs. It should also have seen those that are missing. */
    record Saw(List<PciAddress> missing, String output) implements Validation {}

    record Failed(String output) implements Validation {}

    /** The check prints the boot ID, because a pod's status can be left from before a reboot, and then each GPU's address. */
    static Validation of(Operand validator, List<PciAddress> gpus, Host host, NodeClusterState cluster) {
        var pod = cluster.podOf(validator).map(PodView::operand).orElse(null);
        OperandPod.Check check = pod == null ? null : pod.check();
        if (pod == null || check == null) {
            return new Pending();
        }
        var lines = check.output().lines().map(String::strip).toList();
        var output = Messages.clip(
                String.join(
                        " ",
                        lines.stream().filter(line -> !line.startsWith("boot ")).toList()),
                600);
        if (check.exitCode() != 0) {
            return pod.restarts() < RESTARTS
                    ? new Pending()
                    : new Failed(output.isBlank() ? "exit status " + check.exitCode() : output);
        }
        if (!lines.contains("boot " + host.bootId())) {
            return new Pending();
        }
        var usage = lines.stream()
                .filter(PciAddress::isValid)
                .map(PciAddress::parse)
                .toList();
        var missing = host.gpus().stream()
                .filter(gpu -> gpu.responding() && gpu.isOn(Nvidia.DRIVER))
                .map(PciFunction::address)
                .filter(address -> gpus.contains(address) && !usage.contains(address))
                .toList();
        return new Saw(missing, output);
    }

    default boolean hasPassed() {
        return this instanceof Saw saw && saw.missing().isEmpty();
    }

    /** Completes a sentence that begins with "a container". It is empty unless the validation has failed. */
    default Optional<String> failure() {
        if (this instanceof Failed failed) {
            return Optional.of("could not use the GPUs, and said: \"" + failed.output() + "\"");
        }
        return this instanceof Saw saw && !saw.missing().isEmpty()
                ? Optional.of(
                        "did not see GPU " + Messages.some(saw.missing()) + ", and said: \"" + saw.output() + "\"")
                : Optional.empty();
    }
}
