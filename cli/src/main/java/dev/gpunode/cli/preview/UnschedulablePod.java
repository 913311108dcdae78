package dev.gpunode.cli.preview;

import dev.gpunode.api.Messages;

/**
 * A running pod whose replacement could not be scheduled on its node after a switch to or from DRA.
 *
 * @param certain false if the plugin could not find out whether the cluster has extended resources for DRA
 * @param otherNodes how many nodes would still offer what the pod asks for. Its selectors and tolerations are not considered
 */
public record UnschedulablePod(String pod, String why, boolean certain, long otherNodes) {
    String describe() {
        var others = otherNodes == 0
                ? "no other node offers that"
                : "that is still offered by " + Messages.count(otherNodes, "other node");
        return pod + " (" + why + "; " + others + ")";
    }
}
