package dev.gpunode.lab.e2e.local;

import dev.gpunode.lab.e2e.kubelet.LabKubelet;
import io.fabric8.kubernetes.api.model.NamespaceBuilder;
import io.fabric8.kubernetes.api.model.ServiceAccountBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.util.List;

/** The objects that the operator expects to find in a cluster. */
final class Installation {
    private Installation() {}

    static void createNamespace(KubernetesClient client) {
        client.resource(new NamespaceBuilder()
                        .withNewMetadata()
                        .withName(Lab.NAMESPACE)
                        .endMetadata()
                        .build())
                .create();
        for (var account : List.of(LabKubelet.AGENT, "gpunode-operand", "gpunode-node-reader", "gpunode-dra-driver")) {
            client.resource(new ServiceAccountBuilder()
                            .withNewMetadata()
                            .withNamespace(Lab.NAMESPACE)
                            .withName(account)
                            .endMetadata()
                            .build())
                    .create();
        }
    }
}
