package dev.gpunode.core.plan;

import dev.gpunode.api.Messages;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.nvidia.Nvidia;
import dev.gpunode.core.operand.Operand;
import dev.gpunode.core.plan.state.NodeClusterState;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;

/** What the validator's pod has shown about the GPUs of a host in the current boot. */
public sealed interface Validation {
    /** The kubelet repeats a check that fails. The failure is final after this many restarts. */
    int MAX_RESTARTS = 3;

    /** The check has not run yet, or may still pass. */
    record Pending() implements Validation {}

    /** A container saw GPUs. It should also have seen those that are missing. */
    record Saw(List<PciAddress> missing, String output) implements Validation {
        @Override
        public Optional<String> failure() {
            return missing.isEmpty()
                    ? Optional.empty()
                    : Optional.of("did not see GPU " + Messages.some(missing) + ", and said: \"" + output + "\"");
        }
    }

    record Failed(String output, boolean ofWorkload) implements Validation {
        @Override
        public Optional<String> failure() {
            var what = ofWorkload ? "failed to run the workload of spec.validation" : "could not use the GPUs";
            return Optional.of(what + ", and said: \"" + output + "\"");
        }
    }

    /** The check prints the boot ID, because the status of a pod can be older than a reboot. Then it prints each GPU's address. */
    static Validation of(Operand validator, List<PciFunction> gpus, Host host, NodeClusterState cluster) {
        var pod = cluster.stateOf(validator).orElse(null);
        var check = pod == null ? null : pod.check();
        if (pod == null || check == null) {
            return new Pending();
        }
        var lines = check.output().lines().map(String::strip).toList();
        var text = lines.stream().filter(line -> !line.startsWith("boot ")).collect(Collectors.joining(" "));
        var output = Messages.clip(text, 600);
        if (check.exitCode() != 0) {
            var words = output.isBlank() ? "exit status " + check.exitCode() : output;
            return ofFailedCheck(pod.restarts(), new Failed(words, check.ofWorkload()));
        }
        if (!lines.contains("boot " + host.bootId())) {
            return new Pending();
        }
        var addresses = lines.stream().filter(PciAddress::isValid);
        var seen = addresses.map(PciAddress::parse).toList();
        var missing = gpus.stream()
                .filter(gpu -> gpu.responding() && gpu.isOn(Nvidia.DRIVER) && !seen.contains(gpu.address()));
        return new Saw(PciFunction.addresses(missing.toList()), output);
    }

    /**
     * A check that exits with an error never counts as a container that saw GPUs.
     *
     * @implNote Rule: validation-exit-code
     */
    private static Validation ofFailedCheck(int restarts, Failed failure) {
        return restarts < MAX_RESTARTS ? new Pending() : failure;
    }

    default boolean hasPassed() {
        return this instanceof Saw saw && saw.missing().isEmpty();
    }

    /** Completes a sentence that begins with "A container". It is empty unless the validation has failed. */
    default Optional<String> failure() {
        return Optional.empty();
    }
}
