package dev.gpunode.operator.cluster;

import io.fabric8.kubernetes.api.model.DeleteOptionsBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;

/** Deletes a pod only if it still has this UID. fabric8's own delete cannot send that precondition. */
public record PodDeletion(String namespace, String name, String uid) {

    public void send(KubernetesClient client) {
        send(client, new DeleteOptionsBuilder());
    }

    /** Does not wait for the kubelet. */
    void force(KubernetesClient client) {
        send(client, new DeleteOptionsBuilder().withGracePeriodSeconds(0L));
    }

    private void send(KubernetesClient client, DeleteOptionsBuilder options) {
        var path = "/api/v1/namespaces/" + namespace + "/pods/" + name;
        client.raw(path, "DELETE", options.withNewPreconditions(null, uid).build());
    }
}
