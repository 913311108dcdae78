package dev.gpunode.lab.e2e.kernel;

import dev.gpunode.lab.e2e.guest.Card;

/**
 * The one place where the kernel tier's policies are written. The add-ons are off: they only talk to a kubelet.
 *
 * @param more further fields of the spec, as lines of YAML
 */
public record Policy(String workload, String hostDriver, String transitionTimeout, String reboots, String more) {
    public static final Policy TAKE_OVER = new Policy("Passthrough", "TakeOver", "20m", "Never", "");

    static final Policy PASSTHROUGH = new Policy("Passthrough", "Refuse", "20m", "Never", "");
    static final Policy CONTAINER = new Policy("Container", "TakeOver", "20m", "Never", "");

    Policy withTransitionTimeout(String timeout) {
        return new Policy(workload, hostDriver, timeout, reboots, more);
    }

    Policy withRepairsAndReboots() {
        return new Policy(workload, hostDriver, transitionTimeout, "Allowed", more).with("health: {action: Repair}");
    }

    /** The guest runs Debian, for which NVIDIA publishes no driver image. */
    Policy withManagedDriver() {
        return with("driver: {source: Managed, image: example.com/driver, version: 580.82.07}")
                .with("toolkit: {source: External}");
    }

    Policy passingThrough(Card card) {
        return with("gpus: [{match: {addresses: ['%s']}, workload: Passthrough}]".formatted(card.gpu()));
    }

    Policy withVgpus(String gpu, String type, int count) {
        return with("gpus: [{match: {addresses: ['%s']}, workload: Vgpu, vgpu: {%s: %d}}]".formatted(gpu, type, count));
    }

    /** It selects one node, and has its name. */
    public String yaml(String node) {
        return """
                apiVersion: gpunode.dev/v1alpha1
                kind: GpuNodePolicy
                metadata: {name: %1$s}
                spec:
                  nodeSelector: {matchLabels: {kubernetes.io/hostname: %1$s}}
                  workload: %2$s
                  passthrough: {hostDriver: %3$s}
                  rollout: {transitionTimeout: %4$s, reboots: %5$s}
                  devicePlugin: {source: None}
                  sandboxDevicePlugin: {source: None}
                  featureDiscovery: {source: None}
                """.formatted(node, workload, hostDriver, transitionTimeout, reboots) + more;
    }

    private Policy with(String line) {
        return new Policy(workload, hostDriver, transitionTimeout, reboots, more + "  " + line + "\n");
    }
}
